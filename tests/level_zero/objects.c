#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "level_zero/driver.h"

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t objects_lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *newest;

void lock(void)
{
    pthread_mutex_lock(&state_lock);
}

void unlock(void)
{
    pthread_mutex_unlock(&state_lock);
}

void violate(const char *rule)
{
    fprintf(stderr, "Level Zero test driver: a rule was broken: %s\n", rule);
    abort();
}

void *object_create(enum kind kind, size_t bytes)
{
    struct object *object = calloc(1, bytes);

    demand(object, "the test has memory");
    pthread_mutex_lock(&objects_lock);
    *object = (struct object){kind, newest};
    newest = object;
    pthread_mutex_unlock(&objects_lock);
    return object;
}

void demand_type(const void *structure, ze_structure_type_t type)
{
    const ze_base_desc_t *base = structure;

    demand(base && base->stype == type && !base->pNext, "stype and pNext are set");
}
