/* HMAC-SHA-256 (RFC 2104, FIPS 180-4). It is here because libccl links the C library alone. */
#ifndef WIRE_HMAC_H
#define WIRE_HMAC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HMAC_BYTES = 32
};

void hmac_compute(const void *key, size_t key_bytes, const void *data, size_t bytes,
                  uint8_t code[HMAC_BYTES]);

/* Takes the same time wherever the two differ. */
bool hmac_equal(const uint8_t left[HMAC_BYTES], const uint8_t right[HMAC_BYTES]);

#endif
