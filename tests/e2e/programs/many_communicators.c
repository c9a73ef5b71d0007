/* Usage: many_communicators hold|cycle|reopen COUNT
 *
 * "hold" keeps COUNT communicators at once, and "cycle" makes and destroys that many. So does
 * "reopen", in which rank 0 has no other meanwhile. Each carries a checked allreduce. Every rank
 * prints its descriptors, threads and KiB of heap, after a warm-up and at the end. */
#include <ccl.h>
#include <dirent.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WARM_UP = 100,
    LARGE = 1 << 17,
};

static onecclComm_t world;
static int rank, size;

static void check(onecclResult_t result)
{
    if (result != onecclSuccess)
        exit(1);
}

static int count_entries(const char *path)
{
    DIR *directory = opendir(path);
    int count = -2;

    while (directory && readdir(directory))
        count++;
    if (!directory || closedir(directory) < 0)
        exit(1);
    return count;
}

static void print_holdings(void)
{
    struct mallinfo2 heap = mallinfo2();

    printf("%d %d %d %zu\n", rank, count_entries("/proc/self/fd"), count_entries("/proc/self/task"),
           (heap.uordblks + heap.hblkhd) / 1024);
}

static void sum(onecclComm_t comm, int number)
{
    static int values[LARGE];
    size_t count = number % 50 ? 1 : LARGE;

    values[count - 1] = number;
    check(onecclAllReduce(values, values, count, onecclInt32, onecclSum, comm, NULL));
    if (values[count - 1] != number * size)
        exit(2);
}

static onecclComm_t make(int number, bool by_init)
{
    onecclUniqueId id = {0};
    onecclComm_t comm;

    if (by_init) {
        check(rank == 0 ? onecclGetUniqueId(&id) : onecclSuccess);
        check(onecclBroadcast(&id, &id, sizeof id, onecclInt8, 0, world, NULL));
        check(onecclCommInitRank(&comm, (size_t)size, id, rank));
    } else {
        check(onecclCommSplit(world, 0, (rank + number) % size, &comm, NULL));
    }
    sum(comm, number);
    return comm;
}

/* Each communicator carries the id of the next. */
static int reopen(int count)
{
    onecclComm_t kept, comm = world;

    check(onecclCommSplit(world, rank == 0, rank, &kept, NULL));
    for (int number = 0; number < count; number++) {
        onecclUniqueId id = {0};

        check(rank == 0 ? onecclGetUniqueId(&id) : onecclSuccess);
        check(onecclBroadcast(&id, &id, sizeof id, onecclInt8, 0, comm, NULL));
        check(onecclCommDestroy(comm));
        check(onecclCommInitRank(&comm, (size_t)size, id, rank));
        sum(comm, number);
        if (number == count / 4 || number == count - 1)
            print_holdings();
    }
    check(onecclCommDestroy(comm));
    check(onecclCommDestroy(kept));
    return 0;
}

int main(int argc, char **argv)
{
    bool holds = argc == 3 && strcmp(argv[1], "hold") == 0;
    int count = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;

    check(cclCommInitWorld(&world));
    check(onecclCommUserRank(world, &rank));
    check(onecclCommCount(world, &size));
    if (argc == 3 && strcmp(argv[1], "reopen") == 0)
        return reopen(count);

    onecclComm_t *comms = calloc((size_t)count + 1, sizeof(onecclComm_t));
    for (int number = 0; number < WARM_UP; number++)
        check(onecclCommDestroy(make(number, number == 1)));
    print_holdings();
    for (int number = 0; number < count; number++) {
        comms[number] = make(number, holds && number % 10 == 0);
        check(holds ? onecclSuccess : onecclCommDestroy(comms[number]));
    }
    print_holdings();
    for (int number = 0; holds && number < count; number++) {
        sum(comms[number], number + 1);
        check(onecclCommDestroy(comms[number]));
    }
    free((void *)comms);
    check(onecclCommDestroy(world));
    return 0;
}
