/* The protocol between the front and the agents: its messages, and their encoding. No I/O.
 *
 *     down       up
 *     JOB                      the jobspec
 *                RESOURCES     what the host has
 *     RANKMAP                  how many ranks each host gets
 *                PLAN          the host is ready; nothing has run yet
 *     START
 *                OUTPUT        only as much as there is credit for
 *     CREDIT
 *                FENCE         the host's members have entered one, and this is their data
 *     RELEASE                  all have entered it, and this is the data of all
 *     FETCH      FETCH         direct modex; the front forwards it to that rank's host
 *     FETCHED    FETCHED       and the reply back, also from a host that is done
 *                NAME          a rank publishes, looks up or unpublishes one
 *     NAME_REPLY
 *     LEFT_OUT   LEFT_OUT      by shrinks: up before an EXIT, and down while any is running
 *                EXIT, ABORT, EARLY_EXIT
 *     HOST_LOST                with --keep-going
 *                LOAD_ERROR    after an EXIT: why the loader could not start the program
 *     RANK_LEFT                an EXIT with 0, after fewer cclCommInitWorld() than any before
 *                STDIN_CREDIT  rank 0 can take a chunk of input
 *     INPUT
 *     SIGNAL, STOP
 *     SUSPEND    SUSPEND       up, when the rank that has the terminal was stopped
 *     RESUME
 *     QUERY
 *                STATUS        what each rank is doing; one for each QUERY
 *     GET_STACKS               of these ranks
 *                STACK         one for each of those, unless it takes too long
 *                BACKGROUND    what the ranks left running; again whenever that changes
 *     FINISH                   signal that, except for the detached processes that can stay
 *                DONE          no other process is left on the host, and all its output is sent
 *
 * An agent may send WARNING or FAILURE at any time. When its connection closes, it kills all that
 * it started, and exits. Each message names the host that it is from or for, so one connection can
 * serve a whole subtree, and a daemon can forward messages unchanged.
 *
 * Besides those, a daemon and its parent exchange:
 *
 *                HELLO         which host has connected
 *     ROUTE                    the subtree that it routes for
 *                LISTEN_ADDR   where those can connect to it, unless it spawns them itself
 *     REDIRECT                 in place of a ROUTE: the address of a child, to connect to next
 *                REDIRECTED    that child has replied
 *                LOST          a host's connection has closed
 *                LAUNCH_FAILED a daemon could not be started, or could not follow a REDIRECT
 *                SIGNAL        the daemon got one that stops the job
 *     SHUTDOWN                 the job is over */
#ifndef LAUNCHER_PROTO_MESSAGE_H
#define LAUNCHER_PROTO_MESSAGE_H

#include "affinity/plan/request.h"
#include "launcher/os/process_limits.h"
#include "launcher/proto/rank_status.h"
#include "runtime/pmi/fence.h"
#include "runtime/pmi/name_service.h"
#include "runtime/pmi/pmix_service.h"
#include "wire/codec.h"

enum {
    PROTOCOL_VERSION = 3, /* raise it when a released message changes */
    ALL_HOSTS = -1,
    NO_HOST = -1,
    OUTPUT_WINDOW_BYTES = 256 << 10, /* the credit that an agent starts with */
    INPUT_CHUNK_BYTES = 64 << 10,
    FENCE_CHUNK_BYTES = 4 << 20, /* of a RELEASE */
};

#define EARLY_EXIT_WHILE_AWAITED "while other ranks were waiting for it"

