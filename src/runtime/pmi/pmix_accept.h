/* Keeps unauthenticated connections on loopback from stalling the PMIx server.
 *
 * OpenPMIx reads a new connection's handshake with blocking calls and no time limit, on the one
 * thread that serves all ranks. It has no setting for that, and never calls the host's own
 * `listener`. So this module defines accept() for the program that links it, and lets through only
 * connections whose first bytes hold the job's namespace. A client sends its whole handshake, with
 * the namespace, in one write. Our own listeners use accept4(). */
#ifndef RUNTIME_PMI_PMIX_ACCEPT_H
#define RUNTIME_PMI_PMIX_ACCEPT_H

/* Call it before the server starts. Until then accept() is the usual one. */
void pmix_accept_only(const char *job_name);

/* Call it once the server listens, so that the kernel holds silent connections back. */
void pmix_accept_defer(void);

#endif
