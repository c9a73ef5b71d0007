#include "launcher/cause.h"

#include <stdlib.h>

#include "base/signal_name.h"
#include "runtime/exit_status.h"

int inquiry_open(struct inquiry *inquiry, const struct job_host *hosts, int rank_count)
{
    *inquiry = (struct inquiry){hosts, rank_count, calloc((size_t)rank_count, sizeof(bool))};
    return inquiry->has_exited ? 0 : -1;
}

void inquiry_free(struct inquiry *inquiry)
{
    free(inquiry->has_exited);
}

static const char *host_of(const struct inquiry *inquiry, int world_rank)
{
    const struct job_host *host = inquiry->hosts;

    for (int rank = world_rank; rank >= host->rank_count; host++)
        rank -= host->rank_count;
    return host->name;
}

static int status_of(const struct rank_exit *exit)
{
    return exit->signal ? EXIT_SIGNAL_BASE + exit->signal : exit->code;
}

static void blame(const struct inquiry *inquiry, const struct rank_exit *exit, struct cause *cause)
{
    const char *host = host_of(inquiry, exit->world_rank);
    const char *why = exit->out_of_memory
                          ? ": the out-of-memory killer ended it\n"
                            "give the job more memory, or start fewer ranks on a host"
                          : "";

    cause->status = status_of(exit);
    if (exit->signal)
        error_format(&cause->words, "rank %d on %s was killed by %s%s", exit->world_rank, host,
                     signal_name(exit->signal).text, why);
    else
        error_format(&cause->words, "rank %d on %s exited with status %d%s", exit->world_rank, host,
                     exit->code, why);
}

void inquiry_conclude(const struct inquiry *inquiry, struct cause *cause)
{
    int missed = inquiry->witness.missed_rank;

    cause->status = status_of(&inquiry->witness);
    error_format(&cause->words, "rank %d on %s %s while rank %d needed it", missed,
                 host_of(inquiry, missed),
                 inquiry->has_exited[missed] ? "exited with status 0" : "left the communicator",
                 inquiry->witness.world_rank);
}

enum finding inquiry_hear(struct inquiry *inquiry, const struct rank_exit *exit,
                          struct cause *cause)
{
    bool was_missed = inquiry->has_witness && inquiry->witness.missed_rank == exit->world_rank;
    bool is_first_witness = !inquiry->has_witness;

    if (status_of(exit) == 0) {
        inquiry->has_exited[exit->world_rank] = true;
        inquiry->success_count++;
    } else if (!exit->has_missed || exit->missed_rank >= inquiry->rank_count ||
               exit->out_of_memory) {
        blame(inquiry, exit, cause);
        return FOUND_CAUSE;
    } else if (is_first_witness || was_missed) {
        inquiry->has_witness = true;
        inquiry->witness = *exit;
    }
    if (inquiry->has_witness && inquiry->has_exited[inquiry->witness.missed_rank]) {
        inquiry_conclude(inquiry, cause);
        return FOUND_CAUSE;
    }
    return is_first_witness && inquiry->has_witness ? FOUND_WITNESS : FOUND_NOTHING;
}
