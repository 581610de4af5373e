/* Checks every kernel that this CPU can run against the portable one, and that against wider
 * arithmetic. Each tail length is tried, with rows that end at an unreadable page or lie at odd
 * addresses. An argument names an instruction set that must be among those checked. */
#include "kernels/kernels.h"
#include "support.h"

#include <sys/mman.h>

#define LONGEST ANNVIL_MAX_DIM
#define REGION ((size_t)LONGEST * 8 + 65536)

static uint64_t seed;
static uint8_t *guard_page;
static double query[LONGEST], wide[LONGEST], expected_wide[LONGEST], mean[LONGEST];

static uint8_t *before_guard(size_t size, size_t gap) {
    return guard_page - size - gap;
}

static void fill_doubles(double *values, size_t dim) {
    for (size_t i = 0; i < padded_dim(dim); i++)
        values[i] = i < dim ? random_bell(&seed) : 0;
}

static void check_sums(const kernels *k, annvil_dtype dtype, size_t dim) {
    uint8_t *row = before_guard(dim * dtype_size(dtype), random_below(&seed, 2));
    long double dot = 0, size = 0, distance = 0;
    fill_doubles(query, dim);
    for (size_t i = 0; i < dim; i++) {
        store_scalar(row, dtype, i, random_bell(&seed) * (i % 7 == 3 ? 1e-6 : 1));
        const long double x = scalar_at(row, dtype, i);
        dot += query[i] * x;
        size += fabsl(query[i] * x);
        distance += (query[i] - x) * (query[i] - x);
    }
    const sum_kernels *ours = &k->sums[dtype], *portable = &kernels_scalar.sums[dtype];
    const double gamma = (double)(dim + 16) * 0x1p-53;
    const double square = portable->widen(row, dim, expected_wide);
    double our_square;
#define CHECK_SUM(condition) CHECK(condition, "%s, %s, %zu", k->isa, dtype_name(dtype), dim)
    CHECK_SUM(fabsl(portable->dot(query, row, dim) - dot) <= gamma * size);
    CHECK_SUM(fabsl(portable->squared_distance(query, row, dim) - distance) <= gamma * distance);
    CHECK_SUM(ours->dot(query, row, dim) == portable->dot(query, row, dim));
    CHECK_SUM(ours->squared_distance(query, row, dim) ==
              portable->squared_distance(query, row, dim));
    CHECK_SUM(ours->dot_and_square(query, row, dim, &our_square) == portable->dot(query, row, dim));
    CHECK_SUM(our_square == square && ours->widen(row, dim, wide) == square);
    if (dtype == ANNVIL_F32) {
        const sum_pair cosine = k->prefetching_sums(ANNVIL_COSINE, query, row, dim, row);
        CHECK_SUM(cosine.main == portable->dot(query, row, dim) && cosine.square == square);
        CHECK_SUM(k->prefetching_sums(ANNVIL_IP, query, row, dim, row).main == cosine.main);
        CHECK_SUM(k->prefetching_sums(ANNVIL_L2, query, row, dim, row).main ==
                  portable->squared_distance(query, row, dim));
    }
    for (size_t i = 0; i < padded_dim(dim); i++)
        CHECK_SUM(wide[i] == (i < dim ? scalar_at(row, dtype, i) : 0));
    static float narrow[LONGEST];
    ours->narrow(row, dim, narrow);
    for (size_t i = 0; i < padded_dim(dim); i++)
        CHECK_SUM(narrow[i] == (float)wide[i]);
}

static void check_sum_tile(const kernels *k, size_t length, bool holds_floats) {
    static double vectors[SUM_TILE_QUERIES + MAX_SUM_TILE_ROWS - 1][LONGEST];
    const size_t dim = padded_dim(length);
    double *last = (double *)before_guard(dim * sizeof *last, 0);
    sum_tile t = {dim,
                  {vectors[0], vectors[1]},
                  .rows = {vectors[2], vectors[3], last, vectors[4], vectors[5]}};
    t.has_exact_terms = holds_floats;
    for (size_t v = 0; v <= COUNT_OF(vectors); v++) {
        double *values = v < COUNT_OF(vectors) ? vectors[v] : last;
        fill_doubles(values, length);
        for (size_t i = 0; holds_floats && i < length; i++)
            values[i] = (float)values[i];
    }
    const sum_kernels *portable = &kernels_scalar.sums[ANNVIL_F64];
    for (int by_product = 1; by_product >= 0; by_product--) {
        /* A squared difference is exact where one side is zero. */
        for (size_t i = 0; holds_floats && !by_product && i < length; i++)
            if (random_below(&seed, 2))
                vectors[0][i] = vectors[1][i] = 0;
            else
                for (size_t r = 0; r < MAX_SUM_TILE_ROWS; r++)
                    ((double *)t.rows[r])[i] = 0;
        k->tile_sums(by_product ? ANNVIL_IP : ANNVIL_L2, &t);
        for (size_t q = 0; q < SUM_TILE_QUERIES; q++)
            for (size_t r = 0; r < k->sum_tile_rows; r++)
                CHECK(t.sums[q][r] == (by_product ? portable->dot : portable->squared_distance)(
                                          t.queries[q], t.rows[r], length),
                      "%s, %zu", k->isa, length);
    }
}

