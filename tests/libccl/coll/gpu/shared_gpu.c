/* Ranks that share a GPU, with a fake one. Freeing a buffer checks that nobody has it imported. */
#include <poll.h>
#include <stdlib.h>

#include "api/streams.h"
#include "base/array.h"
#include "coll/core/comm.h"
#include "libccl/coll/gpu/device_cases.h"
#include "libccl/coll/gpu/device_copy.h"
#include "libccl/coll/gpu/fake_ipc.h"
#include "libccl/team.h"
#include "libccl/trial.h"

enum {
    MAX_RANKS = 4,
    COUNT = 1 << 16,
    BYTES = COUNT * sizeof(int),
    BOUNCE_BYTES_OF_TEST = 100 << 10, /* so that calls take several steps */
};

static struct fake_process processes[MAX_RANKS];

static void start_processes(int unexportable_percent)
{
    setenv("CCL_CUDA_IPC_BYTES", "1", 1);
    for (int i = 0; i < MAX_RANKS; i++)
        processes[i] = (struct fake_process){.unexportable_percent = unexportable_percent,
                                             .allocations = (uint64_t)i << 32};
}

static void expect_nothing_left(void)
{
    for (int i = 0; i < MAX_RANKS; i++) {
        ck_assert_int_eq(processes[i].opened, processes[i].closed);
        ck_assert_uint_eq(processes[i].bounce_bytes, 0);
    }
}

static cclStream_t create_stream(struct accel *accel, unsigned flags)
{
    cclStream_t stream;

    expect_success(streams_create_on(accel->runtime->open(0, NULL), &stream, flags));
    return stream;
}

struct rank {
    onecclComm_t comm;
    struct accel *accel;
    cclStream_t stream;
};

static struct rank enter(onecclComm_t comm, unsigned flags)
{
    fake_ipc_enter(&processes[comm->rank]);
    comm->tuning.ipc_bounce_bytes = BOUNCE_BYTES_OF_TEST;

    struct accel *accel = fake_ipc_runtime()->open(0, NULL);
    return (struct rank){comm, accel, create_stream(accel, flags)};
}

static void leave(const struct rank *self)
{
    cclStreamDestroy(self->stream);
    self->accel->runtime->close(self->accel);
}

static struct device_copy buffer_create(const struct rank *self, int tag)
{
    return device_copy_create(self->accel, pattern_create(COUNT, tag), BYTES);
}

static void buffer_destroy(const struct device_copy *buffer)
{
    device_copy_destroy(buffer);
    free(buffer->host);
}

static onecclResult_t broadcast(const struct rank *self, void *memory, size_t count)
{
    return onecclBroadcast(memory, memory, count, onecclInt32, 1, self->comm, self->stream);
}

/* From rank 1 to rank 0. */
static onecclResult_t message(const struct rank *self, void *memory, size_t count)
{
    if (self->comm->rank == 1)
        return onecclSend(memory, count, onecclInt32, 0, self->comm, self->stream);
    return onecclRecv(memory, count, onecclInt32, 1, self->comm, self->stream);
}

typedef onecclResult_t transfer(const struct rank *self, void *memory, size_t count);
static transfer *const TRANSFERS[] = {broadcast, message};

/* Returns whether it ran on the device. */
static bool check_on(const struct rank *self, transfer *call, const struct device_copy *buffer,
                     size_t count)
{
    uint64_t before = self->comm->calls_on_device;

    expect_success(call(self, buffer->device, count));
    device_copy_fetch(buffer);
    pattern_expect((int *)buffer->host, count, 1);
    return self->comm->calls_on_device > before;
}

static bool check(const struct rank *self, transfer *call, size_t count)
{
    struct device_copy buffer = buffer_create(self, self->comm->rank);
    bool was_on_device = check_on(self, call, &buffer, count);

    buffer_destroy(&buffer);
    return was_on_device;
}

static void try_each_kind(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm, 0);
    uint64_t seed = *(const uint64_t *)context;

    for (int i = 0; i < 6; i++)
        for (int kind = CALL_ALLREDUCE; kind <= CALL_ALLTOALLV; kind++) {
            size_t bytes = i % 2 ? 120000 : kind == CALL_ALLTOALLV ? 5000 : 40000;
            struct trial trial = trial_draw(kind, bytes, comm->size, &seed);
            uint64_t before = comm->calls_on_device;

            trial.accel = self.accel;
            trial.on_device[0] = trial.on_device[1] = true;
            expect_success(trial_start(&trial, comm, self.stream));
            trial_finish(&trial);
            /* An alltoallv of several steps is staged if it is in place. */
            if (kind != CALL_ALLTOALLV || i % 2 == 0)
                ck_assert_uint_eq(comm->calls_on_device, before + 1);
        }
    ck_assert_uint_le(processes[rank].bounce_bytes, BOUNCE_BYTES_OF_TEST);
    leave(&self);
}

