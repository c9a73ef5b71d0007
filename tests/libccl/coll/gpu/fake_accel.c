#include "libccl/coll/gpu/fake_accel.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/random.h"
#include "support/suite.h"

struct fake_copy {
    char *to;
    const char *from;
    size_t bytes;   /* that are still to move */
    int64_t due_ns; /* it ends no sooner */
    STAILQ_ENTRY(fake_copy) link;
};

struct allocation {
    char *address;
    char *contents; /* the same, if it is pinned memory */
    size_t bytes;
    LIST_ENTRY(allocation) link;
};

static LIST_HEAD(, allocation) allocations = LIST_HEAD_INITIALIZER(allocations);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct fake_accel *fake_of(struct accel *accel)
{
    return (struct fake_accel *)accel;
}

static bool strikes(struct accel *accel, enum fake_fault fault)
{
    return fake_of(accel)->fault == fault && fake_of(accel)->spared-- <= 0;
}

static int lose(struct error *error)
{
    return error_set(error, "Fake: the call failed: FAKE_ERROR_DEVICE_LOST");
}

static struct allocation *find(const char *address)
{
    pthread_mutex_lock(&lock);
    struct allocation *each = LIST_FIRST(&allocations);
    while (each && (uintptr_t)address - (uintptr_t)each->address >= each->bytes)
        each = LIST_NEXT(each, link);
    pthread_mutex_unlock(&lock);
    return each;
}

static char *reach(const char *address, size_t bytes, bool is_pinned)
{
    const struct allocation *found = find(address);

    if (!found || (found->contents == found->address) != is_pinned ||
        address + bytes > found->address + found->bytes) {
        ck_abort_msg("%zu bytes are not all %s memory", bytes, is_pinned ? "pinned" : "device");
        abort();
    }
    return found->contents + (address - found->address);
}

void *fake_accel_peek(const void *address)
{
    return reach(address, 1, false);
}

void fake_accel_fence(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static void *add_allocation(size_t bytes, bool is_pinned)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    char *contents = malloc(bytes);
    char *address =
        is_pinned ? contents : mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    *allocation = (struct allocation){address, contents, bytes};
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&allocations, allocation, link);
    pthread_mutex_unlock(&lock);
    return address;
}

static void *allocate(struct accel *accel, size_t bytes, struct error *error)
{
    (void)accel, (void)error;
    return add_allocation(bytes, false);
}

static void *allocate_pinned(struct accel *accel, size_t bytes, struct error *error)
{
    if (strikes(accel, FAULT_PINNING) || bytes > (fake_of(accel)->max_pinned_bytes ?: SIZE_MAX)) {
        error_format(error, "Fake: the call failed: fakeErrorOutOfMemory");
        error->kind = ERROR_GPU_OUT_OF_MEMORY;
        return NULL;
    }
    if (strikes(accel, FAULT_PINNING_RANGE)) {
        error_format(error, "Fake: the call failed: FAKE_ERROR_OUT_OF_RANGE");
        return NULL;
    }
    syscall(SYS_get_mempolicy, &fake_of(accel)->pinning_policy, NULL, 0UL, NULL, 0UL);
    fake_of(accel)->pinnings++;
    fake_of(accel)->pinned_bytes += bytes;
    return add_allocation(bytes, true);
}

static void release(struct accel *accel, void *memory)
{
    struct allocation *allocation = find(memory);

    pthread_mutex_lock(&lock);
    LIST_REMOVE(allocation, link);
    pthread_mutex_unlock(&lock);
    if (allocation->address == allocation->contents)
        fake_of(accel)->pinned_bytes -= allocation->bytes;
    else
        munmap(allocation->address, allocation->bytes);
    free(allocation->contents);
    free(allocation);
}

static int is_device_memory(struct accel *accel, const void *address, struct error *error)
{
    const struct allocation *found = find(address);

    return strikes(accel, FAULT_LOCATING) ? lose(error)
                                          : found && found->address != found->contents;
}

static int make_mark(struct accel *accel, uint64_t *mark, struct error *error)
{
    *mark = ++fake_of(accel)->marks;
    return strikes(accel, FAULT_MARKING) ? lose(error) : 0;
}

static bool delays(struct fake_accel *fake, bool must)
{
    bool does = must || random_below(&fake->seed, 4) > 0;

    fake->refusals += does;
    return does;
}

