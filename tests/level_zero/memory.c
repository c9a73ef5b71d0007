/* Device memory is a range of addresses without access, whose bytes are kept somewhere else. */
#include <stdlib.h>
#include <sys/mman.h>

#include "level_zero/driver.h"

struct allocation {
    struct allocation *next;
    ze_context_handle_t context;
    ze_device_handle_t device; /* or NULL */
    ze_memory_type_t type;
    char *address, *contents;
    size_t bytes;
};

static struct allocation *allocations;

static struct allocation **find(const void *address)
{
    struct allocation **link = &allocations;

    while (*link && (uintptr_t)address - (uintptr_t)(*link)->address >= (*link)->bytes)
        link = &(*link)->next;
    return link;
}

void *memory_reach(ze_context_handle_t context, ze_device_handle_t device, const void *address,
                   size_t bytes)
{
    const struct allocation *found = *find(address);

    if (!found)
        return (void *)address;

    size_t offset = (const char *)address - found->address;
    demand(found->context->driver == context->driver, "memory is used with its own driver");
    demand(!found->device || found->device->card == device->card,
           "the device can reach the memory");
    demand(bytes <= found->bytes - offset, "a copy stays within its allocation");
    return found->contents + offset;
}

static char *map(size_t bytes, int access)
{
    void *start = mmap(NULL, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    demand(start != MAP_FAILED, "the test has memory");
    return start;
}

static ze_result_t allocate(ze_context_handle_t context, ze_device_handle_t device,
                            ze_memory_type_t type, size_t bytes, size_t alignment, void **address)
{
    demand_handle(context, CONTEXT);
    demand(!device || device->driver == context->driver, "a device is of its context's driver");
    if (bytes == 0 || bytes > LARGEST_ALLOCATION)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if ((alignment & (alignment - 1)) != 0 || alignment > 4096)
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;

    ze_result_t result = device ? fault_at(AT_ALLOCATE, device->card) : fault_at(AT_PINNED, -1);
    if (result != ZE_RESULT_SUCCESS)
        return result;

    struct allocation *made = malloc(sizeof *made);
    if (!made)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    *made = (struct allocation){.context = context, .device = device, .type = type, .bytes = bytes};
    made->contents = map(bytes, PROT_READ | PROT_WRITE);
    made->address = type == ZE_MEMORY_TYPE_DEVICE ? map(bytes, PROT_NONE) : made->contents;
    *address = made->address;
    lock();
    made->next = allocations;
    allocations = made;
    unlock();
    return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate_device(ze_context_handle_t context,
                                   const ze_device_mem_alloc_desc_t *wanted, size_t bytes,
                                   size_t alignment, ze_device_handle_t device, void **address)
{
    demand_type(wanted, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    demand_handle(device, DEVICE);
    return allocate(context, device, ZE_MEMORY_TYPE_DEVICE, bytes, alignment, address);
}

static ze_result_t allocate_host(ze_context_handle_t context,
                                 const ze_host_mem_alloc_desc_t *wanted, size_t bytes,
                                 size_t alignment, void **address)
{
    demand_type(wanted, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    return allocate(context, NULL, ZE_MEMORY_TYPE_HOST, bytes, alignment, address);
}

static ze_result_t allocate_shared(ze_context_handle_t context,
                                   const ze_device_mem_alloc_desc_t *on_device,
                                   const ze_host_mem_alloc_desc_t *on_host, size_t bytes,
                                   size_t alignment, ze_device_handle_t device, void **address)
{
    demand_type(on_device, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    demand_type(on_host, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    return allocate(context, device, ZE_MEMORY_TYPE_SHARED, bytes, alignment, address);
}

static ze_result_t free_memory(ze_context_handle_t context, void *address)
{
    demand_handle(context, CONTEXT);
    lock();

    struct allocation **link = find(address);
    struct allocation *found = *link;
    demand(found && found->address == address && found->context == context,
           "what is freed was allocated, in this context");
    demand(!commands_use(address, found->bytes), "memory is not freed while a copy uses it");
    *link = found->next;
    unlock();
    if (found->contents != found->address)
        munmap(found->contents, found->bytes);
    munmap(found->address, found->bytes);
    free(found);
    return ZE_RESULT_SUCCESS;
}

/* Intel's driver keeps allocations by driver handle, and not by context. */
static struct allocation look_up(ze_context_handle_t context, const void *address)
{
    struct allocation answer = {.type = ZE_MEMORY_TYPE_UNKNOWN};

    demand_handle(context, CONTEXT);
    demand(address, "an address is not NULL");
    lock();

    const struct allocation *found = *find(address);
    if (found && found->context->driver == context->driver)
        answer = *found;
    unlock();
    return answer;
}

static ze_result_t get_properties(ze_context_handle_t context, const void *address,
                                  ze_memory_allocation_properties_t *facts,
                                  ze_device_handle_t *device)
{
    struct allocation found = look_up(context, address);

    demand_type(facts, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
    facts->type = found.type;
    if (device)
        *device = found.device;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_range(ze_context_handle_t context, const void *address, void **start,
                             size_t *bytes)
{
    struct allocation found = look_up(context, address);

    demand(found.address, "an address whose range is asked for was allocated");
    if (start)
        *start = found.address;
    if (bytes)
        *bytes = found.bytes;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t version, ze_mem_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnAllocDevice = allocate_device;
    pDdiTable->pfnAllocHost = allocate_host;
    pDdiTable->pfnAllocShared = allocate_shared;
    pDdiTable->pfnFree = free_memory;
    pDdiTable->pfnGetAllocProperties = get_properties;
    pDdiTable->pfnGetAddressRange = get_range;
    return ZE_RESULT_SUCCESS;
}
