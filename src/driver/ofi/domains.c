#include "driver/ofi/domains.h"

#include <ctype.h>
#include <netdb.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "driver/ofi/select.h"
#include "driver/ofi/variables.h"

static struct fabric_list list;
static struct error failure;

/* The capabilities that libccl needs, and every mode that it supports. */
static struct fi_info *make_hints(const struct fabric *fabric)
{
    struct fi_info *hints = fabric->dupinfo(NULL);

    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
    /* verbs reads all of /proc/kallsyms before it finds that there is no device. */
    if (access("/dev/infiniband", F_OK) < 0)
        hints->fabric_attr->prov_name = strdup("^verbs");
    return hints;
}

static bool has_efa(const struct fi_info *info)
{
    while (info && strcmp(info->fabric_attr->prov_name, "efa") != 0)
        info = info->next;
    return info;
}

/* efa is asked again, with hints that would not suit the others. */
static struct fi_info *query_efa(const struct fabric *fabric, struct fi_info *hints)
{
    /* Below 1.18 it does not use RDMA on older cards. Above, structures grow. */
    uint32_t version = MIN(FI_VERSION(fabric->major, fabric->minor), (uint32_t)FI_VERSION(1, 18));
    struct fi_info *infos = NULL;

    /* Without FI_LOCAL_COMM it opens no shm endpoint, which would also cost it its wait object. */
    hints->caps |= FI_REMOTE_COMM;
    /* It does not require this, but if offered it turns its registration cache off, which
     * FI_MR_CACHE_MAX_COUNT does not. The cache is safe only with some monitors. */
    if (getenv("FI_MR_CACHE_MONITOR"))
        hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
    free(hints->fabric_attr->prov_name);
    hints->fabric_attr->prov_name = strdup("efa");
    fabric->getinfo(version, NULL, NULL, 0, hints, &infos);
    return infos;
}

/* A domain's first entry is the one that counts, so efa's second answer goes before the rest. */
static struct fi_info *query(const struct fabric *fabric, struct fi_info *hints)
{
    struct fi_info *infos = NULL, *first = NULL, **end = &first;

    /* Some providers start their own libraries only now. */
    fabric_set_variables(fabric->is_own_copy);
    fabric->getinfo(fabric->interface, NULL, NULL, 0, hints, &infos);
    if (has_efa(infos))
        first = query_efa(fabric, hints);
    fabric_unset_variables();
    while (*end)
        end = &(*end)->next;
    *end = infos;
    return first;
}