enum message_type {
    MESSAGE_JOB,
    MESSAGE_RESOURCES,
    MESSAGE_RANKMAP,
    MESSAGE_PLAN,
    MESSAGE_START,
    MESSAGE_OUTPUT,
    MESSAGE_CREDIT,
    MESSAGE_EXIT,
    MESSAGE_ABORT,
    MESSAGE_EARLY_EXIT, /* a rank that exited with 0 was still needed */
    MESSAGE_SIGNAL,     /* for the ranks alone */
    MESSAGE_STOP,       /* for the ranks' process groups; no more ranks are started */
    MESSAGE_DONE,
    MESSAGE_WARNING,
    MESSAGE_FAILURE,
    MESSAGE_STDIN_CREDIT,
    MESSAGE_INPUT,
    MESSAGE_SUSPEND,
    MESSAGE_RESUME,
    MESSAGE_QUERY,
    MESSAGE_STATUS,
    MESSAGE_FENCE,
    MESSAGE_RELEASE,
    MESSAGE_FETCH,
    MESSAGE_FETCHED,
    MESSAGE_NAME,
    MESSAGE_NAME_REPLY,
    MESSAGE_RANK_LEFT,
    MESSAGE_HELLO,
    MESSAGE_ROUTE,
    MESSAGE_LOST,
    MESSAGE_LAUNCH_FAILED,
    MESSAGE_SHUTDOWN,
    MESSAGE_LOAD_ERROR,
    MESSAGE_LISTEN_ADDR,
    MESSAGE_REDIRECT,
    MESSAGE_REDIRECTED,
    MESSAGE_BACKGROUND,
    MESSAGE_FINISH,
    MESSAGE_LEFT_OUT,
    MESSAGE_HOST_LOST,
    MESSAGE_GET_STACKS,
    MESSAGE_STACK,
    MESSAGE_TYPE_COUNT,
};

enum report_form {
    REPORT_NONE,
    REPORT_TABLE,
    REPORT_JSON,
};

/* What decides the number of a host's ranks, if no option gives it. */
enum one_rank_per {
    ONE_RANK_PER_DEFAULT,
    ONE_RANK_PER_CPU,
    ONE_RANK_PER_GPU,
    ONE_RANK_PER_GPU_OR_CPU,
};

enum stream {
    STREAM_OUT,
    STREAM_ERR,
    STREAM_COUNT,
};

/* What the ranks' standard streams are connected to. */
struct job_stdio {
    bool is_terminal[STREAM_COUNT];
    int rows, columns;
    bool joined;       /* stderr goes with stdout, which keeps their order */
    bool relays_input; /* otherwise rank 0 inherits cclrun's stdin, unless it is remote */
    bool is_interactive;
    int interactive_rank; /* it inherits all three, and rank 0 gets no input */
};

/* One of the job's programs. They have consecutive ranks. */
struct job_app {
    const char *const *arguments;  /* the program first; may be empty in a dry run */
    const char *const *variables;  /* on top of the job's environment */
    const char *working_directory; /* NULL for the default */
    int rank_count;                /* 0 for the only one */
};

struct jobspec {
    const struct job_app *apps;
    int app_count;
    const char *const *environment; /* what the ranks inherit, on any host */
    const char *run_id;
    const char *pmix_namespace;
    bool dry_run;
    int report_form;
    const char *topology; /* NULL for the host's own */

    struct placement_request placement; /* without the host's rank counts and devices */

    const char *job_name;    /* or NULL */
    int ranks_per_host_rule; /* enum one_rank_per */
    const char *runtime;     /* as in struct runtime_request */
    bool needs_torch_backend, stands_in_for_torch_ccl;
    int restart_count;
    bool keeps_going;
    bool times_calls; /* of libccl, for --summary */
    struct job_stdio stdio;

    const char *cpu_list; /* or NULL */
    bool masks_gpus;
    bool reports_in_colour;
    const char *library_id; /* see wire/job_key.h */

    const char *front_directory; /* the remote ranks' default working directory; or NULL */
    int first_port, last_port;   /* of --port-range; 0 without it */

    const char *const *step_environment; /* that a step was started with; empty without one */
    const char *const *exports;          /* of -x, each NAME or NAME=VALUE */

    struct process_limits limits; /* the front's, unless the launch method passes them on */
    int most_threads;             /* of a rank, from the scheduler; 0 for any number */
    const char *front_gpu_list;   /* NAME=VALUE, that a scheduler's job has there; or NULL */
};

struct host_resources {
    const char *name;
    int default_rank_count;
    int free_port; /* 0 where none is needed */
    /* Those that reached the other hosts; NULL where they are not known. */
    const char *address, *interface;
};

struct job_rankmap {
    const struct job_host *hosts;
    int host_count;
    const char *master_address;
    int master_port;
    int local_host; /* as in struct job_request */
};

