/* Checks the index kernels of every table that this CPU can run against naive arithmetic, and
 * against the portable table's bits. Every input and output ends at an unreadable page. An argument
 * names an instruction set that must be among those checked. */
#include "kernels/kernels.h"
#include "support.h"

#include <sys/mman.h>

#define GUARD ((size_t)65536)
#define REGION ((size_t)4 << 20)
#define MAX_ROWS 60

typedef enum region { QUERY, ROWS, LIST, TABLE, OURS, PORTABLE, REGION_COUNT } region;

/* Apart from RANDOM, these drive products and sums to their limits. */
typedef enum pattern { RANDOM, HIGHEST, LOWEST, EITHER_END, PATTERN_COUNT } pattern;

static uint64_t seed;
static uint8_t *guard_pages[REGION_COUNT];

static void *before_guard(region which, size_t size) {
    CHECK(size <= REGION, "%zu bytes", size);
    return guard_pages[which] - size;
}

static int draw(pattern p, int lowest, int highest) {
    if (p == RANDOM)
        return lowest + (int)random_below(&seed, (uint64_t)highest - lowest + 1);
    return p == HIGHEST || (p == EITHER_END && random_below(&seed, 2)) ? highest : lowest;
}

static float draw_float(pattern p) {
    return p == RANDOM ? (float)random_bell(&seed) : (float)draw(p, -3, 3);
}

static void fill_floats(float *values, size_t count, pattern p) {
    for (size_t i = 0; i < count; i++)
        values[i] = draw_float(p);
}

static bool same_bits(const void *a, const void *b, size_t bytes) {
    return memcmp(a, b, bytes) == 0;
}

/* How far a float32 sum of that many rounded terms can be off, as a fraction of their sizes. */
static double float_error(size_t terms) {
    return (double)(terms + 8) * 0x1p-24;
}

/* ---- Distances ---- */

typedef enum scalar_kind { UNSIGNED, SIGNED, CODE, NIBBLE, FLOAT } scalar_kind;

static const struct {
    scalar_kind query, row;
} sides[COMPARISON_COUNT] = {[COMPARE_UNSIGNED_BYTES] = {UNSIGNED, UNSIGNED},
                             [COMPARE_SIGNED_BYTES] = {SIGNED, SIGNED},
                             [COMPARE_FLOATS_TO_UNSIGNED] = {FLOAT, UNSIGNED},
                             [COMPARE_FLOATS_TO_SIGNED] = {FLOAT, SIGNED},
                             [COMPARE_FLOATS] = {FLOAT, FLOAT},
                             [COMPARE_FLOATS_BY_DOT] = {FLOAT, FLOAT},
                             [COMPARE_CODES8] = {CODE, CODE},
                             [COMPARE_CODES4] = {CODE, NIBBLE}};

static size_t bytes_of(scalar_kind kind, size_t dim) {
    return kind == FLOAT ? 4 * dim : kind == NIBBLE ? dim / 2 : dim;
}

static size_t dim_of(scalar_kind kind, size_t bytes) {
    return bytes * 2 / bytes_of(kind, 2);
}

static void fill_vector(void *vector, scalar_kind kind, size_t dim, pattern p) {
    const int lowest = kind == SIGNED ? -128 : kind == CODE ? -127 : 0;
    if (kind == FLOAT)
        fill_floats(vector, dim, p);
    else
        for (size_t i = 0; i < bytes_of(kind, dim); i++)
            ((uint8_t *)vector)[i] = (uint8_t)draw(p, lowest, lowest < 0 ? 127 : 255);
}

static double value_at(const void *vector, scalar_kind kind, size_t i) {
    const uint8_t *bytes = vector;
    if (kind == FLOAT)
        return ((const float *)vector)[i];
    if (kind == NIBBLE)
        return bytes[i / 64 * 32 + i % 32] >> (i % 64 < 32 ? 0 : 4) & 15;
    return kind == UNSIGNED || bytes[i] < 128 ? bytes[i] : bytes[i] - 256;
}

