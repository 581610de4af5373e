/* What an index does to a vector before it stores or searches for it. */
#pragma once

#include "kernels/kernels.h"

#define MAX_TRANSFORMS 16

typedef enum transform_kind {
    TRANSFORM_LINEAR,    /* table: float32, out_dim x in_dim; then adds the offset, if any */
    TRANSFORM_CENTRE,    /* subtracts the offset */
    TRANSFORM_NORMALISE, /* to unit length; a zero vector stays zero */
    TRANSFORM_PICK       /* table: an int32 input for each output, negative for a zero */
} transform_kind;

/* A view into an index's file. */
typedef struct transform {
    transform_kind kind;
    uint32_t in_dim, out_dim;
    const uint8_t *table;
    const uint8_t *offset; /* float32 */
} transform;

typedef struct transform_chain {
    transform steps[MAX_TRANSFORMS];
    size_t count;
} transform_chain;

/* One thread's scratch. */
typedef struct transformer {
    const transform_chain *chain;
    const kernels *kernels;
    double *input;
    float *output;
} transformer;

/* Call transformer_free whether or not this succeeds. */
annvil_status transformer_init(transformer *t, const transform_chain *chain, uint32_t dim,
                               annvil_error *err);
void transformer_free(transformer *t);
/* Each step works in float64 and rounds to float32. The result lasts until the next call. */
const float *transformer_apply(transformer *t, const void *vector, annvil_dtype dtype,
                               uint32_t dim);
