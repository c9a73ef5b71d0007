/* A job's state machine, with a transcript of what it asks for. */
#ifndef TESTS_LAUNCHER_FRONT_FIXTURE_H
#define TESTS_LAUNCHER_FRONT_FIXTURE_H

#include <signal.h>

#include "launcher/front/job.h"
#include "support/suite.h"

extern struct jobspec spec;
extern struct job *job;
extern struct error transcript;

#define RECEIVE(kind, ...) job_receive(job, &(struct message){MESSAGE_##kind, __VA_ARGS__})

#define expect(expected)                             \
    do {                                             \
        ck_assert_str_eq(transcript.text, expected); \
        transcript.text[0] = '\0';                   \
    } while (0)

void expect_end(int status, const char *cause);

void create_from(const struct job_request *request);

void create(int host_count, int rank_count);

/* The hosts answer out of order. */
void probe_two_hosts(int rank_count);

/* Ranks 0 and 1 are on a, and rank 2 on b. */
void start_three_ranks(void);

void finish_both_hosts(void);

/* One rank on each. */
void start_hosts(int count);

void destroy_job(void);

#endif
