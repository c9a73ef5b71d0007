#include "bootstrap/rdv_root.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "bootstrap/host_id.h"
#include "bootstrap/rdv_round.h"
#include "coll/core/peer_state.h"
#include "wire/service_thread.h"

enum {
    MAX_FIXED_ROOTS = 64
};

/* How long a failure is kept for the hosts that have not come yet. */
static const int64_t KEEP_FAILURE_NS = 60 * NS_PER_SECOND;

struct proxy_conn {
    struct service_conn conn;
    struct rendezvous *rendezvous; /* NULL before its hello */
    int host, first_rank;
    struct host_name name;
    bool is_remote;
    LIST_ENTRY(proxy_conn) link;
};

struct rendezvous {
    uint64_t name[2];
    bool is_open; /* a hello with its name joins it */
    struct rdv_round round;
    struct buffer host_keys;
    /* What a round collects is sent while the next one collects. */
    struct buffer tables[2];
    struct address_text address; /* ours, as another host reached it */
    struct buffer failure;
    int64_t failed_ns;
    LIST_HEAD(, proxy_conn) proxies;
    LIST_ENTRY(rendezvous) link;
};

static LIST_HEAD(, rendezvous) rendezvous_list;

static int host_count(const struct rendezvous *rendezvous)
{
    return (int)(rendezvous->host_keys.bytes / sizeof(uint64_t));
}

static bool is_over(const struct rendezvous *rendezvous)
{
    return rendezvous->failed_ns || rendezvous->round.index == RENDEZVOUS_ROUNDS;
}

static void free_rendezvous(struct rendezvous *rendezvous)
{
    LIST_REMOVE(rendezvous, link);
    rdv_round_free(&rendezvous->round);
    buffer_free(&rendezvous->host_keys);
    buffer_free(&rendezvous->tables[0]);
    buffer_free(&rendezvous->tables[1]);
    buffer_free(&rendezvous->failure);
    free(rendezvous);
}

static void free_unused(void)
{
    for (struct rendezvous *each = LIST_FIRST(&rendezvous_list), *next; each; each = next) {
        bool is_kept =
            each->is_open && each->failed_ns && clock_now_ns() - each->failed_ns < KEEP_FAILURE_NS;

        next = LIST_NEXT(each, link);
        if (LIST_EMPTY(&each->proxies) && !is_kept)
            free_rendezvous(each);
    }
}

static void send_failure(struct proxy_conn *proxy)
{
    const struct buffer *failure = &proxy->rendezvous->failure;

    buffer_append(&proxy->conn.channel.output, failure->data, failure->bytes);
    channel_flush(&proxy->conn.channel);
}

/* This host is last, since this process may exit as soon as its ranks know. */
static void fail_with(struct rendezvous *rendezvous, const struct rdv_message *failure)
{
    struct error ignored;

    if (is_over(rendezvous))
        return;
    rendezvous->failed_ns = clock_now_ns();
    rdv_message_write(failure, &rendezvous->failure, &ignored);
    for (int is_remote = 1; is_remote >= 0; is_remote--)
        for (struct proxy_conn *each = LIST_FIRST(&rendezvous->proxies); each;
             each = LIST_NEXT(each, link))
            if (each->is_remote == is_remote)
                send_failure(each);
}

static void fail(struct rendezvous *rendezvous, onecclResult_t result, const struct error *cause)
{
    struct rdv_message failure = rdv_failure(-1, result, cause);

    fail_with(rendezvous, &failure);
}

static void add_to_table(struct rendezvous *rendezvous, const struct rdv_message *message)
{
    struct error error;

    if (rdv_message_write(message, &rendezvous->tables[rendezvous->round.index % 2], &error) < 0) {
        error_format_prefix(&error, "bootstrap");
        fail(rendezvous, onecclSystemError, &error);
    }
}

static void end_round(struct rendezvous *rendezvous)
{
    const struct buffer *table = &rendezvous->tables[rendezvous->round.index % 2];

    add_to_table(rendezvous, &(struct rdv_message){RDV_END, .data = rendezvous->address.text,
                                                   .bytes = strlen(rendezvous->address.text)});
    if (rendezvous->failed_ns)
        return;
    rendezvous->is_open = false;
    rdv_round_advance(&rendezvous->round);
    /* Every host has had the whole of the table before, or it could not have answered. */
    rendezvous->tables[rendezvous->round.index % 2].bytes = 0;
    for (struct proxy_conn *each = LIST_FIRST(&rendezvous->proxies); each;
         each = LIST_NEXT(each, link)) {
        channel_share(&each->conn.channel, table, 0);
        channel_flush(&each->conn.channel);
    }
}

