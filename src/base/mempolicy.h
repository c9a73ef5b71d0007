/* The calling thread's NUMA memory policy, without libnuma. Containers often forbid these calls. */
#ifndef BASE_MEMPOLICY_H
#define BASE_MEMPOLICY_H

#include <limits.h>
#include <linux/mempolicy.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline bool mempolicy_is_default(void)
{
    int mode;

    return syscall(SYS_get_mempolicy, &mode, NULL, 0UL, NULL, 0UL) == 0 && mode == MPOL_DEFAULT;
}

/* Returns whether it has set the policy. A negative node is none. */
static inline bool mempolicy_prefer(int os_node)
{
    enum {
        MAX_NODES = 1024
    };
    unsigned long nodes[MAX_NODES / LONG_BIT] = {0};

    if (os_node < 0 || os_node >= MAX_NODES)
        return false;
    nodes[os_node / LONG_BIT] = 1UL << os_node % LONG_BIT;
    return syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes, MAX_NODES + 1UL) == 0;
}

static inline void mempolicy_reset(void)
{
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
}

#endif
