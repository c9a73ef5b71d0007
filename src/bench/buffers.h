/* The memory that collectives run on. This is the only code that allocates or touches it. */
#ifndef BENCH_BUFFERS_H
#define BENCH_BUFFERS_H

#include "base/error.h"
#include "bench/collective.h"

struct buffers {
    char *send;
    char *recv;
    bool shared; /* from onecclMemAlloc() */
};

/* Each gets `bytes`. Whether or not this succeeds, the caller ends with buffers_free(). */
int buffers_allocate(struct buffers *buffers, size_t bytes, bool shared, struct error *error);
void buffers_free(struct buffers *buffers);

/* Points the call at the buffers, writes the input that `seed` gives, and poisons the output. */
void buffers_prepare(const struct buffers *buffers, const struct collective *collective,
                     bool in_place, unsigned seed, struct call *call);

/* The wrong elements in this rank's output, after a call that was prepared with `seed`. */
size_t buffers_count_wrong(const struct collective *collective, unsigned seed,
                           const struct call *call);

#endif
