#include "libccl/trial.h"

#include <stdlib.h>

#include "base/array.h"
#include "libccl/reference.h"
#include "libccl/team.h"
#include "support/random.h"

enum {
    GUARD_BYTES = 64,
    POISON = 0x5a,
    /* Inputs repeat after this many elements, which spares the slow reference. It is a prime, so
     * no mistake by a number of lines, cells or chunks can hide behind it. */
    PERIOD = 509,
};

struct trial trial_draw(enum call_kind kind, size_t block_bytes, int size, uint64_t *seed)
{
    const struct call_traits *traits = &CALL_TRAITS[kind];
    struct trial trial = {.call.kind = kind, .seed = random_next(seed)};

    if (traits->has_data) {
        trial.call.type = random_below(seed, TYPE_COUNT);
        trial.call.count = block_bytes / element_bytes(trial.call.type);
    }
    if (traits->reduces)
        trial.call.op = random_below(seed, onecclNumOps);
    if (traits->from_root || traits->to_root)
        trial.call.root = (int)random_below(seed, (uint64_t)size);
    return trial;
}

static void repeat_period(const struct call *call, char *block)
{
    size_t bytes = call->count * element_bytes(call->type);
    size_t period = PERIOD * element_bytes(call->type);

    for (size_t at = period; at < bytes; at += period)
        memcpy(block + at, block, MIN(period, bytes - at));
}

static void fill_period(const struct trial *trial, char *block, int from, int to)
{
    uint64_t receiver = CALL_TRAITS[trial->call.kind].scatters ? (uint64_t)to : 0;

    reference_fill(block, MIN(trial->call.count, PERIOD), trial->call.type,
                   trial->seed + (uint64_t)from * 65537 + receiver);
}

static void fill_block(const struct trial *trial, char *block, int from, int to)
{
    fill_period(trial, block, from, to);
    repeat_period(&trial->call, block);
}

static void expect_fold(struct trial *trial, int rank, int size)
{
    const struct call *call = &trial->call;
    char(*inputs)[PERIOD * 8] = calloc((size_t)size, sizeof *inputs);
    const char **sources = calloc((size_t)size, sizeof *sources);

    for (int from = 0; from < size; from++) {
        fill_period(trial, inputs[from], from, rank);
        sources[from] = inputs[from];
    }
    reference_fold(trial->expected, sources, size, MIN(call->count, PERIOD), call->type, call->op,
                   NULL);
    repeat_period(call, trial->expected);
    free(sources);
    free(inputs);
}

static void expect_output(struct trial *trial, int rank, int size)
{
    const struct call_traits *traits = &CALL_TRAITS[trial->call.kind];
    size_t block = trial->call.count * element_bytes(trial->call.type);

    if (traits->reduces)
        expect_fold(trial, rank, size);
    else if (traits->from_root)
        fill_block(trial, trial->expected, trial->call.root, rank);
    else
        for (int from = 0; from < size; from++)
            fill_block(trial, trial->expected + (size_t)from * block, from, rank);
}

static char *allocate(struct trial *trial, int which, size_t bytes, uint64_t *seed)
{
    size_t misalignment = random_below(seed, 2) * random_below(seed, LINE_BYTES);

    trial->allocations[which] = malloc(misalignment + bytes + GUARD_BYTES);
    return memset(trial->allocations[which] + misalignment, POISON, bytes + GUARD_BYTES);
}

static onecclResult_t make_call(const struct call *call, onecclComm_t comm, void *stream)
{
    const void *send = call->send;
    onecclRedOp_t op = (onecclRedOp_t)call->op;

    switch (call->kind) {
    case CALL_ALLREDUCE:
        return onecclAllReduce(send, call->recv, call->count, call->type, op, comm, stream);
    case CALL_REDUCE:
        return onecclReduce(send, call->recv, call->count, call->type, op, call->root, comm,
                            stream);
    case CALL_REDUCE_SCATTER:
        return onecclReduceScatter(send, call->recv, call->count, call->type, op, comm, stream);
    case CALL_BROADCAST:
        return onecclBroadcast(send, call->recv, call->count, call->type, call->root, comm, stream);
    case CALL_ALLGATHER:
        return onecclAllGather(send, call->recv, call->count, call->type, comm, stream);
    case CALL_ALLTOALL:
        return onecclAllToAll(send, call->recv, call->count, call->type, comm, stream);
    default:
        return cclBarrier(comm, stream);
    }
}

void trial_start(struct trial *trial, onecclComm_t comm, void *stream)
{
    struct call *call = &trial->call;
    const struct call_traits *traits = &CALL_TRAITS[call->kind];
    uint64_t seed = ~trial->seed + (uint64_t)comm->rank;
    size_t block = call->count * element_bytes(call->type);
    size_t own_offset = (size_t)comm->rank * block;
    int input_blocks = traits->scatters ? comm->size : 1;
    size_t output_bytes = block * (size_t)(traits->gathers ? comm->size : 1);
    bool has_input = !traits->from_root || comm->rank == call->root;
    bool has_output = !traits->to_root || comm->rank == call->root;
    char *send = allocate(trial, 0, block * (size_t)input_blocks, &seed);
    char *recv = allocate(trial, 1, output_bytes, &seed);

    if (random_below(&seed, 3) == 0 && has_input && has_output) {
        if (traits->scatters && !traits->gathers)
            recv = send + own_offset;
        else
            send = recv + (traits->gathers && !traits->scatters ? own_offset : 0);
    }
    for (int to = 0; to < input_blocks; to++)
        fill_block(trial, send + (size_t)to * block, comm->rank, to);

    /* The bytes after the output must stay as they are. */
    trial->output_bytes = has_output ? output_bytes + GUARD_BYTES : 0;
    trial->expected = memcpy(malloc(output_bytes + GUARD_BYTES), recv, output_bytes + GUARD_BYTES);
    if (has_output)
        expect_output(trial, comm->rank, comm->size);
    call->send = has_input ? send : NULL;
    call->recv = has_output ? recv : NULL;
    expect_success(make_call(call, comm, stream));
}

void trial_finish(struct trial *trial)
{
    const struct call *call = &trial->call;

    if (trial->output_bytes && memcmp(call->recv, trial->expected, trial->output_bytes) != 0)
        ck_abort_msg(
            "wrong result of %s",
            signature_describe(
                signature_make(call->kind, call->type, call->op, call->root, call->count), 0)
                .text);
    free(trial->allocations[0]);
    free(trial->allocations[1]);
    free(trial->expected);
}
