#include "info/fabrics.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/settings.h"
#include "driver/ofi/select.h"
#include "info/text.h"
#include "wire/address.h"

enum {
    DOMAIN_LIMIT = 1024,
    BRIEF_ROWS = 3,
};

static const char *const VARIABLES[] = {
    "LIBFABRIC_ROOT", "FI_PROVIDER", "FI_PROVIDER_PATH", "FI_TCP_IFACE",
    "FI_NET_IFACE",   "CCLRUN_NIC",  "CCL_NICS",         NULL,
};

struct domain {
    char provider[64], name[64], address[48];
    uint64_t bits_per_second;
    int numa_node;
};

/* As far as the child got. */
struct fabrics_result {
    char path[PATH_MAX], version[24]; /* empty unless libfabric has loaded */
    int found_count;
    int count;  /* of those that are kept */
    int chosen; /* or -1 */
    struct domain domains[DOMAIN_LIMIT];
};

/* As libccl would, among hosts like this one that reach it at its first address. */
static const struct fabric_domain *choose(const struct fabric_list *list, struct error *error)
{
    struct setting_value interface;
    struct address_list addresses;
    size_t best = 0;

    while (best < list->count && !fabric_is_eligible(list->domains[best].provider))
        best++;
    if (best == list->count) {
        error_format(error, "each provider either cannot reach another host, or is used only if "
                            "FI_PROVIDER names it");
        return NULL;
    }
    if (setting_read(SETTING_KVS_IFACE, &interface, error) < 0 ||
        address_list_local(interface.text, &addresses, error) < 0)
        return NULL;

    struct address_text address = address_format(&addresses.entries[0]);
    struct fabric_request request = fabric_request(list->domains[best].provider, address.text, 0);

    return fabric_choose(list, &request, error);
}

static void keep(const struct fabric_domain *domain, struct domain *kept)
{
    snprintf(kept->provider, sizeof kept->provider, "%s", domain->provider);
    snprintf(kept->name, sizeof kept->name, "%s", domain->name);
    snprintf(kept->address, sizeof kept->address, "%s", domain->address);
    kept->bits_per_second = domain->bits_per_second;
    kept->numa_node = domain->numa_node;
}

static int query_libfabric(const void *argument, void *result, struct error *error)
{
    struct fabrics_result *answer = result;
    const struct fabric *fabric = fabric_load(error);

    (void)argument;
    if (!fabric)
        return -1;
    snprintf(answer->path, sizeof answer->path, "%s", fabric->path);
    snprintf(answer->version, sizeof answer->version, "%u.%u", fabric->major, fabric->minor);

    const struct fabric_list *list = fabric_list(error);
    if (!list)
        return -1;
    const struct fabric_domain *chosen = choose(list, error);

    answer->found_count = (int)list->count;
    /* The last slot is reserved for the chosen one, so that the limit never drops it. */
    for (size_t i = 0; i < list->count && answer->count < DOMAIN_LIMIT; i++) {
        const struct fabric_domain *domain = &list->domains[i];

        if (chosen && domain < chosen && answer->count == DOMAIN_LIMIT - 1)
            continue;
        keep(domain, &answer->domains[answer->count++]);
        if (domain == chosen)
            answer->chosen = answer->count - 1;
    }
    return chosen ? 0 : -1;
}

int fabrics_start(struct fabrics *fabrics, double seconds, struct error *error)
{
    *fabrics = (struct fabrics){.answer = calloc(1, sizeof *fabrics->answer)};
    if (!fabrics->answer)
        return error_no_memory(error);
    fabrics->answer->chosen = -1;
    child_start(&fabrics->child,
                &(struct child_task){"libfabric", query_libfabric, NULL, fabrics->answer,
                                     sizeof *fabrics->answer, seconds});
    return 0;
}

void fabrics_finish(struct fabrics *fabrics)
{
    child_finish(&fabrics->child, &fabrics->reason);
}

static const char *describe_use(const char *provider)
{
    if (fabric_is_eligible(provider))
        return "possible";
    return fabric_grade(provider) == FABRIC_LOCAL ? "never" : "on request";
}