/* Sums of integers are exact in a double, so only float queries leave room for error. */
static bool is_the_distance(float distance, const coded_query *q, const uint8_t *row,
                            size_t width) {
    const scalar_kind of_query = sides[q->comparison].query, of_row = sides[q->comparison].row;
    const size_t dim = dim_of(of_row, width);
    const bool by_dot = of_query == CODE || q->comparison == COMPARE_FLOATS_BY_DOT;
    double sum = 0, size = 0;
    for (size_t i = 0; i < dim; i++) {
        const double a = value_at(q->values, of_query, i), b = value_at(row, of_row, i);
        const double term = by_dot ? a * b : (a - b) * (a - b);
        sum += term;
        size += fabs(term);
    }
    if (of_query == FLOAT)
        return fabs(distance - (by_dot ? -sum : sum)) <= float_error(dim / 8) * size;
    if (of_query != CODE)
        return distance == (float)sum;
    code_terms x;
    memcpy(&x, row + width, sizeof x);
    return distance ==
           (q->bias + q->row_weight * x.bias) - 2 * (q->step * x.step) * ((float)sum - q->offset);
}

static void check_distances(const kernels *k, comparison how, size_t width, size_t count,
                            pattern of_query) {
    const size_t dim = dim_of(sides[how].row, width);
    const size_t terms = sides[how].query == CODE ? sizeof(code_terms) : 0;
    const size_t stride = width + terms + 8 * random_below(&seed, 3);
    uint8_t *data = before_guard(ROWS, (count - 1) * stride + width + terms);
    void *values = before_guard(QUERY, bytes_of(sides[how].query, dim));
    fill_vector(values, sides[how].query, dim, of_query);
    for (size_t r = 0; r < count; r++) {
        fill_vector(data + r * stride, sides[how].row, dim, (pattern)(r % PATTERN_COUNT));
        fill_floats((float *)(data + r * stride + width), terms / sizeof(float), RANDOM);
    }
    float t[4];
    fill_floats(t, COUNT_OF(t), RANDOM);
    const coded_query query = {how, values, t[0], t[1], t[2], 100 * t[3]};
    const coded_rows rows = {how, width, stride, data};

#define CHECK_ROW(condition, r)                                                               \
    CHECK(condition, "%s, comparison %d, width %zu, pattern %d, row %zu", k->isa, how, width, \
          of_query, r)
    float *ours = before_guard(OURS, count * sizeof *ours);
    float *portable = before_guard(PORTABLE, count * sizeof *portable);
    k->index->distances[how](&query, &rows, NULL, count, ours);
    index_kernels_scalar.distances[how](&query, &rows, NULL, count, portable);
    for (size_t r = 0; r < count; r++) {
        CHECK_ROW(is_the_distance(ours[r], &query, data + r * stride, width), r);
        CHECK_ROW(same_bits(&ours[r], &portable[r], sizeof *ours), r);
    }

    /* A list may be empty, repeat a row, or be longer than the distance of the prefetch. */
    const size_t listed = random_below(&seed, count + 1);
    uint32_t *which = before_guard(LIST, listed * sizeof *which);
    for (size_t i = 0; i < listed; i++)
        which[i] = (uint32_t)random_below(&seed, count);
    ours = before_guard(OURS, listed * sizeof *ours);
    k->index->distances[how](&query, &rows, which, listed, ours);
    for (size_t i = 0; i < listed; i++)
        CHECK_ROW(same_bits(&ours[i], &portable[which[i]], sizeof *ours), i);
}

static void check_comparison(const kernels *k, comparison how) {
    for (pattern p = 0; p < PATTERN_COUNT; p++) {
        for (size_t units = 1; units <= 17; units++)
            check_distances(k, how, units * ROW_UNIT, units < 4 ? MAX_ROWS : 9, p);
        check_distances(k, how, bytes_of(sides[how].row, ANNVIL_MAX_DIM), PATTERN_COUNT, p);
    }
}

/* ---- Codebooks ---- */

/* Subspaces of unequal lengths. Under EITHER_END many codewords are the same, and so tie. */
static codebook random_book(uint32_t subspaces, uint32_t codewords, size_t max_subspace_dim,
                            pattern p) {
    uint32_t *starts = before_guard(LIST, (subspaces + 1) * sizeof *starts);
    starts[0] = 0;
    for (size_t subspace = 0; subspace < subspaces; subspace++)
        starts[subspace + 1] =
            starts[subspace] + 1 + (uint32_t)random_below(&seed, max_subspace_dim);
    const size_t count = (size_t)starts[subspaces] * codewords;
    float *values = before_guard(ROWS, count * sizeof *values);
    fill_floats(values, count, p);
    return (codebook){subspaces, codewords, starts, values};
}

