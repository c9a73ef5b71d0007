/* The fences that span hosts, through which ranks exchange data as they connect. The data is opaque
 * to the front.
 *
 * A fence costs one message from each of its hosts, and the same reply to all. A host's part goes
 * to the oldest open fence of the same kind and members that lacks it. */
#include <stdlib.h>

#include "base/array.h"
#include "base/limits.h"
#include "launcher/front/job_state.h"
#include "runtime/env/exit_status.h"

enum {
    /* The reply to a fence of more hosts is one broadcast, which the other hosts ignore. */
    MAX_UNICAST_HOSTS = 32,
    HELD_LIMIT_BYTES = 1 << 30,
};

struct participant {
    int host_index;
    bool has_entered;
};

struct open_fence {
    struct open_fence *next;
    struct fence_members members;
    bool has_failed;
    uint64_t context_id;
    struct buffer data;
    struct participant *participants; /* by ascending host */
    int participant_count;
    int awaited_count;
    struct rank_range ranges[]; /* a group's name follows them */
};

static int compare_participants(const void *host_index, const void *participant)
{
    return *(const int *)host_index - ((const struct participant *)participant)->host_index;
}

static struct participant *find_participant(const struct open_fence *fence, int host_index)
{
    return bsearch(&host_index, fence->participants, (size_t)fence->participant_count,
                   sizeof *fence->participants, compare_participants);
}

/* Returns how many there are. Without `participants` it only counts. */
static int list_participants(const struct job *job, const struct fence_members *members,
                             struct participant *participants)
{
    uint8_t takes_part[howmany(LIMIT_HOSTS, CHAR_BIT)] = {0};
    int count = 0;

    for (int i = 0; i < members->range_count; i++)
        for (int rank = members->ranges[i].first; rank <= members->ranges[i].last; rank++)
            setbit(takes_part, job_host_of(job, rank));
    for (int host = 0; host < job->request.host_count; host++) {
        if (participants && isset(takes_part, host))
            participants[count] = (struct participant){host};
        count += isset(takes_part, host) != 0;
    }
    return count;
}

static bool are_members_of(const struct job *job, const struct fence_members *members,
                           int host_index)
{
    const struct rank_range *ranges = members->ranges;

    if (members->range_count > 0 && ranges[members->range_count - 1].last >= job->rank_count)
        return false;
    for (int i = 0; i < members->range_count; i++)
        for (int rank = ranges[i].first; rank <= ranges[i].last; rank++)
            if (job_host_of(job, rank) == host_index)
                return true;
    return false;
}

static size_t held_by(const struct open_fence *fence)
{
    return sizeof *fence + (size_t)fence->members.range_count * sizeof *fence->ranges +
           (size_t)fence->participant_count * sizeof *fence->participants + fence->data.bytes;
}

static struct open_fence *open_fence(struct job *job, const struct fence_members *members)
{
    size_t range_bytes = (size_t)members->range_count * sizeof *members->ranges;
    int participant_count = list_participants(job, members, NULL);
    size_t name_bytes = members->group ? strlen(members->group) + 1 : 0;
    struct open_fence *fence = malloc(sizeof *fence + range_bytes + name_bytes);
    struct participant *participants = calloc((size_t)participant_count + 1, sizeof *participants);

    if (!fence || !participants) {
        free(fence);
        free(participants);
        return NULL;
    }
    *fence = (struct open_fence){
        .members = {members->kind, fence->ranges, members->range_count},
        .participants = participants,
        .participant_count = participant_count,
        .awaited_count = participant_count,
    };
    memcpy(fence->ranges, members->ranges, range_bytes);
    if (members->group)
        fence->members.group =
            memcpy((char *)fence->ranges + range_bytes, members->group, name_bytes);
    if (members->kind == FENCE_OF_GROUP_CONSTRUCT)
        fence->context_id = FIRST_CONTEXT_ID + job->group_count++;
    list_participants(job, members, participants);
    job->fence_bytes += held_by(fence);
    return fence;
}

