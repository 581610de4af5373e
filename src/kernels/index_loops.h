/* The index kernels, written once. The including file defines `floats` and `ints`, its registers
 * of FLOAT_WIDTH values, and: widen_bytes, fused_multiply_add, min_ints, min_lane, bits_at_most,
 * dot_of_codes8, dot_of_codes4, squares_of_bytes and sum_nibbles. index_scalar.c says what each
 * does. */
#pragma once

#include "kernels/index_kernels.h"

#define FLOAT_LANES 32
#define FLOAT_REGISTERS (FLOAT_LANES / FLOAT_WIDTH)
#define CODEWORD_REGISTERS (16 / FLOAT_WIDTH)
#define MAX_CODEWORD_REGISTERS 8

KERNEL_BODY floats load_floats(const float *values) {
    floats loaded;
    memcpy(&loaded, values, sizeof loaded);
    return loaded;
}

KERNEL_BODY floats float_term(comparison how, const float *query, const uint8_t *row, size_t i) {
    floats x;
    if (how == COMPARE_FLOATS || how == COMPARE_FLOATS_BY_DOT)
        memcpy(&x, row + i * sizeof(float), sizeof x);
    else
        for (size_t lane = 0; lane < FLOAT_WIDTH; lane++)
            x[lane] = how == COMPARE_FLOATS_TO_SIGNED ? (float)(int8_t)row[i + lane]
                                                      : (float)row[i + lane];
    const floats q = load_floats(query + i);
    return how == COMPARE_FLOATS_BY_DOT ? q * x : (q - x) * (q - x);
}

/* Unrolled, or GCC clears the sums in memory, which takes as long as 100 dimensions. */
KERNEL_BODY void clear_floats(floats sums[FLOAT_REGISTERS]) {
#pragma GCC unroll 8
    for (size_t r = 0; r < FLOAT_REGISTERS; r++)
        sums[r] = (floats){0};
}

KERNEL_BODY float fold_floats(floats sums[FLOAT_REGISTERS]) {
#pragma GCC unroll 3
    for (size_t count = FLOAT_REGISTERS / 2; count > 0; count /= 2)
#pragma GCC unroll 4
        for (size_t r = 0; r < count; r++)
            sums[r] += sums[r + count];
    float lane[4];
    for (size_t j = 0; j < 4; j++)
        lane[j] = FLOAT_WIDTH == 8 ? sums[0][j] + sums[0][(j + 4) % FLOAT_WIDTH] : sums[0][j];
    return (lane[0] + lane[2]) + (lane[1] + lane[3]);
}

/* Element i goes to lane i mod 32, except that a last, shorter stretch goes to lane i mod 8. */
KERNEL_BODY float sum_floats(comparison how, const float *query, const uint8_t *row, size_t dim) {
    floats sums[FLOAT_REGISTERS];
    clear_floats(sums);
    size_t i = 0;
    for (; i + FLOAT_LANES <= dim; i += FLOAT_LANES)
#pragma GCC unroll 8
        for (size_t r = 0; r < FLOAT_REGISTERS; r++)
            sums[r] += float_term(how, query, row, i + r * FLOAT_WIDTH);
    for (; i < dim; i += 8)
#pragma GCC unroll 2
        for (size_t r = 0; r * FLOAT_WIDTH < 8; r++)
            sums[r] += float_term(how, query, row, i + r * FLOAT_WIDTH);
    return fold_floats(sums);
}

KERNEL_BODY floats add_code_term(floats sum, bool by_dot, const float *query, const float *steps,
                                 const uint8_t *codes, size_t i) {
    const floats x = __builtin_convertvector(widen_bytes(codes), floats);
    const floats q = load_floats(query + i);
    if (by_dot)
        return fused_multiply_add(q, x, sum);
    const floats difference = fused_multiply_add(-load_floats(steps + i), x, q);
    return fused_multiply_add(difference, difference, sum);
}

/* In the order of sum_floats. */
KERNEL_BODY float sum_codes(bool by_dot, const float *query, const float *steps,
                            const uint8_t *codes, size_t dim) {
    uint8_t last[8] = {0};
    if (dim % 8) /* before the loop, so that no sum is live across the call */
        memcpy(last, codes + dim / 8 * 8, dim % 8);
    floats sums[FLOAT_REGISTERS];
    clear_floats(sums);
    size_t i = 0;
    for (; i + FLOAT_LANES <= dim; i += FLOAT_LANES)
#pragma GCC unroll 8
        for (size_t r = 0, at = i; r < FLOAT_REGISTERS; r++, at += FLOAT_WIDTH)
            sums[r] = add_code_term(sums[r], by_dot, query, steps, codes + at, at);
    for (; i < dim; i += 8) {
        const uint8_t *eight = i + 8 > dim ? last : codes + i;
#pragma GCC unroll 2
        for (size_t r = 0; r * FLOAT_WIDTH < 8; r++)
            sums[r] = add_code_term(sums[r], by_dot, query, steps, eight + r * FLOAT_WIDTH,
                                    i + r * FLOAT_WIDTH);
    }
    return fold_floats(sums);
}

