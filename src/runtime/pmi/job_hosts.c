#include "runtime/pmi/job_hosts.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numlist.h"
#include "base/plural.h"

int job_hosts_ranks_before(const struct job_host *hosts, int host_index)
{
    int count = 0;

    for (int i = 0; i < host_index; i++)
        count += hosts[i].rank_count;
    return count;
}

void job_host_list_ranks(const struct job_host *host, int ranks_before, int *world_ranks)
{
    for (int i = 0; i < host->rank_count; i++)
        world_ranks[i] = host->ranks ? host->ranks[i] : ranks_before + i;
}

int *job_hosts_invert(const struct job_host *hosts, int host_count)
{
    int *host_of_rank = calloc((size_t)job_hosts_ranks_before(hosts, host_count) + 1, sizeof(int));

    for (int host = 0, next = 0; host_of_rank && host < host_count; host++)
        for (int i = 0; i < hosts[host].rank_count; i++, next++)
            host_of_rank[hosts[host].ranks ? hosts[host].ranks[i] : next] = host;
    return host_of_rank;
}

const char *job_hosts_name_of_rank(const struct job_host *hosts, int world_rank)
{
    for (int end = 0;; hosts++) {
        end += hosts->rank_count;
        if (hosts->ranks ? job_ranks_find(hosts->ranks, hosts->rank_count, world_rank) >= 0
                         : world_rank < end)
            return hosts->name;
    }
}

void job_hosts_print_ranks(const struct job_host *hosts, int host_count, const int *world_ranks,
                           int count, FILE *stream)
{
    fprintf(stream, "rank%s %s", plural(count), numlist_abridge(world_ranks, (size_t)count).text);
    if (count == 1 && host_count > 1)
        fprintf(stream, " on %.64s", job_hosts_name_of_rank(hosts, *world_ranks));
}

int job_ranks_find(const int *world_ranks, int count, int world_rank)
{
    const int *found = bsearch(&world_rank, world_ranks, (size_t)count, sizeof(int), compare_ints);

    return found ? (int)(found - world_ranks) : -1;
}
