/* Portable index kernels: the fallback, and the reference that the others are checked against. */
#include "kernels/index_kernels.h"

#define FLOAT_WIDTH 4
typedef float floats __attribute__((vector_size(16)));
typedef int32_t ints __attribute__((vector_size(16)));

KERNEL_BODY ints widen_bytes(const uint8_t *bytes) {
    return (ints){bytes[0], bytes[1], bytes[2], bytes[3]};
}

KERNEL_BODY floats fused_multiply_add(floats a, floats b, floats sum) {
    for (size_t lane = 0; lane < FLOAT_WIDTH; lane++)
        sum[lane] = __builtin_fmaf(a[lane], b[lane], sum[lane]);
    return sum;
}

KERNEL_BODY ints min_ints(ints a, ints b) {
    return (a & (a < b)) | (b & (a >= b));
}

KERNEL_BODY int32_t min_lane(ints values) {
    int32_t minimum = values[0];
    for (size_t lane = 1; lane < FLOAT_WIDTH; lane++)
        minimum = values[lane] < minimum ? values[lane] : minimum;
    return minimum;
}

KERNEL_BODY uint32_t bits_at_most(floats values, float limit) {
    uint32_t bits = 0;
    for (size_t lane = 0; lane < FLOAT_WIDTH; lane++)
        bits |= (uint32_t)(values[lane] <= limit) << lane;
    return bits;
}

KERNEL_BODY int32_t dot_of_codes8(const int8_t *query, const uint8_t *row, size_t width) {
    int32_t dot = 0;
    for (size_t i = 0; i < width; i++)
        dot += query[i] * (int8_t)row[i];
    return dot;
}

KERNEL_BODY int32_t dot_of_codes4(const int8_t *query, const uint8_t *row, size_t width) {
    int32_t dot = 0;
    for (size_t unit = 0; unit < width; unit += ROW_UNIT, query += (size_t)2 * ROW_UNIT)
        for (size_t i = 0; i < ROW_UNIT; i++)
            dot += query[i] * (row[unit + i] & 15) + query[ROW_UNIT + i] * (row[unit + i] >> 4);
    return dot;
}

KERNEL_BODY uint32_t squares_of_bytes(const uint8_t *a, const uint8_t *b, size_t width,
                                      bool is_signed) {
    uint32_t sum = 0;
    for (size_t i = 0; i < width; i++) {
        const int difference = is_signed ? (int8_t)a[i] - (int8_t)b[i] : a[i] - b[i];
        sum += (uint32_t)(difference * difference);
    }
    return sum;
}

/* Adds to each row's total the table entries that `count` of its bytes name. */
KERNEL_BODY void sum_nibbles(const uint8_t *table, const uint8_t *codes, size_t count,
                             ptrdiff_t ahead, ints *totals) {
    (void)ahead;
    for (size_t row = 0; row < BLOCK_ROWS; row++)
        for (size_t i = 0; i < count; i++) {
            const uint8_t pair = codes[i * BLOCK_ROWS + block_slot(row)];
            totals[row / FLOAT_WIDTH][row % FLOAT_WIDTH] +=
                table[32 * i + (pair & 15)] + table[32 * i + 16 + (pair >> 4)];
        }
}

#include "kernels/index_loops.h"

const index_kernels index_kernels_scalar = INDEX_KERNELS;
