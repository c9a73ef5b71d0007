#include "coll/core/reduce_tree.h"

static int count_levels(int host_count)
{
    return 31 - __builtin_clz((unsigned)host_count);
}

static int first_host_of(int part, int pairs)
{
    return part < pairs ? 2 * part : part + pairs;
}

static int part_of(int host, int pairs)
{
    return host < 2 * pairs ? host / 2 : host - pairs;
}

int reduce_tree_part_count(int host_count)
{
    return 1 << count_levels(host_count);
}

void reduce_tree_subtree(int host, int host_count, int level, int *first, int *end)
{
    int pairs = host_count - reduce_tree_part_count(host_count);
    int part = part_of(host, pairs) >> level << level;

    *first = first_host_of(part, pairs);
    *end = first_host_of(part + (1 << level), pairs);
}

/* The first host of a pair represents both. */
bool reduce_tree_step(int host, int host_count, int index, struct reduce_tree_step *step)
{
    int levels = count_levels(host_count);
    int pairs = host_count - (1 << levels);
    bool is_paired = host < 2 * pairs;
    int part = part_of(host, pairs);
    int level = index - is_paired;

    if (is_paired && host % 2) {
        *step = (struct reduce_tree_step){host - 1, index == 0, index == 1, .is_whole = true};
        return index < 2;
    }
    if (level < 0 || level >= levels) {
        *step = (struct reduce_tree_step){host + 1, level >= 0, level < 0};
        return is_paired && level <= levels;
    }

    int other = part ^ 1 << level;
    *step = (struct reduce_tree_step){first_host_of(other, pairs), true, true, other < part};
    return true;
}

void reduce_tree_walk(int host_count,
                      void (*join)(void *context, int left, int right, bool is_root), void *context)
{
    int parts = reduce_tree_part_count(host_count);
    int pairs = host_count - parts;

    for (int pair = 0; pair < pairs; pair++)
        join(context, 2 * pair, 2 * pair + 1, false);
    for (int width = 1; width < parts; width *= 2)
        for (int part = 0; part < parts; part += 2 * width)
            join(context, first_host_of(part, pairs), first_host_of(part + width, pairs),
                 2 * width == parts);
}
