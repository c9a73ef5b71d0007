/* Hierarchical allreduce, reduce and reduce-scatter: reduce within the host, then reduce-scatter
 * and allgather (rsag) between hosts. The input is cut into slices, and local rank j of each host
 * handles slice j. A slice goes in rounds:
 *
 *     main pipeline      the slice's rank reduces its host's inputs into a partial result
 *     between hosts      see rsag_rounds.h
 *     results pipeline   the slice's rank shares the results within its host
 *
 * A host sends 2(H-1)/H of the bytes, or 3(H-1)/H where partial results are float32, however many
 * ranks it has.
 *
 *     rsag               pairwise exchange: 2 steps, and H-1 peers
 *     halving-doubling   Rabenseifner's: 2 log2(H) steps, and log2(H) peers. If H is no power of
 *                        two, some hosts also send their whole input to a neighbour, and back. */
#include "coll/core/sync.h"
#include "coll/inter/cost_model.h"
#include "coll/inter/rsag_rounds.h"

static struct range range_in_step(const struct rsag_plan *plan, enum pipeline_index pipeline,
                                  int slice, uint64_t step)
{
    uint64_t steps = plan->steps_per_round[pipeline];

    return range_at(rsag_round_range(plan, slice, step / steps), step % steps,
                    plan->step_bytes[pipeline]);
}

/* Whether the round's place in the window is free. */
static bool has_room(const struct op *op, uint64_t round)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    const struct pipeline *sharing = &op->pipelines[PIPELINE_RESULTS];

    if (round >= plan->ended + RSAG_WINDOW)
        return false;
    return !plan->results || sharing->step_count == 0 ||
           round <
               sharing->done[STAGE_COPY_IN] / plan->steps_per_round[PIPELINE_RESULTS] + RSAG_WINDOW;
}

/* The first slice is the longest, and its offsets are those within any slice. */
static bool has_input(const struct op *op, uint64_t step)
{
    return !op->watermark ||
           watermark_admits(op->watermark,
                            range_in_step(rsag_plan_of(op), PIPELINE_MAIN, 0, step).end);
}

static void copy_in_input(const struct step *step)
{
    const struct op *op = step->op;
    const struct rsag_plan *plan = rsag_plan_of(op);
    char *peer_slot = step_chunk(step, op->comm->local_rank);

    for (int slice = 0; slice < plan->slice_count;
         slice++, peer_slot += plan->step_bytes[PIPELINE_MAIN]) {
        struct range range = range_in_step(plan, PIPELINE_MAIN, slice, step->number);

        if (slice != op->comm->local_rank)
            step_copy(step, peer_slot, op_input_at(op, range.begin), range_bytes(range), false);
    }
}

static bool can_reduce_input(const struct op *op, uint64_t step)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    return !plan->has_slice || has_room(op, step / plan->steps_per_round[PIPELINE_MAIN]);
}

static void reduce_input(const struct step *step)
{
    const struct op *op = step->op;
    const struct onecclComm *comm = op->comm;
    const struct rsag_plan *plan = rsag_plan_of(op);

    if (!plan->has_slice)
        return;

    struct range range = range_in_step(plan, PIPELINE_MAIN, comm->local_rank, step->number);
    struct range part = step_part(step, range_bytes(range));
    struct reduce reduce = sync_begin_reduce(op, step->part);
    const char **sources = sync_sources(op, step->part);
    for (int local_rank = 0; local_rank < comm->local_size; local_rank++)
        sources[local_rank] = step_chunk(step, local_rank) +
                              (size_t)comm->local_rank * plan->step_bytes[PIPELINE_MAIN];
    sources[comm->local_rank] = op_input_at(op, range.begin);
    reduce.result =
        rsag_partial_at(op, step->number / plan->steps_per_round[PIPELINE_MAIN], range.begin);
    partial_reduce(comm->kernels, &reduce, part.begin, part.end);
}

/* Copies what this rank needs of `range`, whose results begin at `results`. */
static void write_output(const struct step *step, struct range range, const char *results)
{
    const struct op *op = step->op;
    size_t first = op_traits(op)->scatters ? (size_t)op->comm->rank * op->block_bytes : 0;
    size_t begin = MAX(range.begin, first), end = MIN(range.end, first + op->block_bytes);

    if (op_has_output(op) && begin < end)
        step_copy(step, op_output_at(op, begin - first), results + (begin - range.begin),
                  end - begin, step->nontemporal);
}

