#include "launcher/layout.h"

#include "base/limits.h"

int layout_deal(struct job_host *hosts, int host_count, int rank_count, struct error *error)
{
    int total = 0;

    if (rank_count > 0 && rank_count < host_count)
        return error_set(error, "%d hosts need at least as many ranks, not %d", host_count,
                         rank_count);
    for (int i = 0; i < host_count; i++) {
        if (rank_count > 0)
            hosts[i].rank_count = rank_count / host_count + (i < rank_count % host_count);
        if (hosts[i].rank_count > LIMIT_LOCAL_RANKS)
            return error_set(error, "%d ranks on %s are past the limit of %d on one host",
                             hosts[i].rank_count, hosts[i].name, LIMIT_LOCAL_RANKS);
        total += hosts[i].rank_count;
    }
    if (total > LIMIT_RANKS)
        return error_set(error, "%d ranks are past the limit of %d", total, LIMIT_RANKS);
    return 0;
}

int layout_first_rank(const struct job_layout *layout, int host_index)
{
    int rank = 0;

    for (int i = 0; i < host_index; i++)
        rank += layout->hosts[i].rank_count;
    return rank;
}
