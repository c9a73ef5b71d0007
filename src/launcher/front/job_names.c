/* Passes the ranks' requests to the job's name service, and its replies to their agents. */
#include "launcher/front/job_state.h"

static void on_name_reply(void *context, const struct name_reply *reply)
{
    struct job *job = context;

    job_send(job, (struct message){MESSAGE_NAME_REPLY, job_host_of(job, reply->world_rank),
                                   .name_reply = *reply});
}

bool job_on_name(struct job *job, const struct message *message)
{
    int world_rank = message->name_request.world_rank;

    if (!job_has_rank(job, message->host, world_rank))
        return false;
    job->names.reply = on_name_reply;
    job->names.context = job;
    name_service_serve(&job->names, &message->name_request);
    /* A request passes through the PMIx server's thread, so the rank's exit may overtake it. */
    if (job->ranks[world_rank].end != RANK_NOT_ENDED)
        name_service_rank_exited(&job->names, world_rank);
    return true;
}