static void check_bytes(const kernels *k, size_t dim, bool extreme) {
    static int16_t words[LONGEST];
    static uint8_t other[LONGEST];
    uint8_t *row = before_guard(dim, 0);
    byte_sums as_signed = {0, 0}, as_unsigned = {0, 0};
    uint32_t differing = 0;
    for (size_t i = 0; i < dim; i++) {
        row[i] = extreme ? 255 : (uint8_t)random_bits(&seed);
        other[i] = (uint8_t)random_bits(&seed);
        words[i] = (int16_t)(extreme ? 255 : (int)random_below(&seed, 384) - 128);
        const int64_t x = row[i] < 128 ? row[i] : row[i] - 256, u = row[i];
        as_signed = (byte_sums){as_signed.dot + words[i] * x, as_signed.square + x * x};
        as_unsigned = (byte_sums){as_unsigned.dot + words[i] * u, as_unsigned.square + u * u};
        for (int bit = 0; bit < 8; bit++)
            differing += (row[i] ^ other[i]) >> bit & 1;
    }
    const byte_sums s = k->signed_bytes(words, row, dim), u = k->unsigned_bytes(words, row, dim);
    CHECK(s.dot == as_signed.dot && s.square == as_signed.square, "%s, %zu", k->isa, dim);
    CHECK(u.dot == as_unsigned.dot && u.square == as_unsigned.square, "%s, %zu", k->isa, dim);
    CHECK(k->hamming(other, row, dim) == differing, "%s, %zu", k->isa, dim);
    CHECK(k->checksum(dim, row, dim) == kernels_scalar.checksum(dim, row, dim), "%s, %zu", k->isa,
          dim);
}

static void check_byte_dot(const kernels *k, size_t dim, bool extreme) {
    static int8_t values[LONGEST];
    uint8_t *row = before_guard(dim, 0);
    const bool is_unsigned = k->shape.row_offset != 0;
    int64_t dot = 0;
    for (size_t i = 0; i < dim; i++) {
        row[i] = !extreme ? (uint8_t)random_bits(&seed) : is_unsigned ? 255 : 128;
        values[i] = (int8_t)(extreme ? -128 : (int)random_below(&seed, 256) - 128);
        dot += (int64_t)values[i] * (is_unsigned || row[i] < 128 ? row[i] : row[i] - 256);
    }
    int32_t found;
    k->byte_dots(values, row, dim, (pair_list){&(query_row){0, 0}, 1}, &found);
    CHECK(found == dot, "%s, %zu", k->isa, dim);
}

static bool near(double value, double expected) {
    return fabs(value - expected) <= 1e-11 * fabs(expected) + 1e-20;
}

static void check_encoding(const kernels *k, size_t length) {
    static uint8_t expected_codes[LONGEST];
    const size_t dim = padded_dim(length);
    fill_doubles(wide, length);
    fill_doubles(mean, length);
    memcpy(expected_wide, wide, dim * sizeof *wide);
    const centred ours = k->centre(wide, mean, 0.3, 4, dim);
    const centred portable = kernels_scalar.centre(expected_wide, mean, 0.3, 4, dim);
    CHECK(ours.peak == portable.peak && near(ours.square, portable.square), "%s, %zu", k->isa, dim);
    CHECK(memcmp(wide, expected_wide, dim * sizeof *wide) == 0, "%s, %zu", k->isa, dim);
    const double common = k->common_step(wide, dim, ours.peak);
    CHECK(common == kernels_scalar.common_step(wide, dim, ours.peak) &&
              common >= k->finest_step(wide, dim, ours.peak),
          "%s, %zu", k->isa, dim);
    const double inverse = 1 / k->finest_step(wide, dim, ours.peak);
    for (int offset = 0; offset <= k->shape.row_offset;
         offset += k->shape.code_peak > 90 ? 128 : 90) {
        uint8_t *codes = before_guard(dim, 0);
        CHECK(near(k->quantise(wide, inverse, offset, dim, codes),
                   kernels_scalar.quantise(wide, inverse, offset, dim, expected_codes)),
              "%s, %zu", k->isa, dim);
        CHECK(memcmp(codes, expected_codes, dim) == 0, "%s, %zu", k->isa, dim);
    }
}