struct rank_output {
    int world_rank;
    int stream;
    const char *data;
    size_t bytes; /* 0 when the stream has paused or ended in the middle of a line */
};

struct rank_input {
    const char *data;
    size_t bytes; /* 0 at the end */
};

struct rank_usage {
    uint64_t wall_ns;
    uint64_t cpu_ns, peak_kib;    /* with the children that it has waited for */
    uint64_t call_ns, call_count; /* see `times_calls` in wire/status_shm.h */
};

struct rank_exit {
    int world_rank;
    int code;
    int signal; /* 0 unless one killed it */
    bool out_of_memory;
    bool has_missed;                /* libccl had failed there, for lack of `missed_rank` */
    int missed_rank;                /* or LOST_UNKNOWN_RANK */
    struct numlist_text late_ranks; /* for which a call had timed out; or empty */
    bool was_in_call;               /* of libccl */
    int world_count;                /* see wire/status_shm.h */
    struct rank_usage usage;
};

struct rank_stack {
    int world_rank;
    const char *lines;
};

/* Ascending. */
struct world_ranks {
    const int *values;
    int count;
};

struct rank_abort {
    int world_rank;
    int code;
    const char *reason;
};

struct host_failure {
    int status; /* for cclrun to exit with */
    const char *text;
};

struct host_status {
    const struct rank_status *entries;
    int count;
};

struct host_background {
    const char *work, *detached; /* names for the user; empty if there are none */
    bool kills_detached;         /* they cannot outlive the job */
};

struct fence {
    struct fence_members members;
    bool has_failed;
    bool has_more; /* another RELEASE follows with more of the data */
    const char *data;
    size_t bytes;
    uint64_t context_id; /* in the RELEASE of a new group */
};

struct fetch {
    int requester; /* a host; the front fills it in */
    int world_rank;
    bool is_found;
    const char *data;
    size_t bytes;
};

struct hello {
    const char *name;
    const char *job_signature; /* see struct launch */
};

/* What is the same for the whole tree of daemons. */
struct tree_settings {
    int fan_out;
    const char *ssh_command, *ssh_options; /* NULL for the default */
    const char *run_id;
    int grace_seconds; /* for the ranks, should the connection to the parent be lost */
    bool outlives_hosts;
};

/* For the subtree that begins with the message's host. */
struct route {
    const char *const *names;
    int host_count;
    const char *method; /* the launch method's name */
    struct tree_settings tree;
    bool is_from_front;
};

/* A daemon's listening address. */
struct redirect {
    int host;
    const char *name;
    const char *addresses;
    int port;
};

struct shutdown {
    int status;
    bool restarts;
    const char *cause; /* lines; may be empty */
};

struct message {
    enum message_type type;
    int host; /* an index into the rank map, or ALL_HOSTS */
    union {
        struct jobspec job;
        struct host_resources resources;
        struct job_rankmap rankmap;
        struct rank_output output;
        struct rank_input input;
        int credit_bytes;
        struct rank_exit exit;
        struct rank_abort abort;
        struct world_ranks ranks;
        struct rank_stack stack;
        int lost_host;
        int signal;
        const char *text; /* the report of a PLAN; the lines of WARNING, LOAD_ERROR, LOST and
                             LAUNCH_FAILED */
        struct host_failure failure;
        struct host_status status;
        struct host_background background;
        struct fence fence;
        struct fetch fetch;
        struct name_request name_request;
        struct name_reply name_reply;
        struct hello hello;
        struct route route;
        struct redirect redirect; /* also of a LISTEN_ADDR */
        struct shutdown shutdown;
    };
    struct codec_storage *storage; /* of a decoded message */
};

/* Appends the message's frame to `output`. */
int message_encode(const struct message *message, struct buffer *output, struct error *error);

/* Returns the length of the message that `data` begins with, or 0 if it is not all there yet. The
 * caller frees the message, which owns all that it points to, except that bytes stay in `data`. */
ssize_t message_decode(const char *data, size_t bytes, struct message *message,
                       struct error *error);

/* Moves a decoded message, so that freeing `from` does nothing. */
void message_keep(struct message *to, struct message *from);
void message_free(struct message *message);

const char *message_name(enum message_type type);

#endif