static float scalar_codes(const float *query, const float *steps, const uint8_t *codes,
                          size_t dim) {
    return steps ? sum_codes(false, query, steps, codes, dim)
                 : sum_codes(true, query, NULL, codes, dim);
}

static void unpack_codes(unsigned bits, const uint8_t *restrict row, size_t groups,
                         uint8_t *restrict codes) {
    for (size_t i = 0; bits == 4 && i < 2 * groups; i++) {
        codes[2 * i] = row[i] & 15;
        codes[2 * i + 1] = row[i] >> 4;
    }
    for (size_t i = 0; bits == 6 && i < groups; i++) {
        const uint8_t low = row[3 * i], middle = row[3 * i + 1], high = row[3 * i + 2];
        codes[4 * i] = low & 63;
        codes[4 * i + 1] = (uint8_t)(low >> 6 | (middle & 15) << 2);
        codes[4 * i + 2] = (uint8_t)(middle >> 4 | (high & 3) << 4);
        codes[4 * i + 3] = high >> 2;
    }
}

KERNEL_BODY float distance_to_row(comparison how, const coded_query *q, const uint8_t *row,
                                  size_t width) {
    switch (how) {
    case COMPARE_UNSIGNED_BYTES:
    case COMPARE_SIGNED_BYTES:
        return (float)squares_of_bytes(q->values, row, width, how == COMPARE_SIGNED_BYTES);
    case COMPARE_FLOATS_TO_UNSIGNED:
    case COMPARE_FLOATS_TO_SIGNED:
        return sum_floats(how, q->values, row, width);
    case COMPARE_FLOATS:
        return sum_floats(how, q->values, row, width / sizeof(float));
    case COMPARE_FLOATS_BY_DOT:
        return 0 - sum_floats(how, q->values, row, width / sizeof(float));
    default: {
        const int32_t dot = how == COMPARE_CODES8 ? dot_of_codes8(q->values, row, width)
                                                  : dot_of_codes4(q->values, row, width);
        code_terms x;
        memcpy(&x, row + width, sizeof x);
        return (q->bias + q->row_weight * x.bias) -
               2 * (q->step * x.step) * ((float)dot - q->offset);
    }
    }
}

KERNEL_BODY void distances_by(comparison how, const coded_query *query, const coded_rows *rows,
                              const uint32_t *which, size_t count, float *restrict distances) {
    const coded_query q = *query;
    const size_t width = rows->width, stride = rows->stride;
    const uint8_t *data = rows->data;
    for (size_t i = 0; i < count; i++)
        distances[i] = distance_to_row(how, &q, data + (which ? which[i] : i) * stride, width);
}

#define EACH_COMPARISON(DO) \
    DO(UNSIGNED_BYTES)      \
    DO(SIGNED_BYTES)        \
    DO(FLOATS_TO_UNSIGNED) DO(FLOATS_TO_SIGNED) DO(FLOATS) DO(FLOATS_BY_DOT) DO(CODES8) DO(CODES4)

