/* From the keys that a library answers with to the index's positions. */
#pragma once

#include "engines/engine.h"

typedef struct key_map {
    struct keyed_position *entries; /* by key */
    size_t count;
} key_map;

/* The caller frees `entries`. */
annvil_status key_map_build(key_map *map, const annvil_index *index, annvil_error *err);
/* NO_NEIGHBOUR for a key that no live entry has. */
uint64_t key_map_find(const key_map *map, uint64_t key);
