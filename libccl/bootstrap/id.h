/* What is inside a onecclUniqueId. */
#ifndef BOOTSTRAP_ID_H
#define BOOTSTRAP_ID_H

#include <oneapi/ccl/v2/types.h>
#include <stdbool.h>

#include "base/error.h"

struct id {
    char magic[8];
    uint64_t name[2]; /* random; names the socket at which the ranks of a host meet */
    uint32_t is_whole_job;
};

int id_create(struct id *id, struct error *error);

/* Returns false unless the text begins with 32 hexadecimal digits. */
bool id_from_text(struct id *id, const char *text);

void id_pack(const struct id *id, onecclUniqueId *packed);
int id_unpack(const onecclUniqueId *packed, struct id *id, struct error *error);

#endif