static void handle_entry(struct proxy_conn *proxy, struct rdv_message *entry)
{
    struct rendezvous *rendezvous = proxy->rendezvous;
    struct error error;
    onecclResult_t result = rdv_round_enter(&rendezvous->round, entry, &error);

    if (result != onecclSuccess) {
        fail(rendezvous, result, &error);
        return;
    }
    entry->host = proxy->host;
    add_to_table(rendezvous, entry);
    if (rdv_round_is_full(&rendezvous->round))
        end_round(rendezvous);
}

static void handle_timeout_query(struct proxy_conn *proxy, const struct rdv_message *timeout_query)
{
    struct error text, ignored;
    struct rdv_message answer = rdv_round_answer(&proxy->rendezvous->round, timeout_query, &text);

    if (answer.type == RDV_FAILURE)
        fail_with(proxy->rendezvous, &answer);
    else
        rdv_message_write(&answer, &proxy->conn.channel.output, &ignored);
}

/* A second hello from one host means that the id is being reused. */
static struct rendezvous *find_rendezvous(const struct rdv_message *hello)
{
    struct rendezvous *rendezvous = LIST_FIRST(&rendezvous_list);

    while (rendezvous && !(rendezvous->is_open && memcmp(rendezvous->name, hello->rendezvous,
                                                         sizeof rendezvous->name) == 0))
        rendezvous = LIST_NEXT(rendezvous, link);
    for (int host = 0; rendezvous && rendezvous->is_open && host < host_count(rendezvous); host++)
        rendezvous->is_open = memcmp(rendezvous->host_keys.data + host * sizeof hello->host_key,
                                     &hello->host_key, sizeof hello->host_key) != 0;
    if (rendezvous && rendezvous->is_open)
        return rendezvous;
    if (rendezvous && host_count(rendezvous) > 1)
        fail(
            rendezvous, onecclError,
            &(struct error){"bootstrap: the ranks of a host have restarted init with the same id"});
    if (!(rendezvous = calloc(1, sizeof *rendezvous)))
        return NULL;
    memcpy(rendezvous->name, hello->rendezvous, sizeof rendezvous->name);
    rendezvous->is_open = true;
    LIST_INSERT_HEAD(&rendezvous_list, rendezvous, link);
    return rendezvous;
}

static int handle_hello(struct proxy_conn *proxy, const struct rdv_message *hello)
{
    struct address_text address = host_address_toward(proxy->conn.channel.watch.fd);

    free_unused();

    struct rendezvous *rendezvous = find_rendezvous(hello);
    if (!rendezvous ||
        buffer_append(&rendezvous->host_keys, &hello->host_key, sizeof(uint64_t)) < 0)
        return -1;
    proxy->rendezvous = rendezvous;
    proxy->host = host_count(rendezvous) - 1;
    proxy->first_rank = hello->rank;
    proxy->is_remote = hello->host_key != host_key(0);
    rdv_message_text(hello, proxy->name.text, sizeof proxy->name.text);
    LIST_INSERT_HEAD(&rendezvous->proxies, proxy, link);
    if (proxy->is_remote && !*rendezvous->address.text)
        rendezvous->address = address;
    if (rendezvous->failed_ns)
        send_failure(proxy);
    else if (host_count(rendezvous) > LIMIT_HOSTS)
        fail(rendezvous, onecclInvalidUsage,
             &(struct error){"bootstrap: the ranks are on more than the limit of 65536 hosts"});
    else
        add_to_table(rendezvous, hello);
    return 0;
}

static int handle_message(struct proxy_conn *proxy, struct rdv_message *message)
{
    if (!proxy->rendezvous)
        return message->type == RDV_HELLO ? handle_hello(proxy, message) : -1;
    if (is_over(proxy->rendezvous))
        return 0;
    if (message->type == RDV_ENTRY)
        handle_entry(proxy, message);
    else if (message->type == RDV_TIMEOUT_QUERY)
        handle_timeout_query(proxy, message);
    else if (message->type == RDV_FAILURE)
        fail_with(proxy->rendezvous, message);
    else
        return -1;
    return 0;
}

