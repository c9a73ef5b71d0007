#include "bench/measure.h"

#include "base/array.h"
#include "base/clock.h"

enum {
    TIMED_SEED = 1,
    CHECKED_SEED = 2,
};

/* What one rank saw. */
struct sample {
    int64_t elapsed_ns;
    int64_t wrong;
};

static onecclResult_t repeat(const struct row *row, const struct call *call, long times)
{
    onecclResult_t result = onecclSuccess;

    for (long i = 0; i < times && result == onecclSuccess; i++)
        result = row->collective->run(call);
    return result;
}

static onecclResult_t time_calls(const struct buffers *buffers, const struct row *row,
                                 bool in_place, struct sample *sample)
{
    struct call call = row->call;

    buffers_prepare(buffers, row->collective, in_place, TIMED_SEED, &call);
    onecclResult_t result = repeat(row, &call, row->warmup) ?: cclBarrier(call.world.comm, NULL);
    if (result != onecclSuccess)
        return result;

    int64_t start = clock_now_ns();
    result = repeat(row, &call, row->iterations);
    sample->elapsed_ns = clock_now_ns() - start;

    /* No rank starts checking on a core on which another is still being timed. */
    result = result ?: cclBarrier(call.world.comm, NULL);
    /* In place, each call has fed on the result of the last. */
    if (result == onecclSuccess && !in_place)
        sample->wrong += (int64_t)buffers_count_wrong(row->collective, TIMED_SEED, &call);
    return result;
}

/* New input shows data that is left over from an earlier call. */
static onecclResult_t check_call(const struct buffers *buffers, const struct row *row,
                                 bool in_place, struct sample *sample)
{
    struct call call = row->call;

    buffers_prepare(buffers, row->collective, in_place, CHECKED_SEED, &call);
    onecclResult_t result = row->collective->run(&call);
    if (result == onecclSuccess)
        sample->wrong += (int64_t)buffers_count_wrong(row->collective, CHECKED_SEED, &call);
    return result;
}

static onecclResult_t combine(onecclComm_t comm, const struct sample *own, struct sample *all)
{
    return onecclAllReduce(&own->elapsed_ns, &all->elapsed_ns, 1, onecclInt64, onecclMax, comm,
                           NULL)
               ?: onecclAllReduce(&own->wrong, &all->wrong, 1, onecclInt64, onecclSum, comm, NULL);
}

static int measure(const struct buffers *buffers, const struct row *row, bool in_place,
                   struct measurement *measurement, struct error *error)
{
    const struct world *world = &row->call.world;
    struct sample own = {0}, all = {0};

    if (time_calls(buffers, row, in_place, &own) != onecclSuccess ||
        check_call(buffers, row, in_place, &own) != onecclSuccess ||
        combine(world->comm, &own, &all) != onecclSuccess)
        return error_set(error, "%s of %zu bytes: %s", row->collective->name, row->bytes,
                         onecclGetLastError(world->comm));

    double time_ns = (double)MAX(all.elapsed_ns, 1) / (double)row->iterations;
    measurement->time_us = time_ns / NS_PER_US;
    measurement->algorithm_gbs = (double)row->bytes / time_ns;
    measurement->bus_gbs = measurement->algorithm_gbs * row->collective->bus_factor(world->ranks);
    /* The sum came through the library under test, which must not hide its own fault. */
    measurement->wrong = MAX(all.wrong, own.wrong);
    return 0;
}

int measure_row(const struct buffers *buffers, struct row *row, struct error *error)
{
    if (measure(buffers, row, false, &row->out_of_place, error) < 0)
        return -1;
    if (row->collective->never_in_place)
        return 0;
    return measure(buffers, row, true, &row->in_place, error);
}
