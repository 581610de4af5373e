#include "index/transform.h"

#include <math.h>

annvil_status transformer_init(transformer *t, const transform_chain *chain, uint32_t dim,
                               annvil_error *err) {
    size_t widest = dim;
    for (size_t i = 0; i < chain->count; i++)
        widest = max_u64(widest, chain->steps[i].out_dim);
    *t = (transformer){.chain = chain,
                       .input = alloc_aligned(padded_dim(widest), sizeof *t->input),
                       .output = alloc_aligned(widest, sizeof *t->output)};
    return t->input && t->output ? kernels_choose(&t->kernels, err) : fail_memory(err);
}

void transformer_free(transformer *t) {
    free(t->input);
    free(t->output);
}

static double output_at(const transformer *t, const transform *step, double length, size_t i) {
    const double offset = step->offset ? scalar_at(step->offset, ANNVIL_F32, i) : 0;
    switch (step->kind) {
    case TRANSFORM_LINEAR:
        return offset + t->kernels->sums[ANNVIL_F32].dot(
                            t->input, step->table + i * step->in_dim * sizeof(float), step->in_dim);
    case TRANSFORM_CENTRE:
        return t->input[i] - offset;
    case TRANSFORM_NORMALISE:
        return length > 0 ? t->input[i] / length : 0;
    default: {
        const int32_t picked = (int32_t)load_uint(step->table + 4 * i, 4);
        return picked < 0 ? 0 : t->input[picked];
    }
    }
}

const float *transformer_apply(transformer *t, const void *vector, annvil_dtype dtype,
                               uint32_t dim) {
    t->kernels->sums[dtype].widen(vector, dim, t->input);
    for (size_t i = 0; i < dim; i++)
        t->output[i] = (float)t->input[i];
    for (const transform *step = t->chain->steps; step < t->chain->steps + t->chain->count;
         step++) {
        const double length =
            sqrt(t->kernels->sums[ANNVIL_F32].widen(t->output, step->in_dim, t->input));
        for (size_t i = 0; i < step->out_dim; i++)
            t->output[i] = (float)output_at(t, step, length, i);
    }
    return t->output;
}