/* Empty if the file cannot be read. */
static const char *read_line(const char *directory, const char *name, char *line, int size)
{
    char path[PATH_MAX];
    FILE *file;

    snprintf(path, sizeof path, "%s/%s", directory, name);
    file = fopen(path, "re");
    if (!file || !fgets(line, size, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    return line;
}

/* The kernel's format: hexadecimal, in comma-separated groups. */
static void parse_mask(const char *text, cpu_set_t *cpus)
{
    int os_cpu = 0;

    for (size_t i = strlen(text); i-- > 0 && os_cpu < CPU_SETSIZE;) {
        if (!isxdigit((unsigned char)text[i]))
            continue;
        long digit = strtol((char[]){text[i], '\0'}, NULL, 16);

        for (int bit = 0; bit < 4; bit++, os_cpu++)
            if (digit >> bit & 1)
                CPU_SET(os_cpu, cpus);
    }
}

static void find_device(const struct fabric_domain *domain, char *directory, size_t size)
{
    const struct fid_nic *nic = domain->info->nic;

    if (nic && nic->bus_attr && nic->bus_attr->bus_type == FI_BUS_PCI) {
        const struct fi_pci_attr *pci = &nic->bus_attr->attr.pci;

        snprintf(directory, size, "/sys/bus/pci/devices/%04x:%02x:%02x.%x", pci->domain_id,
                 pci->bus_id, pci->device_id, pci->function_id);
    } else {
        snprintf(directory, size, "/sys/class/%s/%s/device",
                 fabric_grade(domain->provider) == FABRIC_FAST ? "infiniband" : "net",
                 fabric_nic_of(domain).text);
    }
}

static uint64_t find_speed(const struct fabric_domain *domain)
{
    const struct fid_nic *nic = domain->info->nic;
    char directory[256], line[32];
    long megabits;

    if (nic && nic->link_attr && nic->link_attr->speed)
        return nic->link_attr->speed;
    snprintf(directory, sizeof directory, "/sys/class/net/%s", domain->name);
    megabits = strtol(read_line(directory, "speed", line, sizeof line), NULL, 10);
    return megabits > 0 ? (uint64_t)megabits * 1000000 : 0;
}

static struct fabric_domain describe(struct fi_info *info)
{
    struct fabric_domain domain = {
        .provider = info->fabric_attr->prov_name,
        .name = info->domain_attr->name ? info->domain_attr->name : "",
        .info = info,
    };
    bool has_ip = info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
                  info->addr_format == FI_SOCKADDR_IN6;
    char device[256], line[4096];

    if (!has_ip || !info->src_addr ||
        getnameinfo(info->src_addr, (socklen_t)info->src_addrlen, domain.address,
                    sizeof domain.address, NULL, 0, NI_NUMERICHOST) != 0)
        domain.address[0] = '\0';
    if (!fabric_uses_sockets(domain.provider))
        domain.link = nic_link_read(fabric_nic_of(&domain).text);
    domain.bits_per_second = domain.link.bits_per_second ?: find_speed(&domain);
    find_device(&domain, device, sizeof device);
    read_line(device, "numa_node", line, sizeof line);
    domain.numa_node = line[0] ? (int)strtol(line, NULL, 10) : -1;
    parse_mask(read_line(device, "local_cpus", line, sizeof line), &domain.near_cpus);
    return domain;
}

/* Keeps libfabric's order among a provider's domains. It lists one again for each variant. */
static void add(struct fi_info *info)
{
    struct fabric_domain domain = describe(info);
    size_t at = list.count;

    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.domains[i].provider, domain.provider) == 0 &&
            strcmp(list.domains[i].name, domain.name) == 0 &&
            strcmp(list.domains[i].address, domain.address) == 0)
            return;
    for (; at > 0 &&
           fabric_priority(list.domains[at - 1].provider) > fabric_priority(domain.provider);
         at--)
        list.domains[at] = list.domains[at - 1];
    list.domains[at] = domain;
    list.count++;
}

static void explain_no_provider(const struct fabric *fabric, struct error *error)
{
    const char *wanted = getenv("FI_PROVIDER");
    struct fi_info *providers = NULL;
    char names[160] = "";

    fabric->getinfo(fabric->interface, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &providers);
    for (const struct fi_info *info = providers; info; info = info->next) {
        const char *name = info->fabric_attr->prov_name;
        size_t used = strlen(names);

        /* Utilities, hooks and offloads do not stand alone. */
        if (strncmp(name, "ofi_", 4) != 0 && strncmp(name, "off_", 4) != 0)
            snprintf(names + used, sizeof names - used, " %s", name);
    }
    if (providers)
        fabric->freeinfo(providers);
    if (wanted)
        error_format(
            error,
            "FI_PROVIDER=%.40s names no provider that finds a network; libfabric %u.%u "
            "was built with:%s\nunset FI_PROVIDER, or choose a libfabric with LIBFABRIC_ROOT",
            wanted, fabric->major, fabric->minor, names);
    else
        error_format(error, "no provider finds a network; libfabric %u.%u was built with:%s",
                     fabric->major, fabric->minor, names);
}

static void make_list(void)
{
    struct fi_info *hints, *infos;
    size_t room = 1;

    list.fabric = fabric_load(&failure);
    if (!list.fabric)
        return;
    error_format(&failure, "out of memory");
    hints = make_hints(list.fabric);
    if (!hints)
        return;
    infos = query(list.fabric, hints);
    list.fabric->freeinfo(hints);
    for (const struct fi_info *info = infos; info; info = info->next)
        room++;
    list.domains = calloc(room, sizeof *list.domains);
    if (!list.domains)
        return;
    for (struct fi_info *info = infos; info; info = info->next)
        if (info->ep_attr->max_msg_size >= FABRIC_LEAST_MESSAGE)
            add(info);
    if (list.count == 0)
        explain_no_provider(list.fabric, &failure);
}

const struct fabric_list *fabric_list(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sigset_t former;

    fabric_begin_setup(&former);
    pthread_once(&once, make_list);
    fabric_end_setup(&former);
    if (list.count > 0)
        return &list;
    *error = failure;
    return NULL;
}
