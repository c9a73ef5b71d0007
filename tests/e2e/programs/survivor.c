/* Repeats an allreduce, shrinks after each error, and ends once there is a file named "stop".
 *
 *     survivor [RANK SIZE HOST PORT]
 *
 * With arguments it needs no launcher. It writes to "log.RANK", since its host may be cut off: its
 * pid, then "SHRINKS MEMBERS" for each communicator that has worked, and last "end" or the error.
 * The members are the bits of their first ranks. If there is a file "exclude", which has a rank,
 * the first shrink excludes that. */
#include <ccl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LARGE_COUNT = 40000
};

static FILE *log_file;

static void check(onecclResult_t result)
{
    if (result == onecclSuccess)
        return;
    fprintf(log_file ?: stderr, "error %s\n", onecclGetLastError(NULL));
    exit(EXIT_FAILURE);
}

static onecclComm_t join(int argc, char **argv)
{
    onecclComm_t comm;
    onecclUniqueId id;

    if (argc < 5) {
        check(cclCommInitWorld(&comm));
        return comm;
    }
    check(cclGetUniqueIdAt(&id, argv[3], (int)strtol(argv[4], NULL, 10)));
    check(
        onecclCommInitRank(&comm, strtoul(argv[2], NULL, 10), id, (int)strtol(argv[1], NULL, 10)));
    return comm;
}

static onecclComm_t shrink(onecclComm_t comm, int shrink_count)
{
    FILE *file = shrink_count == 0 ? fopen("exclude", "r") : NULL;
    int excluded = file ? fgetc(file) - '0' : -1;
    onecclComm_t survivors;

    if (file)
        fclose(file);

    onecclResult_t result = cclCommShrink(comm, &excluded, excluded >= 0, &survivors);
    if (result != onecclSuccess)
        fprintf(log_file, "error %s\n", onecclGetLastError(NULL));
    onecclCommDestroy(comm);
    if (result != onecclSuccess)
        exit(EXIT_FAILURE);
    return survivors;
}

/* A rank that was lost before "stop" was made may have had a part in one more call, and if it wakes
 * it may finish the next from what the others had sent. So the end takes three. */
int main(int argc, char **argv)
{
    static uint32_t values[LARGE_COUNT];
    onecclComm_t comm = join(argc, argv);
    int rank, shrink_count = 0, logged = -1;
    char name[32];

    check(onecclCommUserRank(comm, &rank));
    snprintf(name, sizeof name, "log.%d", rank);
    log_file = fopen(name, "w");
    setlinebuf(log_file);
    fprintf(log_file, "%d\n", getpid());
    for (unsigned step = 0, stop_count = 0; stop_count < 3; usleep(1000)) {
        size_t count = step++ % 4 ? 3 : LARGE_COUNT;

        values[0] = access("stop", F_OK) == 0;
        for (size_t i = 1; i < count; i++)
            values[i] = (uint32_t)i << rank;
        if (onecclAllReduce(values, values, count, onecclUint32, onecclSum, comm, NULL)) {
            comm = shrink(comm, shrink_count++);
            step = stop_count = 0;
            continue;
        }
        for (size_t i = 1; i < count; i++)
            if (values[i] != (uint32_t)i * values[1])
                abort();
        if (logged != shrink_count)
            fprintf(log_file, "%d %u\n", logged = shrink_count, values[1]);
        stop_count += values[0] > 0;
    }
    fputs("end\n", log_file);
    onecclCommDestroy(comm);
    return EXIT_SUCCESS;
}
