#include "wire/frame.h"

#include <endian.h>
#include <string.h>

struct header {
    uint32_t payload_bytes;
    uint16_t version;
    uint16_t type;
};

_Static_assert(sizeof(struct header) == FRAME_HEADER_BYTES, "the header has no padding");

ssize_t frame_parse(const char *data, size_t bytes, uint16_t version, struct frame *frame,
                    struct error *error)
{
    struct header header;

    if (bytes < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);

    size_t payload_bytes = le32toh(header.payload_bytes);
    if (le16toh(header.version) != version)
        return error_set(error, "it speaks version %u of the protocol, not %u",
                         le16toh(header.version), version);
    if (payload_bytes > FRAME_MAX_PAYLOAD)
        return error_set(error, "a frame of %zu bytes is past the limit of %d", payload_bytes,
                         FRAME_MAX_PAYLOAD);
    if (bytes - sizeof header < payload_bytes)
        return 0;
    *frame = (struct frame){le16toh(header.type), data + sizeof header, payload_bytes};
    return (ssize_t)(sizeof header + payload_bytes);
}

void frame_write_header(char *header, uint16_t version, uint16_t type, size_t payload_bytes)
{
    struct header fields = {htole32((uint32_t)payload_bytes), htole16(version), htole16(type)};

    memcpy(header, &fields, sizeof fields);
}
