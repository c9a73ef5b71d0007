#include "bootstrap/id.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static const char MAGIC[8] = "ccl-id1";

int id_create(struct id *id, struct error *error)
{
    memset(id, 0, sizeof *id);
    memcpy(id->magic, MAGIC, sizeof MAGIC);
    if (TEMP_FAILURE_RETRY(getrandom(id->name, sizeof id->name, 0)) < 0)
        return error_errno(error, "bootstrap: cannot get random bytes for an id");
    return 0;
}

void id_pack(const struct id *id, onecclUniqueId *packed)
{
    memset(packed, 0, sizeof *packed);
    memcpy(packed->data, id, sizeof *id);
}

int id_unpack(const onecclUniqueId *packed, struct id *id, struct error *error)
{
    memcpy(id, packed->data, sizeof *id);
    if (memcmp(id->magic, MAGIC, sizeof MAGIC) != 0)
        return error_set(error,
                         "bootstrap: the id does not come from this library's onecclGetUniqueId\n"
                         "make it on one rank, and give all its %d bytes to the others",
                         ONECCL_UNIQUE_ID_BYTES);
    return 0;
}