static void add_row(struct columns *columns, const struct fabrics_result *answer, int index)
{
    const struct domain *domain = &answer->domains[index];

    columns_add(columns, "%s", domain->provider);
    columns_add(columns, "%s", domain->name);
    columns_add(columns, "%s", domain->address);
    if (domain->bits_per_second)
        columns_add(columns, "%.4g Gb/s", (double)domain->bits_per_second / 1e9);
    else
        columns_add(columns, "-");
    columns_add_number(columns, domain->numa_node);
    columns_add(columns, "%s", index == answer->chosen ? "chosen" : describe_use(domain->provider));
}

static bool is_of_a_new_provider(const struct fabrics_result *answer, const int *rows, int count,
                                 int index)
{
    for (int i = 0; i < count; i++)
        if (strcmp(answer->domains[rows[i]].provider, answer->domains[index].provider) == 0)
            return false;
    return true;
}

/* The chosen one comes first. In brief, a provider has one row. */
static int pick_rows(const struct fabrics_result *answer, bool in_full, int rows[DOMAIN_LIMIT])
{
    int most = in_full ? DOMAIN_LIMIT : BRIEF_ROWS - (answer->chosen < 0);
    int count = 0;

    if (answer->chosen >= 0)
        rows[count++] = answer->chosen;
    for (int i = 0; i < answer->count && count < most; i++)
        if (in_full ? i != answer->chosen : is_of_a_new_provider(answer, rows, count, i))
            rows[count++] = i;
    return count;
}

static void print_table(const struct fabrics_result *answer, const int *rows, int count,
                        FILE *stream)
{
    static const char *const TITLES[] = {"provider", "domain", "address", "speed", "node", "use"};
    struct columns columns = {.count = ARRAY_LENGTH(TITLES)};

    for (int i = 0; i < columns.count; i++)
        columns_add(&columns, "%s", TITLES[i]);
    for (int i = 0; i < count; i++)
        add_row(&columns, answer, rows[i]);
    columns_print(&columns, stream);
}

void fabrics_print(const struct fabrics *fabrics, bool in_full, FILE *stream)
{
    const struct fabrics_result *answer = fabrics->answer;
    int rows[DOMAIN_LIMIT];
    int count = pick_rows(answer, in_full, rows);

    if (count == 0)
        fputs("Fabrics: none", stream);
    else
        fprintf(stream, "Fabrics: %d", answer->found_count);
    if (count < answer->found_count)
        fprintf(stream, " (%d shown)", count);
    if (answer->version[0]) {
        fprintf(stream, ", from libfabric %s in ", answer->version);
        text_print(answer->path, SIZE_MAX, stream);
    }
    fputc('\n', stream);
    if (count > 0)
        print_table(answer, rows, count, stream);
    if (fabrics->reason.text[0]) {
        fputs(count > 0 ? "  none would be chosen: " : "  ", stream);
        text_print_reason(&fabrics->reason, in_full, stream);
    }
    if (in_full)
        text_print_variables(VARIABLES, stream);
}

void fabrics_write_json(const struct fabrics *fabrics, struct json *json)
{
    const struct fabrics_result *answer = fabrics->answer;

    json_begin_object(json, "libfabric");
    json_string_or_null(json, "version", answer->version);
    json_string_or_null(json, "path", answer->path);
    json_string_or_null(json, "reason", fabrics->reason.text);
    json_end_object(json);
    json_begin_array(json, "fabrics");
    for (int i = 0; i < answer->count; i++) {
        const struct domain *domain = &answer->domains[i];

        json_begin_object(json, NULL);
        json_string(json, "provider", domain->provider);
        json_string(json, "domain", domain->name);
        json_string_or_null(json, "address", domain->address);
        json_integer_or_null(json, "bits_per_second", (int64_t)domain->bits_per_second ?: -1);
        json_integer_or_null(json, "numa_node", domain->numa_node);
        json_bool(json, "eligible", fabric_is_eligible(domain->provider));
        json_bool(json, "chosen", i == answer->chosen);
        json_end_object(json);
    }
    json_end_array(json);
}

void fabrics_free(struct fabrics *fabrics)
{
    free(fabrics->answer);
}