static int on_read(struct service_conn *conn)
{
    struct buffer *input = &conn->channel.input;
    struct error ignored;
    struct rdv_message message;
    ssize_t length;

    while ((length = rdv_message_parse(input->data, input->bytes, &message, &ignored)) > 0) {
        buffer_consume(input, (size_t)length);
        if (handle_message((struct proxy_conn *)conn, &message) < 0)
            return -1;
    }
    return length < 0 ? -1 : 0;
}

/* If it was the only host, it had all the ranks, or nobody waits for it. */
static void on_close(struct service_conn *conn, int cause)
{
    struct proxy_conn *proxy = (struct proxy_conn *)conn;
    struct error who, error;

    if (!proxy->rendezvous)
        return;
    LIST_REMOVE(proxy, link);
    error_format(&who, "bootstrap: rank %d on %s", proxy->first_rank, proxy->name.text);
    if (cause == ETIMEDOUT)
        error_format(&error, "bootstrap: %s has become unreachable during init", proxy->name.text);
    else
        peer_state_explain_as(who.text, false, "init", &error);
    if (host_count(proxy->rendezvous) > 1)
        fail(proxy->rendezvous, onecclError, &error);
    free_unused();
}

static void on_accept_error(void *service, const struct error *cause)
{
    struct error error = *cause;

    (void)service;
    error_format_prefix(&error, "bootstrap: the rendezvous root needs a descriptor for each host");
    error_format_line(&error, "raise its limit with `ulimit -n`");
    for (struct rendezvous *each = LIST_FIRST(&rendezvous_list); each; each = LIST_NEXT(each, link))
        if (each->is_open && host_count(each) > 1)
            fail(each, onecclSystemError, &error);
}

static void after_fork(void)
{
    for (struct rendezvous *each = LIST_FIRST(&rendezvous_list), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free_rendezvous(each);
    }
}

static const struct service_ops OPS = {sizeof(struct proxy_conn), on_read, on_close,
                                       on_accept_error, after_fork};

static int open_anywhere(struct service *service, struct root_address *root_address,
                         struct error *error)
{
    struct tcp_settings settings;

    if (tcp_settings_read(&settings, error) < 0)
        return -1;
    if (getentropy(&root_address->key, sizeof root_address->key) < 0)
        return error_errno(error, "cannot get random bytes");
    if (service_open(service, &settings, &root_address->key, error) < 0)
        return -1;
    root_address->host_key = host_key(0);
    root_address->port = listener_port(service->listener);
    root_address->addresses = *listener_addresses(service->listener);
    root_address->takes_loopback = !settings.interface;
    return 0;
}

void rdv_root_listen(struct id *id, bool is_needed)
{
    static struct service service = {&OPS};
    static struct root_address root_address;
    struct error error;

    id->reach = REACH_ANY_HOST;
    service_lock();
    if (service.listener || open_anywhere(&service, &root_address, &error) == 0) {
        id->root_address = root_address;
    } else {
        id->root_address = (struct root_address){.host_key = host_key(0)};
        snprintf(id->root_address.fault, sizeof id->root_address.fault, "%.*s",
                 (int)sizeof id->root_address.fault - 1, error.text);
    }
    service_unlock();
    id->root_address.is_needed = is_needed;
}

/* The clients know this host by a name, which may resolve to any of its addresses. */
int rdv_root_open_at(const struct id *id, struct error *error)
{
    static struct service services[MAX_FIXED_ROOTS];
    struct service *service = services;
    struct tcp_settings settings;
    int status = 0;

    if (tcp_settings_read(&settings, error) < 0)
        return -1;
    settings.interface = NULL;
    settings.first_port = settings.last_port = id->root_address.port;
    service_lock();
    while (service < services + MAX_FIXED_ROOTS && service->listener &&
           listener_port(service->listener) != id->root_address.port)
        service++;
    if (service == services + MAX_FIXED_ROOTS) {
        errno = EMFILE;
        status = error_set(error, "a process can listen at only %d fixed ports", MAX_FIXED_ROOTS);
    } else if (!service->listener) {
        service->ops = &OPS;
        status = service_open(service, &settings, &id->root_address.key, error);
    }
    service_unlock();
    return status;
}
