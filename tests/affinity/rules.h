/* The rules of placement as properties of a plan. They are checked from hwloc's own objects, by
 * brute force, with none of the code that makes plans. */
#ifndef TESTS_AFFINITY_RULES_H
#define TESTS_AFFINITY_RULES_H

#include <stdint.h>

#include "affinity/scene.h"

/* Plans every rank count from 1 to twice the allowed threads, without workers and with some that
 * `seed` chooses, and fails the test at the first broken rule. `name` is for the message. */
void rules_check(const struct scene *scene, const char *name, uint64_t seed);

#endif
