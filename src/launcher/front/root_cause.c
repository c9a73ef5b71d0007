#include "launcher/front/root_cause.h"

#include <stdlib.h>
#include <string.h>

#include "base/signal_name.h"
#include "runtime/env/exit_status.h"

int root_cause_open(struct root_cause *self, const struct job_host *hosts, int rank_count)
{
    *self = (struct root_cause){hosts, rank_count, calloc((size_t)rank_count, sizeof(bool)),
                                calloc((size_t)rank_count, sizeof(struct rank_exit)),
                                .interrupted_rank = -1};
    return self->has_exited && self->secondaries ? 0 : -1;
}

void root_cause_free(struct root_cause *self)
{
    free(self->has_exited);
    free(self->secondaries);
}

static int status_of(const struct rank_exit *exit)
{
    return exit->signal ? EXIT_SIGNAL_BASE + exit->signal : exit->code;
}

void root_cause_describe_exit(const struct root_cause *self, const struct rank_exit *exit,
                              struct cause *cause)
{
    const char *host = job_hosts_name_of_rank(self->hosts, exit->world_rank);
    const char *why = exit->out_of_memory
                          ? ": the out-of-memory killer ended it\n"
                            "give the job more memory, or start fewer ranks on a host"
                          : "";

    cause->status = status_of(exit);
    if (exit->signal)
        error_format(&cause->message, "rank %d on %s was killed by %s%s", exit->world_rank, host,
                     signal_name(exit->signal).text, why);
    else
        error_format(&cause->message, "rank %d on %s exited with status %d%s", exit->world_rank,
                     host, exit->code, why);
    if (*exit->late_ranks.text && !exit->out_of_memory)
        error_append(&cause->message, " after a call had timed out waiting for rank%s %s",
                     strpbrk(exit->late_ranks.text, ",-") ? "s" : "", exit->late_ranks.text);
}

/* Follows the secondary failures from the first. Ranks on two sides of a partition lose each
 * other. */
static const struct rank_exit *last_secondary(const struct root_cause *self)
{
    const struct rank_exit *first = &self->secondaries[self->first_secondary];
    const struct rank_exit *secondary = first;

    for (int steps = 0; steps < self->rank_count; steps++) {
        if (secondary->missed_rank < 0 || !self->secondaries[secondary->missed_rank].has_missed)
            return secondary;
        secondary = &self->secondaries[secondary->missed_rank];
    }
    return first;
}

static int missed_by(const struct root_cause *self, const struct rank_exit *secondary)
{
    return secondary->missed_rank >= 0 ? secondary->missed_rank : self->interrupted_rank;
}

void root_cause_conclude(const struct root_cause *self, struct cause *cause)
{
    const struct rank_exit *secondary = last_secondary(self);
    int missed = missed_by(self, secondary);

    if (missed < 0) {
        root_cause_describe_exit(self, secondary, cause);
        return;
    }
    cause->status = status_of(secondary);
    error_format(&cause->message, "rank %d on %s %s while rank %d needed it", missed,
                 job_hosts_name_of_rank(self->hosts, missed),
                 self->has_exited[missed] ? "exited with status 0" : "left the communicator",
                 secondary->world_rank);
}

enum finding root_cause_add_exit(struct root_cause *self, const struct rank_exit *exit,
                                 struct cause *cause)
{
    bool had_secondary = self->has_secondary;

    if (status_of(exit) == 0) {
        self->has_exited[exit->world_rank] = true;
        if (exit->was_in_call && self->interrupted_rank < 0)
            self->interrupted_rank = exit->world_rank;
    } else if (!exit->has_missed || exit->missed_rank >= self->rank_count || exit->out_of_memory) {
        root_cause_describe_exit(self, exit, cause);
        return FOUND_CAUSE;
    } else {
        self->secondaries[exit->world_rank] = *exit;
        self->first_secondary = had_secondary ? self->first_secondary : exit->world_rank;
        self->has_secondary = true;
    }
    if (!self->has_secondary)
        return FOUND_NOTHING;

    int missed = missed_by(self, last_secondary(self));
    if (missed < 0 || !self->has_exited[missed])
        return had_secondary ? FOUND_NOTHING : FOUND_SECONDARY;
    root_cause_conclude(self, cause);
    return FOUND_CAUSE;
}
