/* A PMIx client that takes its arguments as steps, in order:
 *
 *     init, fence, finalize
 *     enter   enters a fence without waiting for its end
 *     say     prints a line
 *     read    waits for a line, or for the end of its input
 *     pause
 */
#include <pmix.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void on_fenced(pmix_status_t status, void *data)
{
    (void)data;
    fprintf(stderr, "the fence has ended: %s\n", PMIx_Error_string(status));
}

static pmix_status_t take(const char *step)
{
    static pmix_proc_t self;

    if (strcmp(step, "init") == 0)
        return PMIx_Init(&self, NULL, 0);
    if (strcmp(step, "fence") == 0)
        return PMIx_Fence(NULL, 0, NULL, 0);
    if (strcmp(step, "finalize") == 0)
        return PMIx_Finalize(NULL, 0);
    if (strcmp(step, "enter") == 0) {
        pmix_status_t status = PMIx_Fence_nb(NULL, 0, NULL, 0, on_fenced, NULL);

        /* The server takes requests in order, and this waits for its reply. */
        return status == PMIX_SUCCESS ? PMIx_Commit() : status;
    }
    if (strcmp(step, "say") == 0)
        return puts("here") < 0 || fflush(stdout) ? PMIX_ERROR : PMIX_SUCCESS;
    if (strcmp(step, "read") == 0)
        return getchar() == EOF && ferror(stdin) ? PMIX_ERROR : PMIX_SUCCESS;
    if (strcmp(step, "pause") == 0)
        pause();
    return PMIX_ERR_BAD_PARAM;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pmix_status_t status = take(argv[i]);

        if (status != PMIX_SUCCESS) {
            fprintf(stderr, "%s: %s\n", argv[i], PMIx_Error_string(status));
            return 1;
        }
    }
    return 0;
}
