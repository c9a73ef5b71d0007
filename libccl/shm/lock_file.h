/* The files in which ranks lock a byte each, to show that they are alive.
 *
 * A lock needs an open descriptor, so communicators share such files: a host's first rank offers
 * one that its process has open already, and a process opens each once. Any thread may call these.
 * A forked child has none of the files. */
#ifndef SHM_LOCK_FILE_H
#define SHM_LOCK_FILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Returns a descriptor to give to the other ranks, which the caller closes. */
int lock_file_offer(struct error *error);

/* Locks a byte of an offered file, and returns the process's descriptor of it, which lasts until
 * the release. Fails with errno EEXIST if any process or thread holds that byte. */
int lock_file_acquire(int offered_fd, int64_t byte, struct error *error);
void lock_file_release(int fd, int64_t byte);

/* Whether nobody holds it, this process included. */
bool lock_file_is_free(int fd, int64_t byte);

#endif
