#include "coll/gpu/cuda_ipc_state.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "coll/dispatch.h"
#include "coll/gpu/device_error.h"
#include "coll/intra/zero_copy.h"

static bool is_forced(const struct op *op)
{
    const struct tuning_rule *rule = op_find_rule(op);

    return rule && rule->algorithm == op->algorithm_id;
}

/* Each factor is about where the route's fixed cost for each rank equals that of staging: an import
 * and its closing, or two time slices. docs/performance.md has the figures. */
bool ipc_beats_staging(const struct op *op, enum ipc_route route, size_t bytes)
{
    static const size_t FACTORS[ROUTE_NONE] = {1, 1, 16};
    size_t min_bytes = op->comm->settings.ipc_bytes;

    return route != ROUTE_NONE &&
           ((min_bytes > 0 && bytes / FACTORS[route] >= min_bytes) || is_forced(op));
}

enum ipc_route ipc_route_of(const struct ipc_identity *user, const struct ipc_identity *owner,
                            const struct ipc_buffer *buffer)
{
    if (memcmp(user->gpu, owner->gpu, sizeof user->gpu) != 0)
        return ROUTE_NONE;
    /* CUDA does not let a process import its own memory. */
    if (user->process == owner->process)
        return user->context == owner->context ? ROUTE_ADDRESS : ROUTE_NONE;
    if (buffer->bytes == 0)
        return ROUTE_ADDRESS;
    return buffer->id ? ROUTE_IMPORT : ROUTE_BOUNCE;
}

/* Our imports go first, so that two ranks never wait for each other. */
static void destroy(struct ipc *ipc)
{
    struct error error;

    if (!ipc->is_hung)
        imports_close_all(ipc->imports);
    imports_destroy(ipc->imports);
    if (!ipc->is_hung) {
        if (imports_revoke(ipc->comm, &error) < 0)
            log_write(LOG_ERROR, "%s", error.text);
        else if (ipc->bounce.address)
            ipc->runtime->free(ipc->queue, ipc->bounce.address);
        ipc->runtime->close(ipc->queue);
    }
    free(ipc);
}

static struct ipc *create(struct onecclComm *comm, const struct accel *accel)
{
    const struct accel_ipc *runtime = accel->runtime->ipc;
    struct error ignored; /* staging reports a device that is lost */
    struct ipc_queue *queue = runtime->open(accel, &ignored);

    if (!queue)
        return NULL;

    struct ipc *ipc = malloc(sizeof *ipc);
    struct imports *imports = imports_create(comm, runtime, queue);
    if (!ipc || !imports) {
        imports_destroy(imports);
        free(ipc);
        runtime->close(queue);
        return NULL;
    }
    *ipc = (struct ipc){comm, runtime, runtime->identify(accel), queue, .imports = imports};
    comm->destroy_ipc = destroy;
    return ipc;
}

bool ipc_open(const struct op *op)
{
    struct onecclComm *comm = op->comm;
    const struct accel_ipc *runtime = op->accel ? op->accel->runtime->ipc : NULL;

    if (!runtime || (!comm->ipc && !(comm->ipc = create(comm, op->accel))))
        return false;
    return runtime == comm->ipc->runtime &&
           runtime->identify(op->accel).context == comm->ipc->identity.context;
}

/* Closing an import waits for all the importer's work on the GPU, which may in turn wait for this
 * call. So only memory whose import outlasts the call is exported. */
static bool describe(struct ipc *ipc, uint64_t address, size_t bytes, bool is_bounce,
                     struct ipc_buffer *buffer)
{
    struct ipc_allocation allocation;
    struct error error;

    *buffer = (struct ipc_buffer){0};
    if (bytes == 0)
        return true;
    *buffer = (struct ipc_buffer){address, bytes};
    if (!ipc->runtime->find_allocation(ipc->queue, buffer->address, &allocation))
        return false;
    if (!allocation.is_exportable)
        return true;
    buffer->offset = buffer->address - allocation.base;
    /* A kernel that ran past the end would corrupt the importer's context. */
    if (bytes > allocation.bytes - buffer->offset)
        return false;
    /* In this order, since a registration is removed before the epoch changes. */
    buffer->epoch = comm_own_control(ipc->comm)->revocation_epoch;
    if (!is_bounce && !comm_export_registered(ipc->comm, address, bytes))
        return true;
    if (ipc->runtime->export(ipc->queue, allocation.base, &buffer->handle, &error) < 0)
        log_write(LOG_DEBUG, "rank %d: %s", ipc->comm->rank, error.text);
    else
        buffer->id = allocation.id;
    return true;
}

bool ipc_describe(struct ipc *ipc, const void *address, size_t bytes, struct ipc_buffer *buffer)
{
    return describe(ipc, (uintptr_t)address, bytes, false, buffer);
}

static bool allocate_bounce(struct ipc *ipc)
{
    size_t bytes = ipc->comm->tuning.ipc_bounce_bytes;
    struct error error;
    uint64_t base = ipc->runtime->allocate(ipc->queue, bytes, &error);

    if (!base) {
        log_write(LOG_INFO, "rank %d: no bounce buffer on the GPU: %s", ipc->comm->rank,
                  error.text);
        return false;
    }
    describe(ipc, base, bytes, true, &ipc->bounce);
    return true;
}

