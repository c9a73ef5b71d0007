/* What an allreduce costs a host of tests/cluster, as the most of any rank.
 *
 *     traffic BYTES
 *
 * Rank 0 prints the packets that its host sends for each call, and the sockets that it then has. */
#include <err.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "backend.h"

enum {
    CALLS = 100
};

static double packets_sent(void)
{
    FILE *file = fopen("/sys/class/net/eth0/statistics/tx_packets", "re");
    char line[32];

    if (!file || !fgets(line, sizeof line, file))
        err(EXIT_FAILURE, "cannot read the statistics of eth0");
    fclose(file);
    return strtod(line, NULL);
}

static int count_sockets(void)
{
    struct stat file;
    glob_t fds;
    int count = 0;

    if (glob("/proc/self/fd/*", 0, NULL, &fds) != 0)
        errx(EXIT_FAILURE, "cannot list /proc/self/fd");
    for (size_t i = 0; i < fds.gl_pathc; i++)
        count += stat(fds.gl_pathv[i], &file) == 0 && S_ISSOCK(file.st_mode);
    globfree(&fds);
    return count;
}

int main(int argc, char **argv)
{
    size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) / sizeof(float) : 0;
    float *buffers = count ? calloc(2 * count, sizeof(float)) : NULL;
    int rank, ranks;

    if (!buffers)
        errx(EXIT_FAILURE, "usage: traffic BYTES");
    backend_start(&rank, &ranks);
    backend_allreduce(buffers, buffers + count, count);

    double before = packets_sent();
    for (int call = 0; call < CALLS; call++)
        backend_allreduce(buffers, buffers + count, count);

    double packets = backend_max((packets_sent() - before) / CALLS);
    double sockets = backend_max(count_sockets());
    if (rank == 0)
        printf("%.1f %.0f\n", packets, sockets);
    backend_end();
    free(buffers);
    return EXIT_SUCCESS;
}
