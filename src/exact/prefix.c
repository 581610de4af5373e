#include "exact/prefix.h"

#include <math.h>

/* Outweighs what a projection, or a squared length, loses to underflow. */
#define MIN_DRIFT 0x1p-100

size_t max_prefix_width(size_t dim) {
    return min_u64(dim / 2 / LANES * LANES, MAX_PREFIX_WIDTH);
}

uint64_t prefix_fixed_bytes(size_t dim, unsigned threads) {
    const uint64_t width = max_prefix_width(dim), stage = TILE_ROWS * (dim + width);
    return basis_bytes(dim, width) + (width * dim + threads * stage) * sizeof(float);
}

size_t prefix_bytes_per_query(size_t dim) {
    return panels_bytes_per_query(max_prefix_width(dim)) + dim + sizeof(int32_t);
}

bool prefix_stage_init(prefix_stage *stage, const prefix_screen *p) {
    *stage = (prefix_stage){.vectors = alloc_zeroed(TILE_ROWS * p->full->dim, sizeof(float)),
                            .components = alloc_aligned(TILE_ROWS * p->width, sizeof(float))};
    return stage->vectors && stage->components;
}

void prefix_stage_free(prefix_stage *stage) {
    free(stage->vectors);
    free(stage->components);
}

void prefix_stage_add(prefix_stage *stage, const prefix_screen *p, const double *centred_vector) {
    const sum_kernels *sums = &p->full->space->kernels->sums[ANNVIL_F64];
    const size_t dim = p->full->dim, at = stage->count++;
    stage->squares[at] = centred_vector ? sums->dot(centred_vector, centred_vector, dim) : 0;
    if (centred_vector)
        sums->narrow(centred_vector, dim, stage->vectors + at * dim);
    else
        memset(stage->vectors + at * dim, 0, dim * sizeof(float));
}

static row_terms encode(const prefix_screen *p, const float *components, double square, int offset,
                        uint8_t *codes) {
    static const double origin[MAX_PREFIX_WIDTH];
    const kernels *k = p->full->space->kernels;
    double reduced[MAX_PREFIX_WIDTH];
    const double drift = p->drift * sqrt(square) + MIN_DRIFT;
    const double shortest = sqrt(k->sums[ANNVIL_F32].widen(components, p->width, reduced)) - drift;
    const double rest = square * (1 + 0x1p-30) - (shortest > 0 ? shortest * shortest : 0);
    reduced[p->width - 1] = sqrt(rest) + MIN_DRIFT;
    return screen_quantise(k, reduced, p->width, k->centre(reduced, origin, 1, 1, p->width), drift,
                           offset, codes);
}

void prefix_stage_flush(prefix_stage *stage, const prefix_screen *p, int offset,
                        const row_terms *full, row_terms *terms, uint8_t *codes) {
    const size_t dim = p->full->dim, width = p->width;
    p->full->space->kernels->project(stage->vectors, dim, p->columns, width, stage->components,
                                     width);
    for (size_t i = 0; i < stage->count; i++) {
        terms[i] =
            encode(p, stage->components + i * width, stage->squares[i], offset, codes + i * width);
        terms[i].bias = full[i].bias;
    }
    stage->count = 0;
}

/* Rounds the directions to float32, and measures how far from orthonormal that leaves them. */
static void take_directions(prefix_screen *p, basis *b) {
    const size_t dim = b->dim, count = p->width - 1;
    double squared_deviation = 0;
    basis_rotate(b, count);
    memset(p->columns, 0, p->width * dim * sizeof *p->columns);
    for (size_t number = 0; number < count; number++) {
        double *direction = b->directions + number * dim;
        float *column = p->columns + number / LANES * LANES * dim + number % LANES;
        for (size_t i = 0; i < dim; i++)
            direction[i] = column[i * LANES] = (float)direction[i];
        for (size_t other = 0; other <= number; other++) {
            const double deviation =
                b->kernels->sums[ANNVIL_F64].dot(direction, b->directions + other * dim, dim) -
                (other == number);
            squared_deviation += 2 * deviation * deviation;
        }
    }
    const double delta = sqrt(squared_deviation) + 0x1p-20;
    p->drift = delta + (1 + delta) * sqrt((double)count) * (double)(dim + 2) * 0x1.04p-24;
}

static void keep_full_codes(prefix_screen *p, size_t query) {
    const panels *full = &p->full->panels;
    const size_t width = full->shape->panel_width;
    int8_t *codes = p->codes + query * full->dim;
    int32_t sum = 0;
    panel_load(full->shape, full->dim, panel_at(full, query / width), query % width, codes);
    for (size_t i = 0; i < full->dim; i++)
        sum += codes[i];
    p->offsets[query] = sum * full->shape->row_offset;
}

static void encode_tile_of_queries(prefix_screen *p, const query_set *queries, size_t first,
                                   prefix_stage *stage, double *scratch) {
    const size_t count = min_u64(TILE_ROWS, queries->count - first);
    row_terms terms[TILE_ROWS] = {{0}};
    uint8_t codes[TILE_ROWS * MAX_PREFIX_WIDTH];
    for (size_t query = first; query < first + count; query++) {
        screen_centre_query(p->full, queries, query, scratch);
        prefix_stage_add(stage, p, isinf(p->full->biases[query]) ? NULL : scratch);
        keep_full_codes(p, query);
    }
    prefix_stage_flush(stage, p, 0, p->full->panels.terms + first, terms, codes);
    for (size_t i = 0; i < count; i++)
        panels_store(&p->panels, first + i, codes + i * p->width, terms[i]);
}

typedef struct query_encoding {
    prefix_screen *prefix;
    const query_set *queries;
} query_encoding;

static annvil_status encode_queries(void *state, work_chunk c, annvil_error *err) {
    const query_encoding *e = state;
    prefix_stage stage;
    double *scratch = alloc_aligned(e->prefix->full->dim, sizeof *scratch);
    const bool allocated = prefix_stage_init(&stage, e->prefix) && scratch;
    for (size_t first = c.first; allocated && first < c.end; first += TILE_ROWS)
        encode_tile_of_queries(e->prefix, e->queries, first, &stage, scratch);
    prefix_stage_free(&stage);
    free(scratch);
    return allocated ? ANNVIL_OK : fail_memory(err);
}

annvil_status prefix_init(prefix_screen *p, const screen *full, const query_set *queries, basis *b,
                          size_t width, task *t) {
    *p = (prefix_screen){.full = full,
                         .width = width,
                         .columns = alloc_aligned(width * full->dim, sizeof(float)),
                         .codes = alloc_huge(queries->count, full->dim),
                         .offsets = alloc_aligned(queries->count, sizeof(int32_t))};
    TRY(panels_init(&p->panels, full->panels.shape, width, queries->count, t->err));
    if (!p->columns || !p->codes || !p->offsets)
        return fail_memory(t->err);
    take_directions(p, b);
    return for_query_chunks(queries->count, encode_queries, &(query_encoding){p, queries}, t);
}

void prefix_free(prefix_screen *p) {
    free(p->columns);
    panels_free(&p->panels);
    free(p->codes);
    free(p->offsets);
    *p = (prefix_screen){0};
}
