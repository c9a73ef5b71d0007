/* Lets the server of OpenPMIx 4.2.2 or 4.2.3 make groups for clients of versions 4.2.4 to 5, such
 * as Debian 12's for conda-forge's Open MPI 5.
 *
 * Version 4.2.4 added a group's members to the reply to a construct, and to the request for a
 * destruct, and neither side looks at the other's version. No call of the library reaches those
 * messages. So where it is that old, this module defines the two functions through which the
 * library packs and unpacks, and adds the members to the one and takes them out of the other.
 *
 * Those functions are not told whose message it is, only which group's. So a group's members on one
 * host must all have the same format, while those of other groups may have the other.
 *
 * Like the library's, this state is the process's. Any thread may make the calls. */
#ifndef RUNTIME_PMI_PMIX_GROUP_FORMAT_H
#define RUNTIME_PMI_PMIX_GROUP_FORMAT_H

#include <pmix_server.h>

#include "base/error.h"
#include "runtime/pmi/fence.h"

/* A reply to a construct that the library has yet to pack. */
struct group_reply {
    struct group_reply *next; /* this module's */
    size_t context_id;
    const pmix_data_array_t *members;
};

/* A client has connected as this rank, with a library of this version, such as "5.0.8". */
void pmix_group_format_set_client(pmix_rank_t world_rank, const char *version);

/* Call them when this host's members have all asked for the construct, or for the destruct. */
int pmix_group_format_add(const struct fence_members *group, struct error *error);
void pmix_group_format_remove(const char *group);

/* The reply is borrowed from the one call to the other. */
void pmix_group_format_begin(struct group_reply *reply, const char *group);
void pmix_group_format_end(const struct group_reply *reply);

#endif
