#include "driver/nic_link.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/sysfs.h"

#define PORTS "/sys/class/infiniband/%s/ports"
#define SLINGSHOT_INTERFACES "/sys/class/cxi/%s/device/net"

static const char *const LAYER_NAMES[] = {
    [LINK_LAYER_UNKNOWN] = "unknown link layer", [LINK_LAYER_ETHERNET] = "Ethernet",
    [LINK_LAYER_INFINIBAND] = "InfiniBand",      [LINK_LAYER_EFA] = "EFA",
    [LINK_LAYER_SLINGSHOT] = "Slingshot",
};

struct reading {
    const char *name;
    struct nic_link link;
    bool has_active_port;
};

static enum link_layer read_layer(const char *name, const char *port)
{
    struct sysfs_text layer = sysfs_read(FSROOT(PORTS "/%s/link_layer", name, port), "");
    struct sysfs_text driver =
        sysfs_read_link(FSROOT("/sys/class/infiniband/%s/device/driver", name));

    if (strcmp(driver.text, "efa") == 0) /* its link layer reads "Unknown" */
        return LINK_LAYER_EFA;
    if (strcmp(layer.text, "InfiniBand") == 0)
        return LINK_LAYER_INFINIBAND;
    return strcmp(layer.text, "Ethernet") == 0 ? LINK_LAYER_ETHERNET : LINK_LAYER_UNKNOWN;
}

/* The first active port counts, as for the verbs provider. The files hold "4: ACTIVE" and
 * "2.5 Gb/sec (1X SDR)"; the fraction is dropped, as strtod() would follow the program's locale. */
static void read_port(const char *port, void *context)
{
    struct reading *reading = context;
    long long state = sysfs_read_number(FSROOT(PORTS "/%s/state", reading->name, port), "");

    if (reading->has_active_port || state < 0)
        return;

    long long gigabits = sysfs_read_number(FSROOT(PORTS "/%s/rate", reading->name, port), "");
    reading->has_active_port = state == NIC_PORT_ACTIVE;
    reading->link = (struct nic_link){
        .is_inactive = !reading->has_active_port,
        .layer = read_layer(reading->name, port),
        .bits_per_second = (uint64_t)MAX(gigabits, 0) * 1000000000,
    };
}

/* A Slingshot NIC's link is that of its network interface, as for the cxi provider. */
static void read_interface(const char *interface, void *context)
{
    struct reading *reading = context;
    const char *name = reading->name;
    struct sysfs_text state =
        sysfs_read(FSROOT(SLINGSHOT_INTERFACES "/%s/operstate", name, interface), "");
    long long megabits =
        sysfs_read_number(FSROOT(SLINGSHOT_INTERFACES "/%s/speed", name, interface), "");

    reading->link.is_inactive = strcmp(state.text, "down") == 0;
    reading->link.bits_per_second = (uint64_t)MAX(megabits, 0) * 1000000;
}

struct nic_link nic_link_read(const char *name)
{
    struct reading reading = {name};

    if (sysfs_list(FSROOT(PORTS, name), "*", read_port, &reading) == 0 &&
        strncmp(name, "cxi", 3) == 0) {
        reading.link.layer = LINK_LAYER_SLINGSHOT;
        sysfs_list(FSROOT(SLINGSHOT_INTERFACES, name), "*", read_interface, &reading);
    }
    return reading.link;
}

int nic_link_compare(struct nic_link link, struct nic_link other)
{
    if (link.is_inactive != other.is_inactive)
        return link.is_inactive ? -1 : 1;
    return COMPARE(link.layer, other.layer) ?: COMPARE(link.bits_per_second, other.bits_per_second);
}

struct nic_link_text nic_link_describe(struct nic_link link)
{
    struct nic_link_text words;

    if (link.is_inactive || link.bits_per_second == 0)
        snprintf(words.text, sizeof words.text, "%s",
                 link.is_inactive ? "not active" : LAYER_NAMES[link.layer]);
    else
        snprintf(words.text, sizeof words.text, "%s, %.4g Gb/s", LAYER_NAMES[link.layer],
                 (double)link.bits_per_second / 1e9);
    return words;
}

bool nic_list_next(const char **list, char name[NIC_LIST_NAME_BYTES])
{
    if (!*list)
        return false;

    size_t length = strcspn(*list, ",");
    snprintf(name, NIC_LIST_NAME_BYTES, "%.*s", (int)length, *list);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return true;
}

bool nic_list_has(const char *list, const char *name)
{
    for (char listed[NIC_LIST_NAME_BYTES]; nic_list_next(&list, listed);)
        if (strcmp(listed, name) == 0)
            return true;
    return false;
}