/* Vector 0 is flat and vector 1 its opposite, which drives sums to their limits; 2 is two spikes
 * side by side, which drives a pair of products there. */
static void encode_example(const kernels *k, size_t which, size_t dim, int offset, uint8_t *codes) {
    double peak = 0;
    for (size_t i = 0; i < dim; i++) {
        wide[i] = which == 0 ? 1 : which == 1 ? -1 : which == 2 ? i < 2 : random_bell(&seed);
        wide[i] += which == 3 ? 3 : 0;
        peak = fmax(peak, fabs(wide[i]));
    }
    k->quantise(wide, 1 / k->finest_step(wide, dim, peak), offset, dim, codes);
}

/* Each row's limit is one of its own distances. */
static void check_tile_distances(const kernels *k, const tile *t,
                                 float dots[TILE_ROWS][MAX_PANEL_WIDTH]) {
    const size_t width = k->shape.panel_width;
    float terms[2][MAX_PANEL_WIDTH], expected[TILE_ROWS * MAX_PANEL_WIDTH] = {0},
                                                          distances[TILE_ROWS * MAX_PANEL_WIDTH];
    point_terms x[TILE_ROWS];
    CHECK(width > 0, "%s has no panel", k->isa);
    for (size_t c = 0; c < width; c++) {
        terms[0][c] = (float)random_unit(&seed);
        terms[1][c] = (float)random_unit(&seed);
    }
    for (size_t r = 0; r < TILE_ROWS; r++) {
        x[r] = (point_terms){(float)random_unit(&seed), (float)random_unit(&seed), 0};
        for (size_t c = 0; c < width; c++)
            expected[r * width + c] =
                (x[r].bias + terms[1][c]) - 2 * (x[r].step * terms[0][c]) * dots[r][c];
        x[r].limit = expected[r * width + random_below(&seed, width)];
    }
    uint64_t passed[TILE_ROWS];
    k->tile_distances(
        &(distance_tile){t->shape, t->dim, t->row_codes, x, t->panel_codes, terms[0], terms[1]}, 1,
        distances, passed);
    for (size_t i = 0; i < TILE_ROWS * width; i++)
        CHECK(distances[i] == expected[i] &&
                  (passed[i / width] >> i % width & 1) == (expected[i] <= x[i / width].limit),
              "%s, %zu, pair %zu", k->isa, t->dim, i);
}

static void check_tile(const kernels *k, size_t dim) {
    const tile_shape *shape = &k->shape;
    const size_t width = shape->panel_width;
    uint8_t *rows = before_guard(TILE_ROWS * dim, 0);
    int8_t *panel = alloc_aligned(panel_bytes(shape, dim), 1), *codes = alloc_aligned(dim, 1);
    CHECK(panel && codes, "out of memory");
    float dots[TILE_ROWS][MAX_PANEL_WIDTH];
    row_terms x[TILE_ROWS];
    panel_terms q;
    for (size_t r = 0; r < TILE_ROWS; r++) {
        encode_example(k, r, dim, shape->row_offset, rows + r * dim);
        x[r] = (row_terms){.step = 2};
    }
    for (size_t c = 0; c < width; c++) {
        encode_example(k, (c + dim / LANES) % width, dim, 0, (uint8_t *)codes);
        panel_store(shape, dim, codes, c, panel);
        static int8_t loaded[LONGEST];
        panel_load(shape, dim, panel, c, loaded);
        for (size_t i = 0; i < dim; i++)
            CHECK(loaded[i] == codes[i], "%s, %zu", k->isa, dim);
        for (size_t r = 0; r < TILE_ROWS; r++) {
            int64_t dot = 0;
            for (size_t i = 0; i < dim; i++)
                dot += (int64_t)codes[i] * (int8_t)(uint8_t)(rows[r * dim + i] - shape->row_offset);
            dots[r][c] = (float)dot;
        }
        q.step[c] = 0.5F;
        q.norm[c] = (float)(c + 1);
        q.error[c] = (float)(c % 5);
    }
    /* With these terms every step is exact, so the threshold can be set on the very result. */
    for (size_t r = 0; r < TILE_ROWS && dim <= 1024; r++)
        x[r] = (row_terms){2, (float)(r + 2), (float)(r % 3), (float)(7 * r)};
    const tile t = {shape, dim, rows, x, panel, &q};
    check_tile_distances(k, &t, dots);
    for (size_t r = 0; r < TILE_ROWS; r++) {
        const uint64_t too_high = random_bits(&seed), all = low_bits(width);
        for (size_t c = 0; c < width; c++) {
            q.threshold[c] =
                dots[r][c] - x[r].bias + q.norm[c] * x[r].error + q.error[c] * x[r].norm;
            if (too_high >> c & 1)
                q.threshold[c] = nextafterf(q.threshold[c], INFINITY);
        }
        uint64_t ours[TILE_ROWS], portable[TILE_ROWS];
        k->screen(&t, 1, ours);
        kernels_scalar.screen(&t, 1, portable);
        CHECK(ours[r] == (~too_high & all), "%s, %zu, row %zu", k->isa, dim, r);
        CHECK(memcmp(ours, portable, sizeof ours) == 0, "%s, %zu, row %zu", k->isa, dim, r);
    }
    free(panel);
    free(codes);
}

