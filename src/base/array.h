/* Array lengths and comparisons. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX, howmany, roundup */

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* -1, 0 or 1, as qsort() wants it. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_ints(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

#endif