START_TEST(each_collective_runs_on_the_device_whatever_the_allocator)
{
    for (uint64_t percent = 0; percent <= 100; percent += 50) {
        start_processes((int)percent);
        team_run(percent == 50 ? 4 : 3, try_each_kind, &percent);
        expect_nothing_left();
    }
}
END_TEST

/* Ranks 2 and 3 are threads of the processes of ranks 0 and 1. */
static void try_mixed(onecclComm_t comm, int rank, void *context)
{
    const struct device_trials *trials = context;

    fake_ipc_enter(&processes[rank % 2]);
    comm->tuning.ipc_bounce_bytes = BOUNCE_BYTES_OF_TEST;
    device_trials_random(comm, rank, context);
    device_trials_groups(comm, rank, context);
    if (trials->all_on_device)
        ck_assert_uint_gt(comm->calls_on_device, comm->host_map ? 0 : 8);
}

START_TEST(groups_streams_and_host_buffers_mix_with_it)
{
    static const char *const SPREADS[] = {"a", "aa", "aaaa", "baa"};

    for (size_t i = 0; i < ARRAY_LENGTH(SPREADS); i++) {
        start_processes(50);
        team_run(team_spread(SPREADS[i]), try_mixed,
                 &(struct device_trials){fake_ipc_runtime(), create_stream, i % 2 == 0, i});
        expect_nothing_left();
    }
}
END_TEST

/* The messages of one sender take turns at its bounce buffer. */
static void exchange(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm, 0);
    struct device_copy sent = buffer_create(&self, rank), received[MAX_RANKS];

    (void)context;
    expect_success(onecclGroupStart());
    for (int peer = 0; peer < comm->size; peer++) {
        received[peer] = buffer_create(&self, -1);
        expect_success(onecclSend(sent.device, COUNT, onecclInt32, peer, comm, self.stream));
        expect_success(
            onecclRecv(received[peer].device, COUNT, onecclInt32, peer, comm, self.stream));
    }
    expect_success(onecclGroupEnd());
    buffer_destroy(&sent);
    for (int peer = 0; peer < comm->size; peer++) {
        device_copy_fetch(&received[peer]);
        pattern_expect((int *)received[peer].host, COUNT, peer);
        buffer_destroy(&received[peer]);
    }
    ck_assert_uint_eq(comm->calls_on_device, 2 * (uint64_t)comm->size);
    /* Closing an import would wait for the program's other work on the GPU. */
    ck_assert_int_eq(processes[rank].closed, 0);
    expect_success(cclBarrier(comm, NULL));
    leave(&self);
}

START_TEST(messages_stay_on_the_device_whatever_the_allocator)
{
    for (int percent = 0; percent <= 100; percent += 100) {
        start_processes(percent);
        team_run(MAX_RANKS, exchange, NULL);
        expect_nothing_left();
    }
}
END_TEST

/* Rank 0 is outside libccl while rank 1 deregisters and frees. */
static void use_registered(onecclComm_t comm, int rank, void *context)
{
    atomic_int *rounds = context;
    struct rank self = enter(comm, 0);

    for (int round = 1; round <= 3; round++) {
        struct device_copy buffer = buffer_create(&self, rank);
        void *handle;

        expect_success(onecclCommRegister(comm, buffer.device, BYTES, &handle));
        for (int i = 0; i < 6; i++)
            ck_assert(check_on(&self, TRANSFERS[i % 2], &buffer, COUNT));
        ck_assert_int_eq(processes[0].opened, round);
        expect_success(onecclCommDeregister(comm, handle));
        buffer_destroy(&buffer);
        *rounds += rank;
        await_count(rounds, round);
    }
    leave(&self);
}

START_TEST(a_registered_buffer_is_imported_once_and_closed_by_its_deregistration)
{
    atomic_int rounds = 0;

    start_processes(0);
    team_run(2, use_registered, &rounds);
    expect_nothing_left();
}
END_TEST

static void destroy_while_registered(int rank, void *context)
{
    static atomic_int freed;
    onecclComm_t comm;
    void *handle;

    expect_success(team_join(&comm, 2, *(onecclUniqueId *)context, rank));

    struct rank self = enter(comm, 0);
    struct device_copy buffer = buffer_create(&self, rank);
    expect_success(onecclCommRegister(comm, buffer.device, BYTES, &handle));
    ck_assert(check_on(&self, broadcast, &buffer, COUNT));
    await_count(&freed, !rank);
    expect_success(onecclCommDestroy(comm));
    buffer_destroy(&buffer);
    freed++;
    leave(&self);
}

START_TEST(destroying_the_communicator_closes_the_imports_too)
{
    onecclUniqueId id;

    start_processes(0);
    expect_success(onecclGetUniqueId(&id));
    threads_run(2, destroy_while_registered, &id);
    expect_nothing_left();
}
END_TEST