static void close_fence(struct job *job, struct open_fence **slot)
{
    struct open_fence *fence = *slot;

    *slot = fence->next;
    job->fence_bytes -= held_by(fence);
    buffer_free(&fence->data);
    free(fence->participants);
    free(fence);
}

void job_close_fences(struct job *job)
{
    while (job->fences)
        close_fence(job, &job->fences);
}

static void release(struct job *job, const struct open_fence *fence, int host_index)
{
    struct fence chunk = {fence->members, fence->has_failed, .data = fence->data.data,
                          .context_id = fence->context_id};
    size_t left = fence->data.bytes;

    for (;; chunk.data += chunk.bytes) {
        chunk.bytes = MIN(left, FENCE_CHUNK_BYTES);
        left -= chunk.bytes;
        chunk.has_more = left > 0;
        job_send(job, (struct message){MESSAGE_RELEASE, host_index, .fence = chunk});
        if (!chunk.has_more)
            return;
    }
}

static void complete(struct job *job, struct open_fence **slot)
{
    const struct open_fence *fence = *slot;

    if (fence->participant_count == job->request.host_count ||
        fence->participant_count > MAX_UNICAST_HOSTS)
        release(job, fence, ALL_HOSTS);
    else
        for (int i = 0; i < fence->participant_count; i++)
            release(job, fence, fence->participants[i].host_index);
    close_fence(job, slot);
}

static void check_exited_member(struct job *job, const struct open_fence *fence, int world_rank)
{
    int host_index = job_host_of(job, world_rank);

    if (!find_participant(fence, host_index)->has_entered)
        job_stop_for_early_exit(job, host_index, world_rank, EARLY_EXIT_WHILE_AWAITED);
}

static void check_exited_members(struct job *job, const struct open_fence *fence)
{
    for (int i = 0; job->ended_count > 0 && i < fence->members.range_count; i++)
        for (int rank = fence->ranges[i].first; rank <= fence->ranges[i].last; rank++)
            if (job->ranks[rank].end != RANK_NOT_ENDED)
                check_exited_member(job, fence, rank);
}

void job_check_fences(struct job *job, int world_rank)
{
    for (const struct open_fence *fence = job->fences; fence; fence = fence->next)
        for (int i = 0; i < fence->members.range_count; i++)
            if (world_rank >= fence->ranges[i].first && world_rank <= fence->ranges[i].last)
                check_exited_member(job, fence, world_rank);
}

static int enter_fence(struct job *job, struct open_fence *fence, const struct message *message)
{
    const struct fence *part = &message->fence;

    if (job->fence_bytes + part->bytes > HELD_LIMIT_BYTES) {
        job_fail(job, EXIT_OWN_ERROR, "the ranks have published more than the limit of 1 GiB");
        return -1;
    }
    if (!fence || buffer_append(&fence->data, part->data, part->bytes) < 0) {
        job_fail(job, EXIT_OWN_ERROR, "out of memory");
        return -1;
    }
    job->fence_bytes += part->bytes;
    fence->has_failed |= part->has_failed;
    find_participant(fence, message->host)->has_entered = true;
    fence->awaited_count--;
    return 0;
}

bool job_on_fence(struct job *job, const struct message *message)
{
    const struct fence_members *members = &message->fence.members;
    struct open_fence **slot = &job->fences;

    if (message->fence.has_more || !are_members_of(job, members, message->host))
        return false;
    while (*slot && (!fence_members_equal(&(*slot)->members, members) ||
                     find_participant(*slot, message->host)->has_entered))
        slot = &(*slot)->next;

    bool is_new = !*slot;
    if (is_new)
        *slot = open_fence(job, members);
    if (enter_fence(job, *slot, message) < 0)
        job_close_fences(job);
    else if ((*slot)->awaited_count == 0)
        complete(job, slot);
    else if (is_new)
        check_exited_members(job, *slot);
    return true;
}