/* Small integers, so that every order of adding gives the same sums. */
static float *integer_floats(size_t count) {
    float *values = alloc_aligned(count, sizeof *values);
    CHECK(values, "out of memory");
    for (size_t i = 0; i < count; i++)
        values[i] = (float)random_below(&seed, 15) - 7;
    return values;
}

static float plain_dot(const float *a, const float *b, size_t b_stride, size_t dim) {
    float dot = 0;
    for (size_t i = 0; i < dim; i++)
        dot += a[i] * b[i * b_stride];
    return dot;
}

static void check_float_loops(const kernels *k, size_t length) {
    const size_t dim = padded_dim(length), count = 1 + length % MAX_FLOAT_QUERIES;
    const size_t width = (1 + length % 3) * LANES;
    float *rows = integer_floats(TILE_ROWS * dim),
          *others = integer_floats(max_u64(MAX_FLOAT_QUERIES, width) * dim);
    float products[TILE_ROWS][3 * LANES + 3];
    k->project(rows, length, others, width, products[0], COUNT_OF(products[0]));
    for (size_t r = 0; r < TILE_ROWS; r++)
        for (size_t c = 0; c < width; c++) {
            const float *column = others + c / LANES * LANES * length + c % LANES;
            CHECK(products[r][c] == plain_dot(rows + r * length, column, LANES, length), "%s, %zu",
                  k->isa, length);
        }
    const size_t size = dim * sizeof *rows;
    const void *at_odd_address = memcpy(before_guard(size, 1), rows + dim, size);
    row_dots dots[FLOAT_ROWS];
    k->float_dots(&(float_tile){dim,
                                {rows, at_odd_address, rows + 2 * dim, rows + 3 * dim},
                                others,
                                count,
                                guard_page,
                                size},
                  dots);
    for (size_t r = 0; r < FLOAT_ROWS; r++) {
        const float *row = rows + r * dim;
        CHECK(dots[r].square == plain_dot(row, row, 1, dim), "%s, %zu", k->isa, length);
        for (size_t q = 0; q < count; q++)
            CHECK(dots[r].dots[q] == plain_dot(row, others + q * dim, 1, dim), "%s, %zu", k->isa,
                  length);
    }
    free(rows);
    free(others);
}

static void check_length(const kernels *k, size_t dim) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        check_sums(k, (annvil_dtype)dtype, dim);
    check_sum_tile(k, dim, false);
    check_sum_tile(k, dim, true);
    check_bytes(k, dim, false);
    check_bytes(k, dim, true);
    check_byte_dot(k, padded_dim(dim), false);
    check_byte_dot(k, padded_dim(dim), true);
    check_encoding(k, dim);
    check_float_loops(k, dim);
    if (dim % LANES == 0)
        check_tile(k, dim);
}

int main(int count, char **words) {
    seed = announced_seed();
    uint8_t *region =
        mmap(NULL, REGION + 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    guard_page = region + REGION;
    CHECK(region != MAP_FAILED && mprotect(guard_page, 65536, PROT_NONE) == 0, "no guard page");
    static const char *const isas[] = {"scalar", "avx2", "avx512bw", "avx512", "neon"};
    static const size_t long_dims[] = {768, 784, 4099, LONGEST};
    for (size_t i = 0; i < COUNT_OF(isas); i++) {
        const kernels *const *k = kernels_available();
        while (*k && strcmp((*k)->isa, isas[i]) != 0)
            k++;
        CHECK(*k || count < 2 || strcmp(words[1], isas[i]) != 0, "%s cannot run here", isas[i]);
        for (size_t dim = 1; *k && dim <= 272; dim++)
            check_length(*k, dim);
        for (size_t d = 0; *k && d < COUNT_OF(long_dims); d++)
            check_length(*k, long_dims[d]);
        printf("%s: %s\n", isas[i], *k ? "checked" : "skipped, since this CPU cannot run it");
    }
    return EXIT_SUCCESS;
}
