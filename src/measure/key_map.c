#include "measure/key_map.h"

typedef struct keyed_position {
    uint64_t key, position; /* the key first, for compare_u64 */
} keyed_position;

annvil_status key_map_build(key_map *map, const annvil_index *index, annvil_error *err) {
    *map = (key_map){alloc_aligned(index->count, sizeof *map->entries), 0};
    if (!map->entries)
        return fail_memory(err);
    for (uint64_t position = 0; position < index->count; position++)
        if (!bitset_has(index->removed, position))
            map->entries[map->count++] = (keyed_position){index_key(index, position), position};
    qsort(map->entries, map->count, sizeof *map->entries, compare_u64);
    return ANNVIL_OK;
}

uint64_t key_map_find(const key_map *map, uint64_t key) {
    const keyed_position *found =
        bsearch(&key, map->entries, map->count, sizeof *map->entries, compare_u64);
    return found && key != NO_NEIGHBOUR ? found->position : NO_NEIGHBOUR;
}
