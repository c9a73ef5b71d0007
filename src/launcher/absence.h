/* Puts into words why a keeper has not connected: the host, the cause and a remedy. No I/O. */
#ifndef LAUNCHER_ABSENCE_H
#define LAUNCHER_ABSENCE_H

#include "launcher/starter.h"
#include "wire/door.h"

struct absence {
    const struct launch *launch;
    int host;                      /* the first that is missing */
    int count;                     /* of those that are */
    const struct starter *starter; /* NULL if others start it */
    const struct door *door;
    const char *program;
};

/* The starter has ended, or has lost a task. */
void absence_explain_failure(const struct absence *absence, struct error *error);

/* The connect timeout is over. */
void absence_explain_delay(const struct absence *absence, struct error *error);

/* A node came whose terms are not those of node 0. */
void absence_explain_terms(int node, const char *theirs, const char *ours, struct error *error);

#endif
