#include "driver/ofi/select.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/settings.h"

/* The best first. psm3 also answers where it has only sockets, so it is not taken for fast. */
static const struct provider {
    const char *name;
    enum fabric_grade grade;
    const char *interface_variable; /* of those on sockets */
} PROVIDERS[] = {
    {"cxi", FABRIC_FAST},
    {"efa", FABRIC_FAST},
    {"psm2", FABRIC_FAST},
    {"opx", FABRIC_FAST},
    {"verbs;ofi_rxm", FABRIC_FAST},
    {"tcp", FABRIC_PLAIN, "FI_TCP_IFACE"},
    {"net", FABRIC_PLAIN, "FI_NET_IFACE"},
    {"tcp;ofi_rxm", FABRIC_PLAIN, "FI_TCP_IFACE"},
    {"net;ofi_rxm", FABRIC_PLAIN, "FI_NET_IFACE"},
    {"sockets", FABRIC_ON_REQUEST, "FI_SOCKETS_IFACE"},
    {"udp;ofi_rxd", FABRIC_ON_REQUEST, "FI_UDP_IFACE"},
    {"shm", FABRIC_LOCAL},
    {"sm2", FABRIC_LOCAL},
    {NULL, FABRIC_ON_REQUEST},
};

static const char *read_variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;

    return value && *value ? value : NULL;
}

int fabric_priority(const char *provider)
{
    int place = 0;

    while (PROVIDERS[place].name && strcmp(PROVIDERS[place].name, provider) != 0)
        place++;
    return place;
}

enum fabric_grade fabric_grade(const char *provider)
{
    return PROVIDERS[fabric_priority(provider)].grade;
}

bool fabric_uses_sockets(const char *provider)
{
    return PROVIDERS[fabric_priority(provider)].interface_variable;
}

static const char *current_name(const char *provider)
{
    return strcmp(provider, "net") == 0 ? "tcp" : provider;
}

bool fabric_is_same(const char *provider, const char *other)
{
    return strcmp(current_name(provider), current_name(other)) == 0;
}

bool fabric_is_eligible(const char *provider)
{
    const char *wanted = read_variable("FI_PROVIDER");
    enum fabric_grade grade = fabric_grade(provider);

    /* A list that begins with '^' names those to leave out. */
    return grade < FABRIC_ON_REQUEST || (grade == FABRIC_ON_REQUEST && wanted && wanted[0] != '^');
}

struct fabric_request fabric_request(const char *provider, const char *address, int turn)
{
    struct fabric_request request = {
        .provider = provider,
        .interface = read_variable(PROVIDERS[fabric_priority(provider)].interface_variable),
        .address = address,
        .nic = read_variable("CCLRUN_NIC"),
        .nic_list = read_variable(SETTINGS[SETTING_NICS].name),
        .turn = turn,
    };

    if (!request.interface && fabric_is_same(provider, "tcp"))
        request.interface = read_variable("FI_TCP_IFACE") ?: read_variable("FI_NET_IFACE");
    if (sched_getaffinity(0, sizeof request.cpus, &request.cpus) < 0)
        CPU_ZERO(&request.cpus);
    return request;
}

struct nic_name fabric_nic_of(const struct fabric_domain *domain)
{
    /* Of verbs, and of efa. A NIC's own name may have a dash too. */
    static const char *const SUFFIXES[] = {"-xrc", "-dgram", "-rdm", "-dgrm"};
    struct nic_name name;

    snprintf(name.text, sizeof name.text, "%s", domain->name);
    char *suffix = strrchr(name.text, '-');
    for (size_t i = 0; suffix && i < ARRAY_LENGTH(SUFFIXES); i++)
        if (strcmp(suffix, SUFFIXES[i]) == 0)
            *suffix = '\0';
    return name;
}

/* The first domain on that NIC, or NULL. A NIC has one for each address and transport, and counts
 * once, so that all ranks take the same kind. verbs lists XRC last, unless it is told to prefer it.
 */
