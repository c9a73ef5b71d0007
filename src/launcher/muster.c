#include "launcher/muster.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "launcher/absence.h"
#include "launcher/exit_status.h"
#include "launcher/signals.h"

/* How long keepers get to clean up and leave. They finish it without us. */
static const int64_t PARTING_NS = 5 * NS_PER_SECOND;

/* One who has passed the door. */
struct caller {
    struct link link;
    struct muster *muster;
    bool has_spoken;
    struct caller *next;
};

struct muster {
    struct loop *loop;
    const struct launch *launch;
    const struct tree *tree;
    struct muster_handler handler;
    char program[PATH_MAX];
    struct rlimit users_open_files;

    struct door *door;
    struct watch door_watch;
    struct timer deadline;
    struct signals children;
    struct starter *starters; /* an ssh for each child, one srun, or none */
    int starter_count;

    struct caller *callers;
    struct caller **members; /* by child; NULL until it has come */
    int awaited_count;
    bool has_failed;
    const struct farewell *farewell; /* once we are closing */
    bool is_overdue;
};

static void fail(struct muster *muster, const struct error *error)
{
    if (!muster->has_failed && !muster->farewell)
        muster->handler.failed(muster->handler.context, error->text);
    muster->has_failed = true;
}

/* `child` is -1 for the first that is missing. */
static struct absence absence_of(const struct muster *muster, int child)
{
    int count = child < 0 ? muster->awaited_count : 1;

    while (child < 0 || muster->members[child])
        child++;

    bool is_ssh = muster->launch->method == LAUNCH_BY_SSH;
    return (struct absence){
        muster->launch,     muster->tree->children[child].first,
        is_ssh ? 1 : count, muster->starter_count ? &muster->starters[is_ssh ? child : 0] : NULL,
        muster->door,       muster->program};
}

static bool has_delivered(const struct muster *muster, const struct starter *starter)
{
    return starter->is_srun ? muster->awaited_count == 0
                            : muster->members[starter - muster->starters] != NULL;
}

static void on_starter(void *context, struct starter *starter)
{
    struct muster *muster = context;
    struct error *words = &starter->words;
    int child = (int)(starter - muster->starters);
    struct error error;

    if (!has_delivered(muster, starter)) {
        struct absence absence = absence_of(muster, starter->is_srun ? -1 : child);

        if (starter->pid > 0 && !starter->has_lost_task)
            return;
        absence_explain_failure(&absence, &error);
        fail(muster, &error);
    } else if (starter->has_greeted && words->text[0]) {
        if (!starter->is_srun)
            error_format_prefix(
                words, "on %s",
                launch_name_of(muster->launch, muster->tree->children[child].first));
        if (!muster->farewell)
            muster->handler.warn(muster->handler.context, words->text);
        else if (muster->farewell->status == 0)
            error_print(words, "cclrun", stderr);
        words->text[0] = '\0';
    }
}

static void on_children(void *context, int signal)
{
    struct muster *muster = context;

    (void)signal;
    for (int i = 0; i < muster->starter_count; i++)
        if (starter_reap(&muster->starters[i]))
            on_starter(muster, &muster->starters[i]);
}

static void on_deadline(void *context)
{
    struct muster *muster = context;
    struct error error;

    muster->is_overdue = true;
    if (muster->farewell)
        return;

    struct absence absence = absence_of(muster, -1);
    absence_explain_delay(&absence, &error);
    fail(muster, &error);
}

/* Returns the child that the caller is. */
static int identify(const struct muster *muster, const struct message *message, struct error *error)
{
    const struct launch *launch = muster->launch;
    const struct hello *hello = &message->hello;
    int host = message->host;

    if (message->type != MESSAGE_HELLO)
        return error_set(error, "an agent began with a %s message", message_name(message->type));
    if (launch->terms && strcmp(hello->terms, launch->terms) != 0) {
        absence_explain_terms(host, hello->terms, launch->terms, error);
        return -1;
    }
    for (int i = 0; host == NO_HOST && launch->names[i]; i++)
        if (strcasecmp(launch->names[i], hello->name) == 0)
            host = launch->span.first + i;

    int child = tree_route(muster->tree, host);
    if (child < 0)
        return error_set(error, "an agent came from %.256s, which is not in the job", hello->name);
    if (muster->members[child] && launch->terms)
        return error_set(error, "%.256s has --node-rank %d, which another node has too",
                         hello->name, host);
    if (muster->members[child])
        return error_set(error, "two agents came for %s", launch_name_of(launch, host));
    return child;
}

