/* A Level Zero driver without hardware, which the real loader takes from ZE_ENABLE_ALT_DRIVERS.
 * tests/e2e/helpers/level_zero.py describes the variables that choose its devices and its faults.
 *
 * It reports a lost device, limits allocations, and orders devices as Intel's driver does.
 * Otherwise it is as unhelpful as the specification allows. The host cannot touch device memory, a
 * copy is made only when its event is queried for the second time, and whatever the specification
 * leaves undefined aborts the process. Objects are never freed, so that a stale handle is seen. */
#ifndef TESTS_LEVEL_ZERO_DRIVER_H
#define TESTS_LEVEL_ZERO_DRIVER_H

#include <level_zero/ze_ddi.h>
#include <stdbool.h>

enum {
    MAX_DEVICES = 16,
    MAX_TILES = 4
};
/* For pinned memory too. */
#define LARGEST_ALLOCATION ((UINT64_C(4) << 30) - 8192)

enum kind {
    DESTROYED,
    DRIVER,
    DEVICE,
    CONTEXT,
    LIST,
    POOL,
    EVENT
};

/* Each handle's structure begins with this. */
struct object {
    enum kind kind;
    struct object *older;
};

struct _ze_driver_handle_t {
    struct object object;
    ze_device_handle_t devices[MAX_DEVICES * MAX_TILES];
    uint32_t device_count;
};

struct _ze_device_handle_t {
    struct object object;
    ze_driver_handle_t driver;
    ze_device_handle_t root; /* itself, unless it is a sub-device */
    ze_device_type_t type;
    int card; /* whatever the mask is */
    ze_device_handle_t tiles[MAX_TILES];
    uint32_t tile_count;
};

struct _ze_context_handle_t {
    struct object object;
    ze_driver_handle_t driver;
    _Atomic int child_count; /* lists and pools */
};

/* objects.c */
_Noreturn void violate(const char *rule);
#define demand(condition, rule) ((condition) ? (void)0 : violate(rule))
#define demand_handle(handle, wanted)                                                           \
    demand((handle) && (handle)->object.kind == (wanted), "a handle is live, and of the right " \
                                                          "kind")
void *object_create(enum kind kind, size_t bytes);
void demand_type(const void *structure, ze_structure_type_t type);
/* One lock guards memory and commands. */
void lock(void);
void unlock(void);

/* faults.c */
enum step {
    AT_INIT,
    AT_ALLOCATE,
    AT_PINNED,
    AT_COPY
};
/* Counts the step, which is on that card or on none (-1). Gives the call's result, if it returns.
 */
ze_result_t fault_at(enum step step, int card);
bool is_lost(int card);
bool shows_in_status(int card);
bool is_stalled(int card);

/* devices.c */
enum {
    COMPUTE_GROUP,
    COPY_GROUP,
    GROUP_COUNT
};
uint32_t queues_in_group(uint32_t ordinal);

/* memory.c: where the bytes really are. With the lock held. */
void *memory_reach(ze_context_handle_t context, ze_device_handle_t device, const void *address,
                   size_t bytes);

/* commands.c: whether a copy that has not ended uses the range. With the lock held. */
bool commands_use(const void *start, size_t bytes);

#endif