static bool has_results(const struct op *op, uint64_t step)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    return !plan->has_slice || step / plan->steps_per_round[PIPELINE_RESULTS] < plan->ended;
}

static void copy_in_results(const struct step *step)
{
    const struct op *op = step->op;
    const struct onecclComm *comm = op->comm;
    const struct rsag_plan *plan = rsag_plan_of(op);

    if (!plan->has_slice)
        return;

    struct range range = range_in_step(plan, PIPELINE_RESULTS, comm->local_rank, step->number);
    const char *results =
        rsag_result_at(op, step->number / plan->steps_per_round[PIPELINE_RESULTS], range.begin);
    if (comm->local_size > 1 && rsag_host_needs(op, comm->host_map->host, range))
        step_copy(step, step_chunk(step, comm->local_rank), results, range_bytes(range), false);
    if (plan->results)
        write_output(step, range, results);
}

static void copy_out_results(const struct step *step)
{
    const struct rsag_plan *plan = rsag_plan_of(step->op);

    for (int slice = 0; slice < plan->slice_count; slice++)
        if (slice != step->op->comm->local_rank)
            write_output(step, range_in_step(plan, PIPELINE_RESULTS, slice, step->number),
                         step_chunk(step, slice));
}

static bool can_begin(const struct op *op, uint64_t round)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    if (round == plan->round_count)
        return false;
    if (plan->sends_input)
        return has_room(op, round) &&
               watermark_admits(op->watermark, rsag_round_range(plan, 0, round).end);
    return round <
           op->pipelines[PIPELINE_MAIN].done[STAGE_COPY_OUT] / plan->steps_per_round[PIPELINE_MAIN];
}

/* A scattered output is not made of slices, and is final only at the end. */
static void report_output(const struct op *op)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    enum pipeline_index last =
        op->pipelines[PIPELINE_RESULTS].step_count ? PIPELINE_RESULTS : PIPELINE_MAIN;

    if (op_traits(op)->scatters)
        return;
    watermark_report(
        op->watermark,
        last == PIPELINE_MAIN && plan->has_slice
            ? rsag_round_range(plan, 0, plan->ended).begin
            : range_in_step(plan, last, 0, op->pipelines[last].done[STAGE_COPY_OUT]).begin);
}

static bool advance_transfers(struct op *op)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    if (op->watermark)
        report_output(op);
    if (!plan->has_slice)
        return false;
    while (can_begin(op, plan->begun))
        rsag_rounds_begin(op);
    return rsag_rounds_advance(op);
}

static bool has_ended_all(const struct op *op)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    return !plan->has_slice || plan->ended == plan->round_count;
}

static struct rsag_plan decide(const struct op *op, const struct schedule *schedule)
{
    const struct onecclComm *comm = op->comm;
    size_t segments = (size_t)schedule_unit_count(schedule, comm->host_map->host_count);
    size_t bytes = op->block_bytes * (op_traits(op)->scatters ? (size_t)comm->size : 1);
    int slices =
        (int)MIN(howmany(bytes, RSAG_MIN_SLICE_BYTES), (size_t)comm->host_map->fewest_local_size);
    size_t slice_bytes = range_part(bytes, 0, slices).end;
    size_t most = MAX(MIN(RSAG_ROUND_BYTES / segments, (size_t)RSAG_MAX_SEGMENT_BYTES),
                      RSAG_MIN_SEGMENT_BYTES) /
                  partial_bytes(op->call.type, 1);
    uint64_t rounds = howmany(slice_bytes, segments * most);
    size_t segment_bytes = roundup(howmany(slice_bytes, rounds * segments), LINE_BYTES);
    struct rsag_plan plan = {
        schedule,
        bytes,
        segments * segment_bytes,
        segment_bytes,
        slices,
        rounds,
        .has_slice = comm->local_rank < slices,
        .sends_input = comm->local_size == 1 && partial_is_input(op->call.type, op->call.op),
        .step_bytes = {comm->tuning.chunk_bytes / (size_t)slices / LINE_BYTES * LINE_BYTES,
                       comm->tuning.chunk_bytes},
    };

