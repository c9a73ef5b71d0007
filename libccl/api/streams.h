/* What the streams of all vendors have in common. */
#ifndef API_STREAMS_H
#define API_STREAMS_H

#include <ccl.h>

#include "driver/accel.h"

/* Takes the accel over, also if it fails. The other arguments must be good. */
onecclResult_t streams_create_on(struct accel *accel, cclStream_t *stream, unsigned flags);

#endif
