#include "coll/inter/schedule.h"

#include "base/array.h"
#include "coll/core/reduce_tree.h"

/* Each host starts at its neighbour, so that they do not all send to one at once. */
static bool pairwise(int host, int host_count, int index, struct exchange *exchange)
{
    int peer = (host + 1 + index) % host_count;
    struct span ours = {host, host + 1}, theirs = {peer, peer + 1};

    *exchange = (struct exchange){peer, peer, theirs, ours, ours, theirs};
    return index < host_count - 1;
}

const struct schedule SCHEDULE_PAIRWISE = {"pairwise", pairwise, .is_flat = true};

static struct span subtree_of(int host, int host_count, int level)
{
    struct span hosts;

    reduce_tree_subtree(host, host_count, level, &hosts.first, &hosts.end);
    return hosts;
}

/* The left half of a subtree keeps the lower half of its units. */
static bool halving(int host, int host_count, int index, struct exchange *exchange)
{
    struct span kept = {0, reduce_tree_part_count(host_count)};
    struct reduce_tree_step step;

    for (int i = 0, level = 0; i <= index; i++) {
        if (!reduce_tree_step(host, host_count, i, &step) || (i > 0 && step.sends != step.receives))
            return false;
        if (step.sends != step.receives) {
            *exchange = (struct exchange){.to = step.sends ? step.host : -1,
                                          .from = step.receives ? step.host : -1,
                                          .our_hosts = {host, host + 1},
                                          .their_hosts = {step.host, step.host + 1}};
            *(step.sends ? &exchange->sent : &exchange->received) = kept;
            continue;
        }

        int middle = (kept.first + kept.end) / 2;
        struct span halves[] = {{kept.first, middle}, {middle, kept.end}};
        kept = halves[step.is_left];
        *exchange = (struct exchange){step.host,
                                      step.host,
                                      halves[!step.is_left],
                                      kept,
                                      subtree_of(host, host_count, level),
                                      subtree_of(step.host, host_count, level)};
        level++;
    }
    return true;
}

const struct schedule SCHEDULE_HALVING = {"recursive halving", halving, reduce_tree_part_count};

static bool doubling(int host, int host_count, int index, struct exchange *exchange)
{
    struct reduce_tree_step step;
    bool exists = reduce_tree_step(host, host_count, index, &step);

    *exchange = (struct exchange){step.sends ? step.host : -1,
                                  step.receives ? step.host : -1,
                                  {0, step.sends ? host_count : 0},
                                  {0, step.receives ? host_count : 0}};
    return exists;
}

const struct schedule SCHEDULE_DOUBLING = {"recursive doubling", doubling};

static bool bruck_allgather(int host, int host_count, int index, struct exchange *exchange)
{
    int distance = 1 << index, count = MIN(distance, host_count - distance);

    *exchange = (struct exchange){(host + host_count - distance) % host_count,
                                  (host + distance) % host_count,
                                  {0, count},
                                  {distance, distance + count}};
    return distance < host_count;
}

const struct schedule SCHEDULE_BRUCK_ALLGATHER = {"Bruck allgather", bruck_allgather};

/* The hosts in a place's subtree of the binomial tree, which are those that follow it. */
static int subtree_size(int place, int host_count)
{
    return place ? MIN(place & -place, host_count - place) : host_count;
}

static int child_count(int place, int host_count)
{
    int size = subtree_size(place, host_count);

    return size == 1 ? 0 : 32 - __builtin_clz((unsigned)size - 1);
}

static bool gather(int place, int host_count, int index, struct exchange *exchange)
{
    int size = subtree_size(place, host_count), children = child_count(place, host_count);
    int distance = 1 << index;

    if (index < children)
        *exchange = (struct exchange){-1, place + distance,
                                      .received = {distance, MIN(2 * distance, size)}};
    else
        *exchange = (struct exchange){place & (place - 1), -1, .sent = {0, size}};
    return index < children + (place > 0);
}

const struct schedule SCHEDULE_GATHER = {"binomial gather", gather};

static bool scatter(int place, int host_count, int index, struct exchange *exchange)
{
    int backwards = child_count(place, host_count) + (place > 0) - 1 - index;
    struct exchange gathered;

    if (backwards < 0)
        return false;
    gather(place, host_count, backwards, &gathered);
    *exchange = (struct exchange){gathered.from, gathered.to, gathered.received, gathered.sent};
    return true;
}

const struct schedule SCHEDULE_SCATTER = {"binomial scatter", scatter};

static bool bruck_alltoall(int host, int host_count, int index, struct exchange *exchange)
{
    int distance = 1 << index;
    int count =
        host_count / (2 * distance) * distance + MAX(host_count % (2 * distance) - distance, 0);

    *exchange = (struct exchange){(host + distance) % host_count,
                                  (host + host_count - distance) % host_count,
                                  {0, count},
                                  {0, count}};
    return distance < host_count;
}

const struct schedule SCHEDULE_BRUCK_ALLTOALL = {"Bruck alltoall", bruck_alltoall};

int schedule_unit_count(const struct schedule *schedule, int host_count)
{
    return schedule->unit_count ? schedule->unit_count(host_count) : host_count;
}

struct traffic schedule_traffic(const struct schedule *schedule, int place, int host_count,
                                double bytes)
{
    double unit_bytes = bytes / schedule_unit_count(schedule, host_count);
    struct traffic traffic = {0};
    struct exchange exchange;

    if (schedule->is_flat)
        return (struct traffic){1, host_count - 1, (host_count - 1) * unit_bytes};
    for (int index = 0; schedule->exchange(place, host_count, index, &exchange); index++) {
        traffic.steps++;
        traffic.messages++;
        traffic.bytes +=
            MAX(span_length(exchange.sent), span_length(exchange.received)) * unit_bytes;
    }
    return traffic;
}