static void send_route(const struct muster *muster, struct link *link, int child)
{
    const struct launch *launch = muster->launch;
    struct tree_span span = muster->tree->children[child];
    struct route route = {launch->names + (span.first - launch->span.first), span.count,
                          launch->fan_out, launch->ssh_command, launch->run_id};

    link_send(link, &(struct message){.type = MESSAGE_ROUTE, .host = span.first, .route = route});
}

/* One who comes in error fails a job that is still gathering, but not one that is complete. */
static void on_hello(void *context, struct message *message)
{
    struct caller *caller = context;
    struct muster *muster = caller->muster;
    struct error error;

    if (caller->has_spoken)
        return;
    caller->has_spoken = true;

    int child = identify(muster, message, &error);
    if (child < 0) {
        link_send(&caller->link,
                  &(struct message){.type = MESSAGE_FAREWELL,
                                    .farewell = {EXIT_OWN_ERROR, false, error.text}});
        link_flush(&caller->link);
        if (muster->awaited_count > 0)
            fail(muster, &error);
        return;
    }
    muster->members[child] = caller;
    if (--muster->awaited_count == 0)
        loop_stop_timer(muster->loop, &muster->deadline);
    send_route(muster, &caller->link, child);
    muster->handler.joined(muster->handler.context, child, &caller->link);
}

static void ignore_closing(void *context, const struct error *fault)
{
    (void)context, (void)fault;
}

static void on_door(void *context)
{
    struct muster *muster = context;
    struct error error;
    int socket = door_admit(muster->door, &error);
    struct caller *caller = socket >= 0 ? calloc(1, sizeof *caller) : NULL;

    if (caller) {
        caller->muster = muster;
        caller->next = muster->callers;
        muster->callers = caller;
        link_open(&caller->link, muster->loop, socket,
                  (struct link_handler){on_hello, ignore_closing, caller});
        link_keep_vigil(&caller->link, muster->launch->tcp.host_timeout);
    } else if (socket >= 0) {
        close(socket);
    } else if (socket == -1) {
        loop_watch(muster->loop, &muster->door_watch, 0);
        if (muster->awaited_count > 0)
            fail(muster, &error);
    }
}

static int open_door(struct muster *muster, struct error *error)
{
    const struct launch *launch = muster->launch;
    struct handshake_key key =
        launch_key(launch->secret, launch->is_front ? NO_HOST : launch->own_host);
    struct tcp_settings settings = launch->tcp;

    if (launch->master_port)
        settings.first_port = settings.last_port = launch->master_port;
    muster->door = door_open(&settings, &key, error);
    if (!muster->door)
        return -1;
    muster->door_watch =
        (struct watch){.fd = door_fd(muster->door), .ready = on_door, .context = muster};
    loop_watch(muster->loop, &muster->door_watch, EPOLLIN);
    return 0;
}

static int run_starter(struct muster *muster, int index, struct error *error)
{
    const struct launch *launch = muster->launch;
    const char *const *environment = (const char *const *)environ;
    struct starter *starter = &muster->starters[index];
    bool is_srun = launch->method == LAUNCH_BY_SLURM;
    struct address_list_text addresses = address_list_format(door_addresses(muster->door));
    struct ticket ticket = {
        .secret = launch->secret,
        .parent_host = launch->is_front ? NO_HOST : launch->own_host,
        .addresses = addresses.text,
        .port = door_port(muster->door),
        .host = is_srun ? NO_HOST : muster->tree->children[index].first,
        .tcp = launch->tcp,
        .connect_timeout = launch->connect_timeout,
    };
    struct remote_command command = {0};
    int result = is_srun
                     ? remote_command_srun(&command, launch, muster->program, environment, error)
                     : remote_command_ssh(&command, launch, ticket.host, muster->program,
                                          environment, error);

    *starter = (struct starter){.is_srun = is_srun, .spoke = on_starter, .context = muster};
    if (result == 0)
        result = starter_run(starter, muster->loop, &command, &ticket, error);
    remote_command_free(&command);
    return result;
}