static double codeword_distance(const codebook *book, const float *vector, size_t subspace,
                                size_t codeword) {
    double sum = 0;
    for (size_t i = book->starts[subspace]; i < book->starts[subspace + 1]; i++) {
        const double difference = (double)vector[i] - book->values[i * book->codewords + codeword];
        sum += difference * difference;
    }
    return sum;
}

static void check_encoding(const kernels *k, const codebook *book, const float *vector, pattern p) {
    uint8_t *ours = before_guard(OURS, book->subspaces);
    uint8_t *portable = before_guard(PORTABLE, book->subspaces);
    k->index->pq_encode(book, vector, ours);
    index_kernels_scalar.pq_encode(book, vector, portable);
#define CHECK_SUBSPACE(condition)                                                               \
    CHECK(condition, "%s, %u codewords, subspace %zu of %u", k->isa, book->codewords, subspace, \
          book->subspaces)
    for (size_t subspace = 0; subspace < book->subspaces; subspace++) {
        size_t nearest = 0;
        for (size_t codeword = 1; codeword < book->codewords; codeword++)
            if (codeword_distance(book, vector, subspace, codeword) <
                codeword_distance(book, vector, subspace, nearest))
                nearest = codeword;
        const double slack =
            0x1p-15 + 2 * float_error(book->starts[subspace + 1] - book->starts[subspace]);
        CHECK_SUBSPACE(ours[subspace] == portable[subspace] && ours[subspace] < book->codewords);
        CHECK_SUBSPACE(codeword_distance(book, vector, subspace, ours[subspace]) <=
                       (1 + slack) * codeword_distance(book, vector, subspace, nearest));
        /* Small integer distances lose no bits, and a tie goes to the lower codeword. */
        CHECK_SUBSPACE(p == RANDOM || ours[subspace] == nearest);
    }
}

static void check_table(const kernels *k, const codebook *book, const float *query) {
    const size_t bytes = sizeof(float) * book->subspaces * book->codewords;
    float *ours = before_guard(OURS, bytes), *portable = before_guard(PORTABLE, bytes);
    const float peak = k->index->fill_table(book, query, ours);
    index_kernels_scalar.fill_table(book, query, portable);
    float largest = 0;
    for (size_t subspace = 0; subspace < book->subspaces; subspace++)
        for (size_t codeword = 0; codeword < book->codewords; codeword++) {
            const size_t first = book->starts[subspace], end = book->starts[subspace + 1];
            double dot = 0, size = 0;
            for (size_t i = first; i < end; i++) {
                const double term = (double)query[i] * book->values[i * book->codewords + codeword];
                dot += term;
                size += fabs(term);
            }
            const float entry = ours[subspace * book->codewords + codeword];
            CHECK_SUBSPACE(fabs(entry - dot) <= float_error(end - first) * size);
            largest = fmaxf(largest, fabsf(entry));
        }
    CHECK(peak == largest && same_bits(ours, portable, bytes), "%s, %u words, %u parts", k->isa,
          book->codewords, book->subspaces);
}

static void check_codebook(const kernels *k, uint32_t subspaces, uint32_t codewords,
                           size_t max_subspace_dim) {
    for (pattern p = 0; p < PATTERN_COUNT; p++) {
        const codebook book = random_book(subspaces, codewords, max_subspace_dim, p);
        float *vector = before_guard(QUERY, book.starts[subspaces] * sizeof *vector);
        fill_floats(vector, book.starts[subspaces], p == RANDOM ? RANDOM : EITHER_END);
        check_encoding(k, &book, vector, p);
        check_table(k, &book, vector);
        /* The last codeword, which random data seldom picks, at a distance of zero. */
        for (size_t i = 0; i < book.starts[subspaces]; i++)
            vector[i] = book.values[i * codewords + codewords - 1];
        check_encoding(k, &book, vector, p);
    }
}