#define DEFINE_DISTANCES(how)                                                            \
    static void distances_##how(const coded_query *query, const coded_rows *rows,        \
                                const uint32_t *which, size_t count, float *distances) { \
        distances_by(COMPARE_##how, query, rows, which, count, distances);               \
    }

EACH_COMPARISON(DEFINE_DISTANCES)

/* Distances are not negative, so their bits order as they do, and can carry the codeword's number.
 */
/* Takes so many registers of codewords at a time. */
KERNEL_BODY void encode_by(size_t registers, size_t ksub, const codebook *book, const float *vector,
                           uint8_t *restrict codes) {
    ints lane_numbers;
    for (int lane = 0; lane < FLOAT_WIDTH; lane++)
        lane_numbers[lane] = lane;
    for (size_t subspace = 0; subspace < book->subspaces; subspace++) {
        const size_t first_dim = book->starts[subspace], end_dim = book->starts[subspace + 1];
        ints minimum = (ints){0} + INT32_MAX;
        for (size_t codeword = 0; codeword < ksub; codeword += registers * FLOAT_WIDTH) {
            floats sums[MAX_CODEWORD_REGISTERS] = {0};
            for (size_t i = first_dim; i < end_dim; i++) {
#pragma GCC unroll 8
                for (size_t r = 0; r < registers; r++) {
                    const floats difference =
                        load_floats(book->values + i * ksub + codeword + r * FLOAT_WIDTH) -
                        vector[i];
                    sums[r] += difference * difference;
                }
            }
#pragma GCC unroll 8
            for (size_t r = 0; r < registers; r++)
                minimum =
                    min_ints(minimum, ((ints)sums[r] & ~255) |
                                          (lane_numbers + (int32_t)(codeword + r * FLOAT_WIDTH)));
        }
        codes[subspace] = (uint8_t)min_lane(minimum);
    }
}

static void pq_encode(const codebook *book, const float *vector, uint8_t *restrict codes) {
    if (book->codewords == 16)
        encode_by(CODEWORD_REGISTERS, 16, book, vector, codes);
    else
        encode_by(MAX_CODEWORD_REGISTERS, 256, book, vector, codes);
}

static float fill_table(const codebook *book, const float *query, float *restrict table) {
    const size_t ksub = book->codewords;
    ints negated_peak = {0};
    for (size_t subspace = 0; subspace < book->subspaces; subspace++) {
        const size_t first_dim = book->starts[subspace], end_dim = book->starts[subspace + 1];
        for (size_t codeword = 0; codeword < ksub; codeword += 16) {
            floats sums[CODEWORD_REGISTERS] = {0};
            for (size_t i = first_dim; i < end_dim; i++)
                for (size_t r = 0; r < CODEWORD_REGISTERS; r++)
                    sums[r] += load_floats(book->values + i * ksub + codeword + r * FLOAT_WIDTH) *
                               query[i];
            for (size_t r = 0; r < CODEWORD_REGISTERS; r++) {
                memcpy(table + subspace * ksub + codeword + r * FLOAT_WIDTH, &sums[r],
                       sizeof sums[r]);
                negated_peak = min_ints(negated_peak, -((ints)sums[r] & INT32_MAX));
            }
        }
    }
    return float_from_bits((uint32_t)-min_lane(negated_peak));
}

static void narrow_table(const float *restrict table, size_t count, float factor,
                         uint8_t *restrict bytes) {
    for (size_t i = 0; i < count; i++) {
        /* The sum has the nearest integer in its low bits. */
        bytes[i] = (uint8_t)bits_of_float(table[i] * factor + (0x1.8p23F + NIBBLE_TABLE_ZERO));
    }
}

KERNEL_BODY uint32_t finish_scores(const block_scan *scan, const floats sums[FLOAT_REGISTERS],
                                   const float *biases, float *restrict scores) {
    uint32_t passed = 0;
#pragma GCC unroll 8
    for (size_t r = 0; r < FLOAT_REGISTERS; r++) {
        const floats score =
            (load_floats(biases + r * FLOAT_WIDTH) + scan->offset) + sums[r] * scan->scale;
        memcpy(scores + r * FLOAT_WIDTH, &score, sizeof score);
        passed |= bits_at_most(score, scan->limit) << (r * FLOAT_WIDTH);
    }
    return passed;
}

static uint32_t scan_nibbles(const block_scan *scan, const uint8_t *codes, const float *biases,
                             float scores[BLOCK_ROWS]) {
    const size_t max_safe_length = 256; /* bytes of a row whose entries add up in 16 bits */
    ints totals[FLOAT_REGISTERS] = {0};
    for (size_t first = 0; first < scan->code_bytes; first += max_safe_length)
        sum_nibbles((const uint8_t *)scan->table + first * 32, codes + first * BLOCK_ROWS,
                    min_u64(max_safe_length, scan->code_bytes - first), scan->ahead, totals);
    floats sums[FLOAT_REGISTERS];
    for (size_t r = 0; r < FLOAT_REGISTERS; r++)
        sums[r] = __builtin_convertvector(totals[r], floats);
    return finish_scores(scan, sums, biases, scores);
}

static uint32_t scan_bytes(const block_scan *scan, const uint8_t *codes, const float *biases,
                           float scores[BLOCK_ROWS]) {
    float totals[BLOCK_ROWS];
    for (size_t first = 0; first < BLOCK_ROWS; first += 8) {
        float sums[8] = {0};
        const float *table = scan->table;
        const uint8_t *at = codes + block_slot(first);
        for (size_t subspace = 0; subspace < scan->code_bytes;
             subspace++, table += 256, at += BLOCK_ROWS)
#pragma GCC unroll 8
            for (size_t row = 0; row < 8; row++)
                sums[row] += table[at[2 * row]];
        memcpy(totals + first, sums, sizeof sums);
    }
    floats sums[FLOAT_REGISTERS];
    memcpy(sums, totals, sizeof sums);
    return finish_scores(scan, sums, biases, scores);
}

#define LIST_DISTANCES(how) [COMPARE_##how] = distances_##how,

#define INDEX_KERNELS                                \
    {.distances = {EACH_COMPARISON(LIST_DISTANCES)}, \
     .scalar_codes = scalar_codes,                   \
     .unpack_codes = unpack_codes,                   \
     .pq_encode = pq_encode,                         \
     .fill_table = fill_table,                       \
     .narrow_table = narrow_table,                   \
     .scan_nibbles = scan_nibbles,                   \
     .scan_bytes = scan_bytes}