static const struct fabric_domain *find_on(const struct fabric_list *list, const char *provider,
                                           const char *nic)
{
    for (const struct fabric_domain *at = list->domains; at < list->domains + list->count; at++)
        if (fabric_is_same(at->provider, provider) && strcmp(fabric_nic_of(at).text, nic) == 0)
            return at;
    return NULL;
}

static int check_nic_list(const struct fabric_list *list, const struct fabric_request *request,
                          struct error *error)
{
    const char *rest = request->nic_list;

    for (char name[NIC_LIST_NAME_BYTES]; nic_list_next(&rest, name);) {
        const struct fabric_domain *domain = find_on(list, request->provider, name);

        if (!domain || domain->link.is_inactive || fabric_uses_sockets(request->provider))
            return error_set(error,
                             "--nic or CCL_NICS names '%s', but provider %s has no active NIC of "
                             "that name\nccl-info --fabrics lists the providers and their NICs",
                             name, request->provider);
    }
    return 0;
}

static bool is_ipv6(const char *address)
{
    return strchr(address, ':');
}

/* Higher is better, and below 0 will not do. */
static int score_interface(const struct fabric_domain *domain, const struct fabric_request *request)
{
    const char *address = request->address ? request->address : "";
    bool is_loopback = strcmp(domain->name, "lo") == 0;
    bool wants_loopback = strncmp(address, "127.", 4) == 0;

    if (request->interface && strcmp(domain->name, request->interface) != 0)
        return -1;
    return 4 * (strcmp(domain->address, address) == 0) +
           2 * (is_ipv6(domain->address) == is_ipv6(address)) + (is_loopback == wants_loopback);
}

static bool has_best_link(const struct fabric_list *list, const struct fabric_domain *domain)
{
    for (const struct fabric_domain *at = list->domains; at < list->domains + list->count; at++)
        if (nic_link_compare(at->link, domain->link) > 0 &&
            fabric_is_same(at->provider, domain->provider))
            return false;
    return true;
}

static int score_nic(const struct fabric_list *list, const struct fabric_domain *domain,
                     const struct fabric_request *request)
{
    struct nic_name nic = fabric_nic_of(domain);
    cpu_set_t shared;

    if (domain->link.is_inactive || find_on(list, domain->provider, nic.text) != domain ||
        (request->nic_list && !nic_list_has(request->nic_list, nic.text)))
        return -1;
    if (request->nic && strcmp(request->nic, nic.text) == 0)
        return CPU_SETSIZE + 1;
    if (!request->nic_list && !has_best_link(list, domain))
        return -1;
    CPU_AND(&shared, &domain->near_cpus, &request->cpus);
    return CPU_COUNT(&shared);
}

static int score(const struct fabric_list *list, size_t index, const struct fabric_request *request)
{
    const struct fabric_domain *domain = &list->domains[index];

    if (!fabric_is_same(domain->provider, request->provider))
        return -1;
    return fabric_uses_sockets(domain->provider) ? score_interface(domain, request)
                                                 : score_nic(list, domain, request);
}

const struct fabric_domain *fabric_choose(const struct fabric_list *list,
                                          const struct fabric_request *request, struct error *error)
{
    int best = 0, ties = 0, turn;

    if (check_nic_list(list, request, error) < 0)
        return NULL;
    for (size_t i = 0; i < list->count; i++)
        best = MAX(best, score(list, i, request));
    for (size_t i = 0; i < list->count; i++)
        ties += score(list, i, request) == best;
    /* Interfaces may lead to different networks, so they are not used round-robin. */
    turn = ties == 0 || fabric_uses_sockets(request->provider) ? 0 : request->turn % ties;
    for (size_t i = 0; i < list->count; i++)
        if (score(list, i, request) == best && turn-- == 0)
            return &list->domains[i];
    if (request->interface)
        error_format(error, "provider %s has no interface %s, which its FI_*_IFACE names",
                     request->provider, request->interface);
    else
        error_format(error, "this host has no active NIC for provider %s", request->provider);
    return NULL;
}