    for (int pipeline = 0; pipeline < PIPELINE_COUNT; pipeline++)
        plan.steps_per_round[pipeline] = howmany(plan.round_bytes, plan.step_bytes[pipeline]);
    return plan;
}

static struct access_pattern access_pattern(const struct op *op, const struct schedule *schedule)
{
    struct rsag_plan plan = decide(op, schedule);

    return (struct access_pattern){range_part(plan.input_bytes, 0, plan.slice_count).end,
                                   op_traits(op)->scatters ? 0 : plan.round_bytes};
}

static bool has_whole_output(const struct op *op)
{
    return op_has_output(op) && !op_traits(op)->scatters;
}

static void prepare(struct op *op, const struct schedule *schedule)
{
    struct rsag_plan *plan = scratch_reserve(op, SCRATCH_STATE, sizeof *plan);

    if (!plan)
        return;
    *plan = decide(op, schedule);
    if (plan->has_slice)
        rsag_rounds_prepare(op, has_whole_output(op));
}

static void start_pipeline(struct op *op, enum pipeline_index index, const struct pipeline_ops *ops)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    size_t step_bytes = plan->step_bytes[index];

    pipeline_start(op, index, ops, plan->round_count * plan->steps_per_round[index] * step_bytes,
                   step_bytes);
}

static void start(struct op *op)
{
    static const struct pipeline_ops inputs = {
        {{copy_in_input, has_input}, [STAGE_COPY_OUT] = {reduce_input, can_reduce_input}}};
    static const struct pipeline_ops results = {
        {{copy_in_results, has_results}, [STAGE_COPY_OUT] = {copy_out_results}}};
    const struct onecclComm *comm = op->comm;

    if (!rsag_plan_of(op)->sends_input)
        start_pipeline(op, PIPELINE_MAIN, &inputs);
    if (rsag_host_needs(op, comm->host_map->host,
                        (struct range){0, rsag_plan_of(op)->input_bytes}) &&
        (comm->local_size > 1 || !has_whole_output(op)))
        start_pipeline(op, PIPELINE_RESULTS, &results);
}

/* The rounds of a window overlap. A result has the size of the input, unless it is trimmed. */
static double cost(const struct op *op, const struct schedule *schedule)
{
    struct rsag_plan plan = decide(op, schedule);
    struct traffic half =
        schedule_traffic(schedule, 0, op->comm->host_map->host_count, (double)plan.input_bytes);
    size_t widths = partial_bytes(op->call.type, 1) + !op_traits(op)->scatters;
    struct traffic whole = {2 * half.steps * (double)howmany(plan.round_count, RSAG_WINDOW),
                            2 * half.messages * (double)plan.round_count,
                            half.bytes * (double)widths};

    return cost_of_traffic(op, whole) + cost_of_acks(op, half.messages);
}

static void prepare_pairwise(struct op *op)
{
    prepare(op, &SCHEDULE_PAIRWISE);
}

static enum progress advance_pairwise(struct op *op)
{
    return hier_advance(
        op, &(const struct hier_ops){prepare_pairwise, start, advance_transfers, has_ended_all});
}

static double cost_pairwise(const struct op *op)
{
    return cost(op, &SCHEDULE_PAIRWISE);
}

static struct access_pattern access_pairwise(const struct op *op)
{
    return access_pattern(op, &SCHEDULE_PAIRWISE);
}

const struct algorithm ALGORITHM_RSAG = {advance_pairwise, op_has_data, .access = access_pairwise,
                                         .cost = cost_pairwise};

static void prepare_halving(struct op *op)
{
    prepare(op, &SCHEDULE_HALVING);
}

static enum progress advance_halving(struct op *op)
{
    return hier_advance(
        op, &(const struct hier_ops){prepare_halving, start, advance_transfers, has_ended_all});
}

static double cost_halving(const struct op *op)
{
    return cost(op, &SCHEDULE_HALVING);
}

static struct access_pattern access_halving(const struct op *op)
{
    return access_pattern(op, &SCHEDULE_HALVING);
}

const struct algorithm ALGORITHM_HALVING_DOUBLING = {
    advance_halving, op_has_data, .access = access_halving, .cost = cost_halving};
