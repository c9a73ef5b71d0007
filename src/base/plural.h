/* The ending of a counted noun in a message: "%d rank%s". */
#ifndef BASE_PLURAL_H
#define BASE_PLURAL_H

static inline const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}

#endif
