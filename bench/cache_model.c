#include "cache_model.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "reduce/reduce.h"

struct holders {
    int count;
    uint64_t parts[MODEL_MAX_CORES / 64];
};

static struct {
    uintptr_t start;
    size_t bytes;
    struct holders (*lines)[LEVEL_COUNT];
    int cores_in[LEVEL_COUNT];
    int core;
    uint64_t moved[LEVEL_COUNT];
} model;

void cache_model_start(const void *memory, size_t bytes, const int cores_in[LEVEL_COUNT])
{
    if (model.lines)
        munmap(model.lines, model.bytes / LINE_BYTES * sizeof *model.lines);
    model.start = (uintptr_t)memory;
    model.bytes = bytes;
    model.lines = mmap(NULL, bytes / LINE_BYTES * sizeof *model.lines, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (model.lines == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map the model of the caches");
    memcpy(model.cores_in, cores_in, sizeof model.cores_in);
}

void cache_model_run_on(int core)
{
    model.core = core;
}

uint64_t cache_model_take_count(enum level level)
{
    uint64_t moved = model.moved[level];

    model.moved[level] = 0;
    return moved;
}

static bool moves_line(struct holders *holders, int part, bool writes)
{
    uint64_t bit = UINT64_C(1) << part % 64;
    bool has_copy = holders->parts[part / 64] & bit;
    bool is_elsewhere = holders->count > has_copy;

    if (writes)
        *holders = (struct holders){0};
    holders->count += writes || !has_copy;
    holders->parts[part / 64] |= bit;
    return is_elsewhere && (writes || !has_copy);
}

static void record(const void *address, size_t bytes, bool writes)
{
    size_t offset = (uintptr_t)address - model.start;

    if (offset >= model.bytes || bytes == 0)
        return;
    for (size_t line = offset / LINE_BYTES; line * LINE_BYTES < offset + bytes; line++)
        for (int level = 0; level < LEVEL_COUNT; level++)
            model.moved[level] +=
                moves_line(&model.lines[line][level], model.core / model.cores_in[level], writes);
}

__typeof__(copy_bytes) counted_copy_bytes;
__typeof__(reduce_bytes) counted_reduce_bytes;

void counted_copy_bytes(const struct kernel_set *kernels, char *to, const char *from, size_t bytes,
                        bool nontemporal)
{
    record(from, bytes, false);
    record(to, bytes, true);
    copy_bytes(kernels, to, from, bytes, nontemporal);
}

void counted_reduce_bytes(const struct kernel_set *kernels, const struct reduce *reduce,
                          size_t begin, size_t end)
{
    for (int source = 0; source < reduce->source_count; source++)
        record(reduce->sources[source] + begin, end - begin, false);
    record(reduce->result + begin, end - begin, true);
    if (reduce->second_result)
        record(reduce->second_result + begin, end - begin, true);
    reduce_bytes(kernels, reduce, begin, end);
}

/* What -fsanitize=kernel-address calls. */
#define HOOK(name, parameters, bytes, writes)                      \
    void on_##name parameters __asm__("__asan_" #name "_noabort"); \
    void on_##name parameters                                      \
    {                                                              \
        record(address, bytes, writes);                            \
    }
#define HOOKS(kind, writes)                           \
    HOOK(kind##1, (const void *address), 1, writes)   \
    HOOK(kind##2, (const void *address), 2, writes)   \
    HOOK(kind##4, (const void *address), 4, writes)   \
    HOOK(kind##8, (const void *address), 8, writes)   \
    HOOK(kind##16, (const void *address), 16, writes) \
    HOOK(kind##N, (const void *address, size_t bytes), bytes, writes)

HOOKS(load, false)
HOOKS(store, true)
