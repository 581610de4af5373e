/* The nearest members of some lists, for many points at once, by the int8 tile. The codes suit
 * every instruction set's tile and ties go to the lower id, so the answers are the same on every
 * CPU. */
#pragma once

#include "index/coder.h"

/* A centred vector of padded_dim doubles, its largest absolute value, and its squared length.
 */
typedef struct tile_point {
    const double *vector;
    double peak;
    float bias;
} tile_point;

/* Each list starts a new panel, and has a slot for each member in the arrays that follow. */
typedef struct panel_lists {
    const kernels *kernels;
    size_t dim, stride;
    uint32_t count;
    uint64_t *first_slot; /* of each list, and then the number of slots */
    uint32_t *lengths;    /* searches see only so many of each list's members */
    int8_t *panels;
    uint32_t *ids;
    float *steps, *biases;
} panel_lists;

/* Makes room for lists of those sizes, whose lengths start at 0. Call panel_lists_free whether or
 * not this succeeds. */
annvil_status panel_lists_init(panel_lists *lists, const kernels *k, size_t dim,
                               const uint32_t *sizes, uint32_t count, annvil_error *err);
void panel_lists_free(panel_lists *lists);
/* `codes` is scratch. */
void panel_lists_store(const panel_lists *lists, uint64_t slot, tile_point point, uint8_t *codes);

/* One thread's points, each with the ranking keys of its nearest members so far. */
typedef struct tile_searcher {
    const kernels *kernels;
    size_t dim, keep, room;
    uint8_t *codes;
    point_terms *terms;
    uint64_t *keys, *spare_keys;
    uint32_t *key_counts;
    uint8_t *gathered;
} tile_searcher;

/* Call tile_searcher_free whether or not this succeeds. */
annvil_status tile_searcher_init(tile_searcher *s, const kernels *k, size_t dim, size_t max_points,
                                 size_t max_keep, annvil_error *err);
void tile_searcher_free(tile_searcher *s);
void tile_searcher_set(tile_searcher *s, size_t number, tile_point point);
/* Forgets what the first `count` points have found. Each will keep that many members. */
void tile_searcher_begin(tile_searcher *s, size_t count, size_t keep);
void tile_searcher_scan(tile_searcher *s, const panel_lists *lists, uint32_t list,
                        const uint32_t *points, size_t count);
/* The ranking keys of a point's nearest members, in no order. */
uint64_t *tile_searcher_result(tile_searcher *s, size_t point, size_t *count);