static void deregister_in_vain(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm, 0);
    struct device_copy buffer = buffer_create(&self, rank);
    void *handle;

    (void)context;
    expect_success(onecclCommRegister(comm, buffer.device, BYTES, &handle));
    ck_assert(check_on(&self, broadcast, &buffer, COUNT));
    if (rank == 1) {
        processes[0].holds_closing = true;
        comm->settings.timeout.fail_ns = 20 * NS_PER_MS;
        expect_failure(onecclCommDeregister(comm, handle), onecclFailureGPU,
                       "rank 0 has not closed its imports of the memory of rank 1");
        comm->settings.timeout.fail_ns = 0;
        processes[0].holds_closing = false;
    }
    expect_success(cclBarrier(comm, NULL));
    await_count(&processes[0].closed, 1);
    buffer_destroy(&buffer);
    leave(&self);
}

START_TEST(a_deregistration_that_is_not_answered_times_out)
{
    start_processes(0);
    team_run(2, deregister_in_vain, NULL);
}
END_TEST

static void expect_threshold(const struct rank *self, const struct device_copy *buffer,
                             size_t factor)
{
    self->comm->settings.ipc_bytes = BYTES / factor;
    for (size_t i = 0; i < ARRAY_LENGTH(TRANSFERS); i++) {
        ck_assert(!check_on(self, TRANSFERS[i], buffer, COUNT - 1));
        ck_assert(check_on(self, TRANSFERS[i], buffer, COUNT));
    }
}

static void try_thresholds(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm, 0);
    struct device_copy plain = buffer_create(&self, rank);
    void *handle;

    (void)context;
    processes[rank].unexportable_percent = 100;

    struct device_copy pooled = buffer_create(&self, rank);
    expect_threshold(&self, &pooled, 16);
    expect_success(onecclCommRegister(comm, plain.device + 4, BYTES - 4, &handle));
    expect_threshold(&self, &plain, 16);
    expect_success(onecclCommRegister(comm, plain.device, BYTES, &handle));
    expect_threshold(&self, &plain, 1);
    expect_success(onecclCommDeregister(comm, handle));
    buffer_destroy(&plain);
    buffer_destroy(&pooled);
    leave(&self);
}

START_TEST(a_slower_route_needs_a_larger_call)
{
    start_processes(0);
    team_run(2, try_thresholds, NULL);
}
END_TEST

struct refusal {
    enum fake_ipc_fault fault;
    int rank, unexportable_percent;
};

static void be_refused(onecclComm_t comm, int rank, void *context)
{
    const struct refusal *refusal = context;
    struct rank self = enter(comm, 0);

    for (int i = 0; i < 10; i++)
        ck_assert(!check(&self, broadcast, COUNT));
    ck_assert(check(&self, message, COUNT) == (refusal->fault == IPC_FAULT_KERNELS));
    /* Only memory is tried again for ever. */
    processes[rank].fault = IPC_FAULT_NONE;
    ck_assert(check(&self, broadcast, COUNT) == (refusal->fault == IPC_FAULT_ALLOCATION));
    leave(&self);
}

START_TEST(what_the_driver_refuses_is_staged)
{
    static struct refusal REFUSALS[] = {
        {IPC_FAULT_ALLOCATION, 1, 100}, {IPC_FAULT_EXPORT, 1, 0},  {IPC_FAULT_IMPORT, 0, 0},
        {IPC_FAULT_IMPORT, 0, 100},     {IPC_FAULT_KERNELS, 0, 0}, {IPC_FAULT_NONE, 1, 0},
    };

    for (struct refusal *each = REFUSALS; each < REFUSALS + ARRAY_LENGTH(REFUSALS); each++) {
        start_processes(each->unexportable_percent);
        processes[each->rank].fault = each->fault;
        processes[each->rank].gpu = (char)(each->fault == IPC_FAULT_NONE);
        team_run(2, be_refused, each);
        expect_nothing_left();
    }
}
END_TEST

static void disagree_on_a_count(onecclComm_t comm, int rank, void *context)
{
    struct rank self = enter(comm, 0);
    struct device_copy send = buffer_create(&self, rank), recv = buffer_create(&self, -1);
    size_t sent[] = {100, rank == 0 ? COUNT - 100 : 100}, expected[] = {100, 100};

    (void)context;
    expect_failure(onecclAllToAllV(send.device, sent, recv.device + BYTES - 200 * sizeof(int),
                                   expected, onecclInt32, comm, self.stream),
                   onecclInvalidUsage, "but rank 1 expects 100 from it");
    ck_assert_int_eq(processes[0].queued, 0);
    buffer_destroy(&send);
    buffer_destroy(&recv);
    leave(&self);
}

