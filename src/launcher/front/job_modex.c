/* Direct modex: routes a request for a rank's data to that rank's agent, and the answer back. The
 * data is opaque to the front. */
#include "launcher/front/job_state.h"

bool job_on_fetch(struct job *job, const struct message *message)
{
    struct fetch fetch = {message->host, message->fetch.world_rank};

    if (fetch.world_rank >= job->rank_count)
        return false;

    int owner = job_host_of(job, fetch.world_rank);
    if (job->states[owner].is_lost) {
        job_send(job, (struct message){MESSAGE_FETCHED, fetch.requester, .fetch = fetch});
    } else {
        job->states[owner].fetch_count++;
        job_send(job, (struct message){MESSAGE_FETCH, owner, .fetch = fetch});
    }
    return true;
}

bool job_on_fetched(struct job *job, const struct message *message)
{
    const struct fetch *fetch = &message->fetch;
    struct host_state *owner = &job->states[message->host];

    if (owner->fetch_count == 0 || fetch->requester >= job->request.host_count ||
        !job_has_rank(job, message->host, fetch->world_rank))
        return false;
    owner->fetch_count--;
    job_send(job, (struct message){MESSAGE_FETCHED, fetch->requester, .fetch = *fetch});
    return true;
}