static int has_reached(struct accel *accel, uint64_t mark, struct error *error)
{
    struct fake_accel *fake = fake_of(accel);

    if (strikes(accel, FAULT_EARLIER_WORK) || mark == 0 || mark > fake->marks)
        return lose(error);
    /* The short timeout that is meant for a hang must find no other wait before it. */
    if (fake->fault != FAULT_HANG && delays(fake, fake->is_held))
        return 0;
    if (fake->earlier_work)
        fake->earlier_work(fake->context);
    fake->earlier_work = NULL;
    return 1;
}

/* The bytes move either at once or at the last moment, and then their place is spoilt till then. */
static int begin_copy(struct accel *accel, enum accel_direction direction, void *to,
                      const void *from, size_t bytes, uint64_t *ticket, struct error *error)
{
    struct fake_accel *fake = fake_of(accel);
    bool to_host = direction == ACCEL_TO_HOST;

    if (strikes(accel, to_host ? FAULT_COPY_DOWN : FAULT_COPY_UP))
        return lose(error);

    struct fake_copy *copy = malloc(sizeof *copy);
    *copy = (struct fake_copy){reach(to, bytes, to_host), reach(from, bytes, !to_host), bytes};
    if (random_below(&fake->seed, 2)) {
        memcpy(copy->to, copy->from, bytes);
        copy->bytes = 0;
    }
    /* Now and then long enough for the algorithm to go all round a ring. */
    if (bytes >= 64 << 10 && random_below(&fake->seed, 4) == 0)
        copy->due_ns = clock_now_ns() + 3 * NS_PER_MS;
    memset(copy->to, 0xee, copy->bytes);
    STAILQ_INSERT_TAIL(&fake->queues[direction].copies, copy, link);
    fake->copies_under_way++;
    *ticket = ++fake->queues[direction].begun;
    return 0;
}

static void end_copy(struct fake_accel *fake, int direction, bool moves)
{
    struct fake_copy *copy = STAILQ_FIRST(&fake->queues[direction].copies);

    if (moves)
        memcpy(copy->to, copy->from, copy->bytes);
    STAILQ_REMOVE_HEAD(&fake->queues[direction].copies, link);
    fake->queues[direction].ended++;
    fake->copies_under_way--;
    free(copy);
}

static void drop_copies(struct fake_accel *fake)
{
    for (int direction = 0; direction < 2; direction++)
        while (!STAILQ_EMPTY(&fake->queues[direction].copies))
            end_copy(fake, direction, false);
}

static int has_copied(struct accel *accel, enum accel_direction direction, uint64_t ticket,
                      struct error *error)
{
    struct fake_accel *fake = fake_of(accel);

    if (strikes(accel, FAULT_LOSS)) {
        drop_copies(fake);
        return lose(error);
    }
    if (fake->queues[direction].ended < ticket &&
        delays(fake, strikes(accel, FAULT_HANG) ||
                         clock_now_ns() < STAILQ_FIRST(&fake->queues[direction].copies)->due_ns))
        return 0;
    while (fake->queues[direction].ended < ticket)
        end_copy(fake, direction, true);
    return 1;
}

struct fake_accel *fake_accel_open(void)
{
    static atomic_uint opened;
    struct fake_accel *fake = malloc(sizeof *fake);

    *fake = (struct fake_accel){{&FAKE_RUNTIME}, .seed = opened++};
    for (int direction = 0; direction < 2; direction++)
        STAILQ_INIT(&fake->queues[direction].copies);
    return fake;
}

static struct accel *open_device(int index, struct error *error)
{
    (void)index, (void)error;
    return &fake_accel_open()->accel;
}

static void close_device(struct accel *accel)
{
    struct fake_accel *fake = fake_of(accel);

    if (fake->pinned_bytes > 0 && fake->fault != FAULT_HANG)
        ck_abort_msg("%zu bytes are still pinned", fake->pinned_bytes);
    drop_copies(fake);
    free(fake);
}

static int start(struct error *error)
{
    (void)error;
    return FAKE_DEVICE_COUNT;
}

static int describe(int index, struct accel_facts *facts, struct error *error)
{
    (void)index, (void)error;
    *facts = (struct accel_facts){"Fake GPU", "fa4e:00:00.0"};
    return 0;
}

const struct accel_runtime FAKE_RUNTIME = {
    .name = "Fake",
    .start = start,
    .describe = describe,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = release,
    .allocate_pinned = allocate_pinned,
    .free_pinned = release,
    .is_device_memory = is_device_memory,
    .record_event = make_mark,
    .query_event = has_reached,
    .copy = begin_copy,
    .query_copy = has_copied,
};