static int begin(struct muster *muster, struct error *error)
{
    const struct launch *launch = muster->launch;
    int count =
        launch->method == LAUNCH_BY_SSH ? muster->awaited_count : launch->method == LAUNCH_BY_SLURM;
    rlim_t most_files = muster->users_open_files.rlim_max;

    muster->members = calloc((size_t)muster->awaited_count, sizeof(struct caller *));
    muster->starters = calloc((size_t)count + 1, sizeof *muster->starters);
    if (!muster->members || !muster->starters)
        return error_no_memory(error);
    if (readlink("/proc/self/exe", muster->program, sizeof muster->program - 1) < 0)
        return error_errno(error, "cannot find cclrun itself: /proc/self/exe");
    if (open_door(muster, error) < 0 ||
        signals_open(&muster->children, muster->loop, SIGNALS_OF_CHILDREN, on_children, muster,
                     error) < 0)
        return -1;
    while (muster->starter_count < count)
        if (run_starter(muster, muster->starter_count++, error) < 0)
            return -1;
    /* Only now, because srun passes its limits on to the ranks. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most_files, most_files});
    if (launch->connect_timeout > 0)
        loop_start_timer(muster->loop, &muster->deadline,
                         clock_seconds_to_ns(launch->connect_timeout));
    return 0;
}

static void destroy(struct muster *muster)
{
    for (struct caller *caller; (caller = muster->callers); free(caller)) {
        muster->callers = caller->next;
        link_close(&caller->link);
    }
    for (int i = 0; i < muster->starter_count; i++)
        starter_close(&muster->starters[i]);
    loop_stop_timer(muster->loop, &muster->deadline);
    loop_watch(muster->loop, &muster->door_watch, 0);
    door_close(muster->door);
    signals_close(&muster->children);
    setrlimit(RLIMIT_NOFILE, &muster->users_open_files);
    free(muster->starters);
    free(muster->members);
    free(muster);
}

struct muster *muster_open(struct loop *loop, const struct launch *launch, const struct tree *tree,
                           struct muster_handler handler, struct error *error)
{
    struct muster *muster = malloc(sizeof *muster);

    if (!muster) {
        error_format(error, "out of memory");
        return NULL;
    }
    *muster = (struct muster){
        .loop = loop,
        .launch = launch,
        .tree = tree,
        .handler = handler,
        .deadline = {.due = on_deadline, .context = muster},
        .awaited_count = tree->child_count,
    };
    getrlimit(RLIMIT_NOFILE, &muster->users_open_files);
    if (begin(muster, error) == 0)
        return muster;
    destroy(muster);
    return NULL;
}

static bool is_out_of_reach(const struct caller *member)
{
    return !member || member->link.is_silent;
}

/* A starter ends by itself when its keepers have, unless one of them is out of our reach. */
static bool is_anyone_left(struct muster *muster)
{
    bool is_left = false;
    bool misses_some = false;

    for (struct caller *caller = muster->callers; caller; caller = caller->next) {
        link_flush(&caller->link);
        is_left |= link_is_open(&caller->link);
    }
    if (is_left)
        return true;
    for (int child = 0; child < muster->tree->child_count; child++)
        misses_some |= is_out_of_reach(muster->members[child]);
    for (int i = 0; i < muster->starter_count; i++) {
        const struct starter *starter = &muster->starters[i];

        if (starter->is_srun ? misses_some : is_out_of_reach(muster->members[i]))
            starter_stop(starter);
        is_left |= starter->pid > 0;
    }
    return is_left;
}

void muster_close(struct muster *muster, const struct farewell *farewell)
{
    struct error ignored;

    if (!muster)
        return;
    muster->farewell = farewell;
    muster->is_overdue = false;
    loop_watch(muster->loop, &muster->door_watch, 0);
    door_close(muster->door);
    muster->door = NULL;
    for (struct caller *caller = muster->callers; caller; caller = caller->next) {
        caller->has_spoken = true;
        caller->link.handler = (struct link_handler){on_hello, ignore_closing, caller};
        link_send(&caller->link,
                  &(struct message){.type = MESSAGE_FAREWELL, .farewell = *farewell});
    }
    loop_start_timer(muster->loop, &muster->deadline, PARTING_NS);
    while (is_anyone_left(muster) && !muster->is_overdue && loop_turn(muster->loop, &ignored) == 0)
        continue;
    destroy(muster);
}