/* Quarters reach both ends of the range, and halves, which every table must round alike. */
static void check_narrowing(const kernels *k, size_t count) {
    float *table = before_guard(TABLE, count * sizeof *table);
    uint8_t *ours = before_guard(OURS, count), *portable = before_guard(PORTABLE, count);
    for (size_t i = 0; i < count; i++)
        table[i] =
            (float)draw(i % 5 ? RANDOM : EITHER_END, -4 * NIBBLE_TABLE_ZERO, 4 * NIBBLE_TABLE_ZERO);
    k->index->narrow_table(table, count, 0.25F, ours);
    index_kernels_scalar.narrow_table(table, count, 0.25F, portable);
    for (size_t i = 0; i < count; i++)
        CHECK(ours[i] == portable[i] && fabs(ours[i] - NIBBLE_TABLE_ZERO - table[i] / 4.0) <= 0.5,
              "%s, entry %zu of %zu", k->isa, i, count);
}

/* ---- Blocks ---- */

static block_kernel *scanner(const index_kernels *k, size_t codewords) {
    return codewords == 16 ? k->scan_nibbles : k->scan_bytes;
}

/* Adds in the subspaces' order, which is exact for the bytes of a table for 16 codewords. */
static float sum_of_entries(const block_scan *scan, size_t codewords, const uint8_t *codes,
                            size_t row) {
    float sum = 0;
    for (size_t subspace = 0; subspace < scan->code_bytes * (codewords == 16 ? 2 : 1); subspace++) {
        const uint8_t byte =
            codes[(codewords == 16 ? subspace / 2 : subspace) * BLOCK_ROWS + block_slot(row)];
        if (codewords == 16)
            sum += ((const uint8_t *)
                        scan->table)[subspace * 16 + (subspace % 2 ? byte / 16 : byte % 16)];
        else
            sum += ((const float *)scan->table)[subspace * 256 + byte];
    }
    return sum;
}

static void check_block(const kernels *k, size_t codewords, size_t code_bytes, pattern p) {
    const size_t entries = code_bytes * (codewords == 16 ? 32 : 256);
    void *table = before_guard(TABLE, entries * (codewords == 16 ? 1 : sizeof(float)));
    for (size_t i = 0; i < entries; i++)
        if (codewords == 16)
            ((uint8_t *)table)[i] = (uint8_t)draw(p, 0, 2 * NIBBLE_TABLE_ZERO);
        else
            ((float *)table)[i] = draw_float(p);
    uint8_t *codes = before_guard(ROWS, code_bytes * BLOCK_ROWS);
    fill_vector(codes, UNSIGNED, code_bytes * BLOCK_ROWS, p == EITHER_END ? p : RANDOM);
    float expected[BLOCK_ROWS], *biases = before_guard(LIST, sizeof expected);
    float *scores = before_guard(OURS, sizeof expected);
    fill_floats(biases, BLOCK_ROWS, RANDOM);
    const size_t padding = random_below(&seed, BLOCK_ROWS), on_the_limit = (padding + 7) % 32;
    biases[padding] = INFINITY;
    block_scan scan = {.table = table, .code_bytes = code_bytes, .scale = -0.3F, .offset = 1.7F};
    for (size_t row = 0; row < BLOCK_ROWS; row++)
        expected[row] =
            (biases[row] + scan.offset) + scan.scale * sum_of_entries(&scan, codewords, codes, row);

    const float limits[] = {expected[on_the_limit], nextafterf(expected[on_the_limit], -INFINITY),
                            INFINITY, -INFINITY};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        scan.limit = limits[i];
        memset(scores, 0, sizeof expected);
        const uint32_t passed = scanner(k->index, codewords)(&scan, codes, biases, scores);
        for (size_t row = 0; row < BLOCK_ROWS; row++)
            CHECK(same_bits(&scores[row], &expected[row], sizeof *scores) &&
                      (passed >> row & 1) == (expected[row] <= scan.limit),
                  "%s, %zu words, %zu bytes, pattern %d, row %zu", k->isa, codewords, code_bytes, p,
                  row);
    }
}

