/* What this process's control groups say, in version 1 or 2. Where they cannot be read, as in many
 * sandboxes, the answer is simply that nothing is known. */
#ifndef BASE_CGROUP_H
#define BASE_CGROUP_H

/* How many processes of our memory group the out-of-memory killer has ended, or -1. */
long cgroup_oom_kills(void);

#endif
