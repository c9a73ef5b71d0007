/* The requests that may run now, which are advanced round-robin. One thread at a time works on an
 * active list, and holds the communicators of its requests while it does.
 *
 * A pass polls the first few blocked requests. Further ones join wait queues, one for each reason:
 * say, the sends that need room in one peer's ring, or the calls that may not begin yet. Only the
 * first of a queue is polled, which drives the transport and the watchdog for all. The others are
 * suspended until they are the first, or until what they wait for resumes them: their message, or
 * their turn in an issue queue (coll/core/issue_queue.h). So the cost of a pass does not grow with
 * the blocked requests.
 *
 * Waits for a device are always polled, since nothing would resume them. */
#ifndef STREAM_ACTIVE_LIST_H
#define STREAM_ACTIVE_LIST_H

#include "coll/wait.h"
#include "stream/request.h"

struct active_list {
    struct request_list polled, suspended; /* through `in_active_list` */
    op_sharer *share;                      /* for the large steps of its requests, or NULL */
    struct op *blocked;                    /* of the last pass */
    struct wait wait;
};

void active_list_init(struct active_list *active_list);

/* For each request, in the order of their issue, however much later it is added. */
void active_list_issue(struct request *request);

/* Each request that has been issued gets one of these two. */
void active_list_cancel(struct request *request);
void active_list_add(struct active_list *active_list, struct request *request);

/* NULL only if the list is empty. */
static inline struct request *active_list_first(const struct active_list *active_list)
{
    return TAILQ_FIRST(&active_list->polled);
}

/* Advances each request that is not suspended by a step, and moves those that have ended to
 * `ended`. Returns false if all were blocked. */
bool active_list_pass(struct active_list *active_list, struct request_list *ended);

/* Makes a request that has been added fail when it is next blocked. */
void active_list_expire(struct request *request);

/* After a pass in which all were blocked. */
static inline void active_list_pause(struct active_list *active_list, struct futex *own,
                                     int64_t deadline_ns)
{
    wait_pause(&active_list->wait, active_list->blocked, own, deadline_ns);
}

#endif
