#include "simulated_job.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/array.h"
#include "launcher/front/job.h"
#include "launcher/proto/routing.h"

enum {
    LINE_BYTES = 80,
    VARIABLE_COUNT = 64, /* of LINE_BYTES each */
};

/* Host 0 is the front's own. */
struct simulated_host {
    struct routing routing;
    int parent;
    struct traffic parent_conn;
    int first_rank;
    size_t fence_bytes; /* received */
};

struct simulation {
    struct simulation_shape shape;
    struct simulated_host *hosts;
    char *blanks; /* enough for a host's part of the fence, and for a line */
    struct job *job;
    struct buffer sent;     /* by the front, whose connections share what goes to all */
    struct buffer received; /* frames on their way to the front */
    int64_t heap_before, front_heap, front_heap_peak;
    int line_count;
    struct error fault; /* empty without one */
};

static int64_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();

    return (int64_t)(heap.uordblks + heap.hblkhd);
}

/* What is allocated between a start and a note is the front's. */
static void start_measuring(struct simulation *sim)
{
    sim->heap_before = heap_in_use();
}

static void note_heap(struct simulation *sim)
{
    int64_t heap = heap_in_use();

    sim->front_heap += heap - sim->heap_before;
    sim->front_heap_peak = MAX(sim->front_heap_peak, sim->front_heap);
    sim->heap_before = heap;
}

static void count_hop(struct simulation *sim, int host, size_t bytes)
{
    sim->hosts[host].parent_conn.messages++;
    sim->hosts[host].parent_conn.bytes += (int64_t)bytes;
}

static void send_up(struct simulation *sim, struct message message)
{
    size_t before = sim->received.bytes;

    message_encode(&message, &sim->received, &sim->fault);
    for (int host = message.host; host > 0; host = sim->hosts[host].parent)
        count_hop(sim, host, sim->received.bytes - before);
}

static void finish(struct simulation *sim, int host)
{
    int first = sim->hosts[host].first_rank;

    for (int rank = first; rank < first + sim->shape.ranks_per_host; rank++) {
        struct rank_output line = {rank, STREAM_OUT, sim->blanks, LINE_BYTES};

        send_up(sim, (struct message){MESSAGE_OUTPUT, host, .output = line});
        send_up(sim, (struct message){MESSAGE_EXIT, host, .exit.world_rank = rank});
    }
    send_up(sim, (struct message){MESSAGE_DONE, host});
}

static void act_as_agent(struct simulation *sim, int host, const struct message *message)
{
    const struct simulation_shape *shape = &sim->shape;
    struct simulated_host *self = &sim->hosts[host];
    size_t part_bytes = (size_t)shape->ranks_per_host * (size_t)shape->fence_bytes_per_rank;
    struct rank_range all = {0, shape->host_count * shape->ranks_per_host - 1};
    struct fence part = {{FENCE_OF_PMIX, &all, 1}, .data = sim->blanks, part_bytes};
    char name[16];

    if (message->type == MESSAGE_JOB) {
        snprintf(name, sizeof name, "n%05d", host);
        send_up(sim, (struct message){MESSAGE_RESOURCES, host,
                                      .resources = {name, 1, 29500, "10.0.0.1", "eth0"}});
    } else if (message->type == MESSAGE_RANKMAP) {
        self->first_rank = job_hosts_ranks_before(message->rankmap.hosts, host);
        send_up(sim, (struct message){MESSAGE_PLAN, host, .text = ""});
    } else if (message->type == MESSAGE_START) {
        send_up(sim, (struct message){MESSAGE_FENCE, host, .fence = part});
    } else if (message->type == MESSAGE_RELEASE) {
        self->fence_bytes += message->fence.bytes;
        if (!message->fence.has_more && self->fence_bytes == part_bytes * (size_t)shape->host_count)
            finish(sim, host);
    }
}

/* Gives the first of the frames to the host's daemon, and returns its length. The front routes for
 * host 0. */
static ssize_t send_down(struct simulation *sim, int host, const struct buffer *frames)
{
    const struct routing *routing = &sim->hosts[host].routing;
    struct message message;
    ssize_t length = message_decode(frames->data, frames->bytes, &message, &sim->fault);

    if (length <= 0)
        return -1;

    bool is_for_all = message.host == ALL_HOSTS;
    int route = routing_route(routing, message.host);
    if (is_for_all || route == ROUTING_OWN)
        act_as_agent(sim, host, &message);
    message_free(&message);
    if (host > 0)
        count_hop(sim, host, (size_t)length);
    for (int child = 0; child < routing->child_count; child++)
        if (is_for_all || child == route)
            send_down(sim, routing->children[child].first, frames);
    return length;
}

static void on_send(void *context, const struct message *message)
{
    struct simulation *sim = context;

    message_encode(message, &sim->sent, &sim->fault);
    note_heap(sim);
}

