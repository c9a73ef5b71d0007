#include "bootstrap/local_attach.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/timeout.h"
#include "bootstrap/local_socket.h"
#include "coll/core/cpu_info.h"
#include "coll/core/failure.h"
#include "coll/dispatch.h"
#include "coll/late_ranks.h"
#include "coll/wait.h"
#include "coll/watchdog.h"
#include "shm/lock_file.h"

/* What a host's first rank passes to the others. */
enum {
    FD_MEMORY,
    FD_LOCK_FILE,
    FD_COUNT,
};

static int fail(struct onecclComm *comm, onecclResult_t result, struct error *cause)
{
    error_format_prefix(cause, "bootstrap");
    failure_declare(comm, result, cause);
    return -1;
}

static int attach(struct onecclComm *comm, const int fds[FD_COUNT])
{
    struct segment *segment = &comm->segment;
    struct error error;

    if (segment_map(segment, fds[FD_MEMORY], &error) < 0)
        return fail(comm, onecclSystemError, &error);
    if (segment->header->size != comm->local_size) {
        error_format(&error,
                     "the ranks disagree: rank %d says that there are %d, but another says %d",
                     comm->rank, comm->local_size, segment->header->size);
        return fail(comm, onecclInvalidUsage, &error);
    }
    if (segment_attach(segment, fds[FD_LOCK_FILE], comm->local_rank, &error) < 0)
        return fail(comm, errno == EEXIST ? onecclInvalidUsage : onecclSystemError, &error);

    struct control_block *control = comm_own_control(comm);
    control->pid = getpid();
    control->job_id = status_job_id();
    control->world_rank = status_world_rank();
    cpu_info_discover(&control->cpu_info);
    /* A split may have fewer ranks than CPUs, and still share those with the rest. */
    control->cpu_info.outnumbered |=
        comm->origin.parent && comm->origin.parent->wait_style != WAIT_BY_SPINNING;
    control->presence = RANK_PRESENT;
    return 0;
}

/* After a failure it goes on while ranks keep arriving, so that they see it too. */
static void accept_ranks(struct op *init, int listen_fd, const int fds[FD_COUNT])
{
    struct onecclComm *comm = init->comm;
    struct pollfd wanted = {.fd = listen_fd, .events = POLLIN};
    struct error error;

    init->await = (struct await){AWAIT_POSTED, 1, 0, comm->local_size};
    watchdog_check(init, clock_now_ns());
    for (int present = 1; present < comm->local_size;) {
        if (poll(&wanted, 1, TIMEOUT_CHECK_NS / NS_PER_MS) <= 0) {
            watchdog_check(init, clock_now_ns());
            if (comm_state(comm) != onecclSuccess)
                return;
            continue;
        }

        int served = local_socket_serve(listen_fd, fds, FD_COUNT, &error);
        if (served < 0) {
            fail(comm, onecclSystemError, &error);
            return;
        }
        present += served;
    }
}

static void share_segment(struct op *init, const struct id *id)
{
    struct onecclComm *comm = init->comm;
    struct error error;
    int host = comm->host_map ? comm->host_map->host : 0;
    int listen_fd = -1, fds[FD_COUNT] = {-1, -1};

    if ((comm->local_size > 1 &&
         local_socket_open(id, "memory", host, &listen_fd, fds, FD_COUNT, &error) < 0) ||
        (fds[FD_MEMORY] < 0 && ((fds[FD_MEMORY] = segment_create(comm->local_size, &error)) < 0 ||
                                (fds[FD_LOCK_FILE] = lock_file_offer(&error)) < 0)))
        fail(comm, onecclSystemError, &error);
    else if (attach(comm, fds) == 0 && listen_fd >= 0)
        accept_ranks(init, listen_fd, fds);
    for (int i = 0; i < FD_COUNT; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    /* Before our first call header, so that the id can be reused once any rank returns. */
    if (listen_fd >= 0)
        close(listen_fd);
    if (!failure_poll(comm, true))
        wait_for(init);
}

static int count_with_same_mask(const struct onecclComm *comm, int end)
{
    const struct control_block *controls = comm->segment.header->controls;
    const struct cpu_info *own = &controls[comm->local_rank].cpu_info;
    int count = 0;

    for (int local_rank = 0; local_rank < end; local_rank++)
        count += memcmp(controls[local_rank].cpu_info.cpus, own->cpus, sizeof own->cpus) == 0;
    return count;
}

onecclResult_t local_attach(struct onecclComm *comm, const struct id *id)
{
    int job_rank = id->is_whole_job || status_world_rank() < 0 ? comm->rank : status_world_rank();
    struct op init;

    comm->is_cclrun_job = id->is_cclrun_job;
    comm->place = comm->origin.parent
                      ? comm->origin.parent->place
                      : (struct place){job_rank, comm->local_rank, comm->local_size};
    op_issue_init(&init, comm);
    op_begin(&init);
    share_segment(&init, id);
    op_end(&init);
    if (comm_state(comm) != onecclSuccess)
        return comm_state(comm);

    comm->tuning =
        tuning_decide(comm->segment.header->controls, comm->local_size, comm->host_map != NULL);
    if (!comm->host_map)
        tuning_plan_tree(comm->segment.header->controls, comm->size, comm->tree);
    comm->wait_style =
        tuning_wait_style(comm->segment.header->controls, comm->local_size, comm->local_rank);
    if (!comm->origin.parent) {
        comm->place.mask_index = count_with_same_mask(comm, comm->local_rank);
        comm->place.mask_size = count_with_same_mask(comm, comm->local_size);
    }
    status_set_segment(&comm->status, comm->segment.id);
    late_ranks_serve(comm);
    comm->has_joined = true;
    status_blame(LOST_NO_RANK); /* the program has recovered from any earlier loss or timeout */
    status_report_timeout((struct numlist_text){0});
    return onecclSuccess;
}