START_TEST(counts_that_disagree_are_an_error_before_any_copy)
{
    start_processes(0);
    team_run(2, disagree_on_a_count, NULL);
}
END_TEST

static void lose_the_device(onecclComm_t comm, int rank, void *context)
{
    static atomic_int checked;
    struct rank self = enter(comm, 0);
    struct device_copy buffer = buffer_create(&self, rank);

    expect_failure((*(transfer **)context)(&self, buffer.device, COUNT), onecclFailureGPU,
                   "FAKE_ERROR_IPC");
    /* The failed call has not waited for a close. Neither rank revokes before both have checked. */
    ck_assert_int_eq(processes[rank].closed, 0);
    await_count(&checked, (++checked + 1) / 2 * 2);
    buffer_destroy(&buffer);
    leave(&self);
}

START_TEST(a_lost_device_is_an_error_on_all_ranks_and_leaves_nothing_imported)
{
    for (int i = 0; i < 6; i++) {
        transfer *call = TRANSFERS[i % 2];

        start_processes(i < 2 ? 0 : 100);
        processes[i / 4].fault = IPC_FAULT_LOSS;
        team_run(2, lose_the_device, &call);
        expect_nothing_left();
    }
}
END_TEST

struct plot {
    onecclUniqueId id;
    transfer *call;
    bool is_early; /* rank 1 aborts before rank 0 has begun; else while its work is on the GPU */
    atomic_int freed;
};

static void abort_and_free(struct plot *plot, struct rank *self, const struct device_copy *buffer)
{
    expect_success(plot->call(self, buffer->device, COUNT));
    for (int polls = 0; plot->is_early ? polls < 200 : !processes[0].queued; polls++)
        expect_result(cclStreamWait(self->stream, CCL_TICKET_ALL, 0), onecclInProgress);
    expect_success(onecclCommAbort(self->comm));
}

static void abort_a_call(int index, void *context)
{
    struct plot *plot = context;
    onecclComm_t comm;

    if (index == 2) {
        await_count(&processes[0].queued, !plot->is_early);
        poll(NULL, 0, 30); /* only makes an abort that does not wait go wrong */
        processes[0].holds_work = false;
        return;
    }
    expect_success(team_join(&comm, 2, plot->id, index));

    struct rank self = enter(comm, index == 1 ? CCL_STREAM_DETACHED : 0);
    struct device_copy buffer = buffer_create(&self, index);
    if (index == 1) {
        abort_and_free(plot, &self, &buffer);
    } else {
        await_count(&plot->freed, plot->is_early);
        /* The abort may come too late for a call that is on the GPU. */
        onecclResult_t result = plot->call(&self, buffer.device, COUNT);
        ck_assert(result == onecclError || (result == onecclSuccess && !plot->is_early));
        onecclCommAbort(comm);
    }
    buffer_destroy(&buffer);
    plot->freed++;
    leave(&self);
}

static void abort_each_transfer(bool is_early)
{
    for (size_t i = 0; i < ARRAY_LENGTH(TRANSFERS); i++) {
        struct plot plot = {.call = TRANSFERS[i], .is_early = is_early};

        start_processes(0);
        processes[0].holds_work = true;
        expect_success(onecclGetUniqueId(&plot.id));
        threads_run(3, abort_a_call, &plot);
        expect_nothing_left();
    }
}

START_TEST(the_buffer_of_a_call_aborted_early_may_be_freed_at_once)
{
    setenv("CCL_WORKER_OFFLOAD", "0", 1);
    abort_each_transfer(true);
}
END_TEST

/* With a worker, rank 0's call stays in its own thread, as it would in another process. */
START_TEST(the_buffer_of_an_aborted_call_may_be_freed_at_once)
{
    abort_each_transfer(false);
}
END_TEST

START_TEST(an_abort_lets_the_same_thread_end_the_call_of_the_peer)
{
    setenv("CCL_WORKER_OFFLOAD", "0", 1);
    abort_each_transfer(false);
}
END_TEST

SUITE(shared_gpu, each_collective_runs_on_the_device_whatever_the_allocator,
      groups_streams_and_host_buffers_mix_with_it,
      messages_stay_on_the_device_whatever_the_allocator,
      a_registered_buffer_is_imported_once_and_closed_by_its_deregistration,
      destroying_the_communicator_closes_the_imports_too,
      a_deregistration_that_is_not_answered_times_out, a_slower_route_needs_a_larger_call,
      what_the_driver_refuses_is_staged, counts_that_disagree_are_an_error_before_any_copy,
      a_lost_device_is_an_error_on_all_ranks_and_leaves_nothing_imported,
      the_buffer_of_a_call_aborted_early_may_be_freed_at_once,
      the_buffer_of_an_aborted_call_may_be_freed_at_once,
      an_abort_lets_the_same_thread_end_the_call_of_the_peer)
