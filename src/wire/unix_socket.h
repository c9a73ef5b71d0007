/* Unix sockets between processes of one user, and file descriptors passed over them.
 * Every descriptor made or received here is close-on-exec. Failures set errno. */
#ifndef WIRE_UNIX_SOCKET_H
#define WIRE_UNIX_SOCKET_H

#include <stddef.h>
#include <sys/types.h>

/* SOCK_SEQPACKET sockets, with names in the abstract namespace: they need no directory, and go
 * with their owner. Listening fails with EADDRINUSE if the name is taken; connecting fails with
 * ECONNREFUSED if nobody listens, and with EACCES if another user does. The listener does not
 * block; connections do. */
int unix_socket_listen(const char *name);
int unix_socket_connect(const char *name);

/* A connection that does not block. Fails with EAGAIN if the listener's queue is full. */
int unix_socket_try_connect(const char *name);

/* Takes a name without listening, for as long as the descriptor is open. */
int unix_socket_reserve(const char *name);

/* Fails with EAGAIN if nobody is there, and with EACCES after rejecting another user. */
int unix_socket_accept(int listener);

/* Sends one message, with the descriptor `passed` unless that is -1. Raises no SIGPIPE. */
int unix_socket_send(int socket, const void *message, size_t bytes, int passed);

/* Returns the length of the next message, or 0 at the end. `passed` gets the descriptor that came
 * with it, or -1; if `passed` is NULL, none is accepted. */
ssize_t unix_socket_receive(int socket, void *message, size_t capacity, int *passed);

#endif
