#include "exact/basis.h"

#include "base/random.h"

#include <math.h>

/* Only the variance that the directions cover matters, and that settles long before they do. */
#define POWER_ROUNDS 2
#define MAX_HELD_OUT 252
#define MAX_SAMPLED 2046

static size_t sample_size(size_t dim, size_t queries) {
    const size_t wanted = min_u64(max_u64(2 * dim, 768), MAX_SAMPLED);
    return round_up(min_u64(wanted, divide_up(3 * queries, 4)), TILE_ROWS);
}

uint64_t basis_bytes(size_t dim, size_t max_directions) {
    const uint64_t sampled = sample_size(dim, UINT32_MAX), rows = dim + TILE_ROWS;
    return max_directions * dim * sizeof(double) +
           ((2 * sampled + MAX_HELD_OUT + LANES) * rows + LANES * sampled) * sizeof(float);
}

double basis_step_cost(size_t dim, size_t queries) {
    return (double)(sample_size(dim, queries) * dim * LANES * 2 * POWER_ROUNDS);
}

/* Samples the queries evenly, so that their order does not matter. Outliers, and those that the
 * screen cannot bound, count as zeros. */
static void take_sample(basis *b, const screen *s, const query_set *queries) {
    const size_t total = b->sampled + b->held_out;
    double *vector = b->directions;
    for (size_t i = 0, sampled = 0, held_out = 0; i < total; i++) {
        const size_t query = i * queries->count / total;
        const bool is_held_out = (i + 1) * b->held_out / total > held_out;
        screen_centre_query(s, queries, query, vector);
        if (isinf(s->biases[query]) || s->panels.terms[query].norm > s->query_frame.outlier_norm)
            memset(vector, 0, b->dim * sizeof *vector);
        if (is_held_out)
            b->held_out_square += b->kernels->sums[ANNVIL_F64].dot(vector, vector, b->dim);
        const size_t at = is_held_out ? b->sampled + held_out++ : sampled++;
        b->kernels->sums[ANNVIL_F64].narrow(vector, b->dim, b->sample + at * b->dim);
    }
    for (size_t first = 0; first < b->dim; first += LANES)
        for (size_t row = 0; row < b->sampled; row++)
            for (size_t i = first; i < first + LANES; i++)
                b->transposed[i * b->sampled + row] = b->sample[row * b->dim + i];
}

annvil_status basis_init(basis *b, const screen *s, const query_set *queries, size_t max_directions,
                         annvil_error *err) {
    const size_t sampled = sample_size(s->dim, queries->count), rows = round_up(s->dim, TILE_ROWS);
    const size_t held_out =
        round_up(min_u64(divide_up(queries->count, 4), MAX_HELD_OUT), TILE_ROWS);
    *b = (basis){.kernels = s->space->kernels,
                 .dim = s->dim,
                 .directions = alloc_aligned(max_directions * s->dim, sizeof(double)),
                 .unexplained = 1,
                 .sampled = sampled,
                 .held_out = held_out,
                 .sample = alloc_huge((sampled + held_out) * s->dim, sizeof(float)),
                 .transposed = alloc_huge(rows * sampled, sizeof(float)),
                 .columns = alloc_aligned(rows * LANES, sizeof(float)),
                 .products = alloc_aligned(max_u64(sampled, held_out) * LANES, sizeof(float))};
    if (!b->directions || !b->sample || !b->transposed || !b->columns || !b->products)
        return fail_memory(err);
    memset(b->transposed + s->dim * sampled, 0, (rows - s->dim) * sampled * sizeof(float));
    take_sample(b, s, queries);
    return ANNVIL_OK;
}

void basis_free(basis *b) {
    free(b->directions);
    free(b->sample);
    free(b->transposed);
    free(b->columns);
    free(b->products);
    *b = (basis){0};
}

static void multiply(const basis *b, const float *rows, size_t count, size_t dim,
                     const float *columns, float *products) {
    for (size_t row = 0; row < count; row += TILE_ROWS)
        b->kernels->project(rows + row * dim, dim, columns, LANES, products + row * LANES, LANES);
}

static double dot(const basis *b, const double *left, const double *right) {
    return b->kernels->sums[ANNVIL_F64].dot(left, right, b->dim);
}

/* Returns the share of its length that the direction kept. */
static double make_orthonormal(basis *b, size_t number) {
    double *restrict direction = b->directions + number * b->dim;
    const double before = dot(b, direction, direction);
    for (const double *other = b->directions; other < direction; other += b->dim) {
        const double along = dot(b, direction, other);
        for (size_t i = 0; i < b->dim; i++)
            direction[i] -= along * other[i];
    }
    const double after = dot(b, direction, direction), factor = 1 / sqrt(after);
    for (size_t i = 0; i < b->dim; i++)
        direction[i] *= factor;
    return sqrt(after / before);
}

/* Makes the columns the newest directions. A column in the span of the others is replaced by a
 * random one. */
static void orthonormalise_columns(basis *b) {
    for (size_t column = 0; column < LANES; column++) {
        double *direction = b->directions + (b->count + column) * b->dim;
        for (size_t i = 0; i < b->dim; i++)
            direction[i] = b->columns[i * LANES + column];
        while (!(make_orthonormal(b, b->count + column) > 1e-5))
            for (size_t i = 0; i < b->dim; i++)
                direction[i] = random_unit(&b->seed) - 0.5;
        for (size_t i = 0; i < b->dim; i++)
            b->columns[i * LANES + column] = (float)direction[i];
    }
}

void basis_grow(basis *b) {
    /* Sampled vectors already lean the right way, which saves half a round. */
    for (size_t column = 0; column < LANES; column++) {
        const float *vector = b->sample + random_below(&b->seed, b->sampled) * b->dim;
        for (size_t i = 0; i < b->dim; i++)
            b->columns[i * LANES + column] = vector[i];
    }
    orthonormalise_columns(b);
    for (int round = 0; round < POWER_ROUNDS; round++) {
        multiply(b, b->sample, b->sampled, b->dim, b->columns, b->products);
        multiply(b, b->transposed, b->dim, b->sampled, b->products, b->columns);
        orthonormalise_columns(b);
    }
    b->count += LANES;
    multiply(b, b->sample + b->sampled * b->dim, b->held_out, b->dim, b->columns, b->products);
    double explained = 0;
    for (size_t i = 0; i < b->held_out * LANES; i++)
        explained += (double)b->products[i] * b->products[i];
    b->unexplained = b->held_out_square > 0 ? b->unexplained - explained / b->held_out_square : 1;
}

void basis_rotate(basis *b, size_t count) {
    for (size_t gap = 1; gap < count; gap *= 2)
        for (size_t first = 0; first + gap < count; first++) {
            double *restrict left = b->directions + first * b->dim;
            double *restrict right = left + gap * b->dim;
            for (size_t i = 0; i < b->dim && !(first & gap); i++) {
                const double sum = left[i] + right[i], difference = left[i] - right[i];
                left[i] = sum * M_SQRT1_2;
                right[i] = difference * M_SQRT1_2;
            }
        }
}