int ipc_take_bounce(struct ipc *ipc, struct ipc_buffer *bounce)
{
    if (ipc->is_bounce_taken)
        return 0;
    if (!ipc->bounce.address && !allocate_bounce(ipc))
        return -1;
    ipc->is_bounce_taken = true;
    *bounce = ipc->bounce;
    bounce->epoch = comm_own_control(ipc->comm)->revocation_epoch;
    return 1;
}

bool ipc_copy(const struct op *op, uint64_t to, uint64_t from, size_t bytes)
{
    struct ipc *ipc = op->comm->ipc;
    struct error error;

    if (bytes == 0 || to == from)
        return true;
    ipc->submitted++;
    if (ipc->runtime->copy(ipc->queue, to, from, bytes, &error) == 0)
        return true;
    device_call_fail(op, onecclFailureGPU, &error);
    return false;
}

bool ipc_await(struct op *op, uint64_t submitted, enum device_wait what)
{
    struct ipc *ipc = op->comm->ipc;
    struct error error;

    if (ipc->completed >= submitted)
        return true;

    int is_idle = ipc->runtime->is_idle(ipc->queue, &error);
    if (is_idle < 0)
        device_call_fail(op, onecclFailureGPU, &error);
    else if (is_idle)
        ipc->completed = ipc->submitted;
    else
        op->await = (struct await){AWAIT_DEVICE, what, op->comm->local_rank};
    return is_idle > 0;
}

/* Sequentially consistent, as in ipc_withdraw(): either we see the withdrawal, or the withdrawer
 * sees us and waits. */
bool ipc_begin_access(const struct op *op)
{
    op->comm->ipc->accesses++;
    comm_own_control(op->comm)->is_accessing_devices = true;
    return !zero_copy_is_withdrawn(op);
}

/* The check is for a withdrawer that has given up waiting. */
bool ipc_end_access(const struct op *op)
{
    comm_own_control(op->comm)->is_accessing_devices = --op->comm->ipc->accesses > 0;
    return !zero_copy_is_withdrawn(op);
}

uint64_t ipc_map(struct ipc *ipc, int local_rank, const struct ipc_identity *owner,
                 const struct ipc_buffer *buffer, struct error *error)
{
    int rank = comm_rank_at(ipc->comm, local_rank);

    if (owner->process == ipc->identity.process)
        return buffer->address;
    if (!buffer->id) {
        error_format(error, "rank %d cannot export its memory", rank);
        return 0;
    }

    uint64_t address = imports_acquire(ipc->imports, local_rank, buffer, error);
    if (!address)
        error_format_prefix(error, "the buffer of rank %d", rank);
    return address;
}

/* A buffer of this process is in no list of imports. */
void ipc_unmap(struct ipc *ipc, int local_rank, const struct ipc_buffer *buffer)
{
    imports_release(ipc->imports, local_rank, buffer);
}

static void abandon(const struct op *op)
{
    op->comm->ipc->is_hung = true;
    imports_abandon(op->comm->ipc->imports);
    device_call_abandon(op, "the kernel or copy");
}

/* It serves all calls of the communicator at once. Otherwise two ranks that exchange messages could
 * each wait for a call that the other has yet to end. */
void ipc_drain(const struct op *op)
{
    struct ipc *ipc = op->comm->ipc;
    int64_t deadline_ns = clock_now_ns() + IPC_DRAIN_TIMEOUT_NS;
    struct error ignored;

    while (!ipc->is_hung && ipc->completed < ipc->submitted &&
           ipc->runtime->is_idle(ipc->queue, &ignored) == 0) {
        ipc->is_hung = clock_now_ns() > deadline_ns;
        poll(NULL, 0, 1);
    }
    if (ipc->is_hung) {
        abandon(op); /* still accessing, so that the others abandon their calls too */
        return;
    }
    ipc->completed = ipc->submitted;
    imports_release_all(ipc->imports);
    comm_own_control(op->comm)->is_accessing_devices = false;
}

/* It does not block, because the peer may be a rank of this process, whose call this thread runs
 * too. */
bool ipc_withdraw(const struct op *op, int local_rank)
{
    const struct onecclComm *comm = op->comm;
    struct ipc *ipc = comm->ipc;

    comm->segment.header->withdrawer_plus_one = comm->local_rank + 1;
    if (!ipc->is_hung && segment_control(&comm->segment, local_rank)->is_accessing_devices &&
        !segment_rank_is_dead(&comm->segment, local_rank)) {
        int64_t now_ns = clock_now_ns();

        if (!ipc->withdrawal_deadline_ns)
            ipc->withdrawal_deadline_ns = now_ns + IPC_DRAIN_TIMEOUT_NS;
        if (now_ns <= ipc->withdrawal_deadline_ns)
            return false;
        abandon(op);
    }
    return true;
}
