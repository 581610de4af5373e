/* A cheaper screen ahead of the int8 one, for many queries. A vector is replaced by its leading
 * principal components and the length of what they leave, which can only raise a dot product.
 * The same tile, biases and thresholds then serve in fewer dimensions (docs/oracle.md). */
#pragma once

#include "exact/basis.h"

#define MAX_PREFIX_WIDTH 512

typedef struct prefix_screen {
    const screen *full;
    size_t width;   /* the components, and one for the rest; 0 if there is no such screen */
    float *columns; /* the directions, as `project` takes them */
    double drift;   /* bounds the error of a projection, relative to the vector's length */
    panels panels;
    /* The queries' full codes once more, for single pairs. */
    int8_t *codes;
    int32_t *offsets;
} prefix_screen;

/* The memory that the prefix needs, apart from what each query and each row of a block take. */
uint64_t prefix_fixed_bytes(size_t dim, unsigned threads);
size_t prefix_bytes_per_query(size_t dim);
size_t max_prefix_width(size_t dim);

/* Overwrites `b`, which has at least `width` directions. Call prefix_free whether or not this
 * succeeds. */
annvil_status prefix_init(prefix_screen *p, const screen *full, const query_set *queries, basis *b,
                          size_t width, task *t);
void prefix_free(prefix_screen *p);

/* Vectors wait here until they fill a tile. */
typedef struct prefix_stage {
    float *vectors, *components;
    double squares[TILE_ROWS];
    size_t count;
} prefix_stage;

/* Returns false if out of memory. Call prefix_stage_free either way. */
bool prefix_stage_init(prefix_stage *stage, const prefix_screen *p);
void prefix_stage_free(prefix_stage *stage);
/* Pass NULL for a vector that the full screen cannot bound. */
void prefix_stage_add(prefix_stage *stage, const prefix_screen *p, const double *centred_vector);
/* Encodes the waiting vectors, with the biases of their `full` terms. */
void prefix_stage_flush(prefix_stage *stage, const prefix_screen *p, int offset,
                        const row_terms *full, row_terms *terms, uint8_t *codes);

/* The full screen's test for one pair, given the dot product of its codes. */
static inline bool full_codes_pass(const prefix_screen *p, size_t query, float threshold,
                                   int32_t dot, row_terms x) {
    const row_terms q = p->full->panels.terms[query];
    const float product = q.step * (x.step * (float)(dot - p->offsets[query]));
    return product - x.bias + q.norm * x.error + q.error * x.norm >= threshold;
}