static void on_output(void *context, const struct rank_output *output)
{
    ((struct simulation *)context)->line_count += output->bytes == LINE_BYTES;
}

static void on_effect(void *context, enum job_effect effect)
{
    (void)context, (void)effect;
}

static int on_begin(void *context, int rank_count, struct error *error)
{
    (void)context, (void)rank_count, (void)error;
    return 0;
}

static void send_all(struct simulation *sim)
{
    for (ssize_t length; (length = send_down(sim, 0, &sim->sent)) > 0;)
        buffer_consume(&sim->sent, (size_t)length);
}

/* Credit goes back after each message, which is the most that a real front can send. */
static void receive_all(struct simulation *sim)
{
    struct buffer *received = &sim->received;
    struct message message;
    ssize_t length;

    start_measuring(sim);
    while ((length = message_decode(received->data, received->bytes, &message, &sim->fault)) > 0) {
        job_receive(sim->job, &message);
        job_output_written(sim->job);
        message_free(&message);
        buffer_consume(received, (size_t)length);
    }
    note_heap(sim);
}

static int build_tree(struct simulation *sim, struct subtree subtree, struct error *error)
{
    struct routing *routing = &sim->hosts[subtree.first].routing;

    if (routing_make(routing, subtree, subtree.first, ROUTING_FAN_OUT, error) < 0)
        return -1;
    for (int i = 0; i < routing->child_count; i++) {
        sim->hosts[routing->children[i].first].parent = subtree.first;
        if (build_tree(sim, routing->children[i], error) < 0)
            return -1;
    }
    return 0;
}

static int run_job(struct simulation *sim, struct error *error)
{
    const struct simulation_shape *shape = &sim->shape;
    const char *variables[VARIABLE_COUNT + 1] = {0};
    struct job_app app = {(const char *[]){"./app", NULL}};
    struct jobspec spec = {&app, 1, variables, "run", "job"};
    struct job_request request = {
        &spec, shape->host_count, {.ranks_per_host = shape->ranks_per_host}};
    struct job_actions actions = {on_send, on_output, .perform = on_effect, on_begin,
                                  .context = sim};
    char variable[LINE_BYTES + 1];

    snprintf(variable, sizeof variable, "NAME=%*s", LINE_BYTES - 5, "");
    for (int i = 0; i < VARIABLE_COUNT; i++)
        variables[i] = variable;
    start_measuring(sim);
    sim->job = job_create(&request, &actions);
    if (!sim->job)
        return error_no_memory(error);
    for (send_all(sim); sim->received.bytes > 0 && !sim->fault.text[0]; send_all(sim))
        receive_all(sim);

    const struct job_outcome *outcome = job_outcome(sim->job);
    if (!outcome || outcome->status != 0 || sim->fault.text[0])
        return error_set(error, "the job has %s: %s", outcome ? "failed" : "stalled",
                         outcome ? outcome->cause.text : sim->fault.text);
    if (sim->line_count != shape->host_count * shape->ranks_per_host)
        return error_set(error, "only %d lines have arrived", sim->line_count);
    return 0;
}

static void add(struct traffic *sum, const struct traffic *more)
{
    sum->messages += more->messages;
    sum->bytes += more->bytes;
}

static struct simulation_counts add_up(const struct simulation *sim)
{
    struct simulation_counts counts = {.front_heap_bytes = sim->front_heap_peak};

    for (int host = 1; host < sim->shape.host_count; host++) {
        const struct simulated_host *self = &sim->hosts[host];

        add(&counts.in_all, &self->parent_conn);
        if (self->parent == 0)
            add(&counts.at_front, &self->parent_conn);
        if (self->parent_conn.bytes > counts.busiest_conn.bytes)
            counts.busiest_conn = self->parent_conn;
    }
    return counts;
}

int simulation_run(const struct simulation_shape *shape, struct simulation_counts *counts,
                   struct error *error)
{
    struct simulation sim = {
        .shape = *shape,
        .hosts = calloc((size_t)shape->host_count, sizeof *sim.hosts),
        .blanks = calloc((size_t)shape->ranks_per_host,
                         (size_t)MAX(shape->fence_bytes_per_rank, LINE_BYTES)),
    };
    int result = sim.hosts && sim.blanks ? 0 : error_no_memory(error);

    if (result == 0)
        result = build_tree(&sim, (struct subtree){0, shape->host_count}, error);
    if (result == 0)
        result = run_job(&sim, error);
    if (result == 0)
        *counts = add_up(&sim);
    job_destroy(sim.job);
    for (int host = 0; sim.hosts && host < shape->host_count; host++)
        routing_free(&sim.hosts[host].routing);
    buffer_free(&sim.sent);
    buffer_free(&sim.received);
    free(sim.hosts);
    free(sim.blanks);
    return result;
}