static void check_blocks(const kernels *k) {
    /* On either side of where 16-bit sums would overflow, and the longest codes there can be. */
    static const size_t long_codes[] = {255, 256, 257, 260, 261, 513, ANNVIL_MAX_DIM / 2};
    for (pattern p = 0; p < PATTERN_COUNT; p++) {
        for (size_t code_bytes = 1; code_bytes <= 19; code_bytes++) {
            check_block(k, 16, code_bytes, p);
            check_block(k, 256, code_bytes, p);
        }
        for (size_t i = 0; i < COUNT_OF(long_codes); i++)
            check_block(k, 16, long_codes[i], p);
        check_block(k, 256, 257, p);
    }
}

static void check_scalar_codes(const kernels *k, size_t dim, bool by_dot) {
    const size_t padded = round_up(dim, 8);
    float *query = before_guard(QUERY, padded * sizeof *query);
    float *steps = before_guard(TABLE, padded * sizeof *steps);
    uint8_t *codes = before_guard(ROWS, dim);
    fill_vector(codes, UNSIGNED, dim, RANDOM);
    double sum = 0, size = 0;
    for (size_t i = 0; i < padded; i++) {
        query[i] = i < dim ? draw_float(RANDOM) : 0;
        steps[i] = i < dim ? draw_float(RANDOM) / 100 : 0;
        const double q = query[i], code = i < dim ? codes[i] : 0, x = steps[i] * code;
        sum += by_dot ? q * code : (q - x) * (q - x);
        size += by_dot ? fabs(q * code) : (fabs(q) + fabs(x)) * (fabs(q) + fabs(x));
    }
    const float ours = k->index->scalar_codes(query, by_dot ? NULL : steps, codes, dim);
    CHECK(fabs(ours - sum) <= float_error(dim) * size &&
              ours == index_kernels_scalar.scalar_codes(query, by_dot ? NULL : steps, codes, dim),
          "%s, %zu", k->isa, dim);
}

static void check_unpacking(const kernels *k, unsigned bits, size_t groups) {
    uint8_t *row = before_guard(ROWS, groups * bits / 2), *codes = before_guard(OURS, 4 * groups);
    fill_vector(row, UNSIGNED, groups * bits / 2, RANDOM);
    k->index->unpack_codes(bits, row, groups, codes);
    for (size_t bit = 0; bit < 4 * groups * bits; bit++)
        CHECK((codes[bit / bits] >> bit % bits & 1) == (row[bit / 8] >> bit % 8 & 1) &&
                  codes[bit / bits] >> bits == 0,
              "%s, %u bits, %zu groups", k->isa, bits, groups);
}

static void check_kernels(const kernels *k) {
    CHECK(k->index, "%s has no index kernels", k->isa);
    for (comparison how = 0; how < COMPARISON_COUNT; how++)
        check_comparison(k, how);
    for (uint32_t codewords = 16; codewords <= 256; codewords *= 16) {
        for (uint32_t subspaces = 1; subspaces <= 9; subspaces++)
            check_codebook(k, subspaces, codewords, subspaces);
        check_codebook(k, 2, codewords, 100);
    }
    for (size_t count = 0; count <= 130; count++)
        check_narrowing(k, count);
    for (size_t dim = 1; dim <= 130; dim++) {
        check_scalar_codes(k, dim, false);
        check_scalar_codes(k, dim, true);
        check_unpacking(k, 4, dim);
        check_unpacking(k, 6, dim);
    }
    check_blocks(k);
}

int main(int count, char **codewords) {
    seed = announced_seed();
    for (size_t i = 0; i < REGION_COUNT; i++) {
        uint8_t *start =
            mmap(NULL, REGION + GUARD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(start != MAP_FAILED && mprotect(start + REGION, GUARD, PROT_NONE) == 0,
              "no guard page");
        guard_pages[i] = start + REGION;
    }
    bool found_required = count < 2;
    for (const kernels *const *k = kernels_available(); *k; k++) {
        check_kernels(*k);
        printf("%s: checked\n", (*k)->isa);
        found_required = found_required || strcmp(codewords[1], (*k)->isa) == 0;
    }
    CHECK(found_required, "%s cannot run here", codewords[1]);
    return EXIT_SUCCESS;
}
