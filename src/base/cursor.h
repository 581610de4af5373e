/* A bounded little-endian reader. An overrun yields zeros and stays flagged. */
#pragma once

#include "base/memory.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "files are used in place, which takes a 64-bit little-endian machine");

typedef struct cursor {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t at;
    bool overrun;
} cursor;

/* An unsigned number of 1 to 8 bytes, at any alignment. */
static inline uint64_t load_uint(const void *bytes, size_t width) {
    uint64_t value = 0;
    memcpy(&value, bytes, width);
    return value;
}

static inline cursor cursor_over(const void *bytes, uint64_t size) {
    return (cursor){.bytes = bytes, .size = size};
}

static inline uint64_t cursor_left(const cursor *c) {
    return c->size - c->at;
}

/* Steps over `count` items and returns the first, or NULL if they are not all there. */
static inline const uint8_t *cursor_take(cursor *c, uint64_t count, uint64_t item_size) {
    const uint64_t size = size_product(count, item_size);
    if (c->overrun || size > cursor_left(c)) {
        c->overrun = true;
        return NULL;
    }
    c->at += size;
    return c->bytes + c->at - size;
}

static inline uint64_t cursor_uint(cursor *c, size_t width) {
    const uint8_t *bytes = cursor_take(c, 1, width);
    return bytes ? load_uint(bytes, width) : 0;
}
