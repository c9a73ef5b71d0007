#include "wire/hmac.h"

#include <endian.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64
};

struct sha256 {
    uint32_t state[8];
    uint8_t block[BLOCK_BYTES];
    uint64_t bytes;
};

/* The fractions of the square roots of the first 8 primes, and of the cube roots of 64. */
static const struct sha256 EMPTY = {.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                              0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
static const uint32_t ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t word, int bits)
{
    return word >> bits | word << (32 - bits);
}

static void compress(struct sha256 *hash)
{
    uint32_t w[64];
    uint32_t v[8];

    memcpy(w, hash->block, BLOCK_BYTES);
    for (int i = 0; i < 16; i++)
        w[i] = be32toh(w[i]);
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
               w[i - 7] + (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
    memcpy(v, hash->state, sizeof v);
    for (int i = 0; i < 64; i++) {
        uint32_t first = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) +
                         ((v[4] & v[5]) ^ (~v[4] & v[6])) + ROUND_CONSTANTS[i] + w[i];
        uint32_t second = (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) +
                          ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));

        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += first;
        v[0] = first + second;
    }
    for (int i = 0; i < 8; i++)
        hash->state[i] += v[i];
}

static void absorb(struct sha256 *hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        hash->block[hash->bytes++ % BLOCK_BYTES] = ((const uint8_t *)data)[i];
        if (hash->bytes % BLOCK_BYTES == 0)
            compress(hash);
    }
}

static void finish(struct sha256 *hash, uint8_t digest[HMAC_BYTES])
{
    uint64_t bits = htobe64(hash->bytes * 8);

    absorb(hash, "\x80", 1);
    while (hash->bytes % BLOCK_BYTES != BLOCK_BYTES - sizeof bits)
        absorb(hash, "", 1);
    absorb(hash, &bits, sizeof bits);
    for (int i = 0; i < 8; i++)
        hash->state[i] = htobe32(hash->state[i]);
    memcpy(digest, hash->state, HMAC_BYTES);
}

static void hash_with_key(const uint8_t key[BLOCK_BYTES], uint8_t pad, const void *data,
                          size_t bytes, uint8_t digest[HMAC_BYTES])
{
    struct sha256 hash = EMPTY;

    for (int i = 0; i < BLOCK_BYTES; i++)
        absorb(&hash, &(uint8_t){key[i] ^ pad}, 1);
    absorb(&hash, data, bytes);
    finish(&hash, digest);
}

void hmac_compute(const void *key, size_t key_bytes, const void *data, size_t bytes,
                  uint8_t code[HMAC_BYTES])
{
    uint8_t block[BLOCK_BYTES] = {0};

    if (key_bytes > BLOCK_BYTES) {
        struct sha256 hash = EMPTY;

        absorb(&hash, key, key_bytes);
        finish(&hash, block);
    } else {
        memcpy(block, key, key_bytes);
    }
    hash_with_key(block, 0x36, data, bytes, code);
    hash_with_key(block, 0x5c, code, HMAC_BYTES, code);
}

bool hmac_equal(const uint8_t left[HMAC_BYTES], const uint8_t right[HMAC_BYTES])
{
    volatile uint8_t difference = 0;

    for (int i = 0; i < HMAC_BYTES; i++)
        difference |= left[i] ^ right[i];
    return difference == 0;
}
