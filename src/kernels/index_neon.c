/* The index kernels for NEON with the dot-product extension. */
#include "kernels/index_kernels.h"

#include <arm_neon.h>

#define FLOAT_WIDTH 4
typedef float32x4_t floats;
typedef int32x4_t ints;

KERNEL_BODY ints widen_bytes(const uint8_t *bytes) {
    return (ints)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load_uint(bytes, 4)))));
}

KERNEL_BODY floats fused_multiply_add(floats a, floats b, floats sum) {
    return vfmaq_f32(sum, a, b);
}

KERNEL_BODY ints min_ints(ints a, ints b) {
    return vminq_s32(a, b);
}

KERNEL_BODY int32_t min_lane(ints values) {
    return vminvq_s32(values);
}

KERNEL_BODY uint32_t bits_at_most(floats values, float limit) {
    const uint32x4_t bit_of_lane = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcleq_f32(values, vdupq_n_f32(limit)), bit_of_lane));
}

KERNEL_BODY ints add_dot(ints dots, const int8_t *query, uint8x16_t codes) {
    return vdotq_s32(dots, vld1q_s8(query), vreinterpretq_s8_u8(codes));
}

KERNEL_BODY int32_t dot_of_codes8(const int8_t *query, const uint8_t *row, size_t width) {
    ints dots[2] = {{0}, {0}};
    for (size_t i = 0; i < width; i += ROW_UNIT)
        for (size_t half = 0; half < 2; half++)
            dots[half] = add_dot(dots[half], query + i + 16 * half, vld1q_u8(row + i + 16 * half));
    return vaddvq_s32(dots[0] + dots[1]);
}

KERNEL_BODY int32_t dot_of_codes4(const int8_t *query, const uint8_t *row, size_t width) {
    ints low = {0}, high = {0};
    for (size_t i = 0; i < width; i += ROW_UNIT)
        for (size_t at = 0; at < ROW_UNIT; at += 16) {
            const uint8x16_t pairs = vld1q_u8(row + i + at);
            low = add_dot(low, query + 2 * i + at, vandq_u8(pairs, vdupq_n_u8(15)));
            high = add_dot(high, query + 2 * i + ROW_UNIT + at, vshrq_n_u8(pairs, 4));
        }
    return vaddvq_s32(low + high);
}

KERNEL_BODY uint32_t squares_of_bytes(const uint8_t *a, const uint8_t *b, size_t width,
                                      bool is_signed) {
    uint32x4_t sums[2] = {{0}, {0}};
    for (size_t i = 0; i < width; i += ROW_UNIT)
        for (size_t half = 0; half < 2; half++) {
            const uint8x16_t x = vld1q_u8(a + i + 16 * half), y = vld1q_u8(b + i + 16 * half);
            const uint8x16_t gaps =
                is_signed
                    ? vreinterpretq_u8_s8(vabdq_s8(vreinterpretq_s8_u8(x), vreinterpretq_s8_u8(y)))
                    : vabdq_u8(x, y);
            sums[half] = vdotq_u32(sums[half], gaps, gaps);
        }
    return vaddvq_u32(sums[0] + sums[1]);
}

KERNEL_BODY void sum_nibbles(const uint8_t *table, const uint8_t *codes, size_t count,
                             ptrdiff_t ahead, ints *totals) {
    uint16x8_t sums[4] = {{0}, {0}, {0}, {0}};
    for (size_t i = 0; i < count * BLOCK_ROWS; i += BLOCK_ROWS) {
        __builtin_prefetch(codes + i + ahead);
        const uint8x16_t even_part = vld1q_u8(table + i), odd_part = vld1q_u8(table + i + 16);
        const uint8x16x2_t rows = vld2q_u8(codes + i); /* undoes block_slot */
        for (size_t half = 0; half < 2; half++) {
            const uint8x16_t entries =
                vaddq_u8(vqtbl1q_u8(even_part, vandq_u8(rows.val[half], vdupq_n_u8(15))),
                         vqtbl1q_u8(odd_part, vshrq_n_u8(rows.val[half], 4)));
            sums[2 * half] = vaddw_u8(sums[2 * half], vget_low_u8(entries));
            sums[2 * half + 1] = vaddw_high_u8(sums[2 * half + 1], entries);
        }
    }
    for (size_t r = 0; r < 4; r++) {
        totals[2 * r] += vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(sums[r])));
        totals[2 * r + 1] += vreinterpretq_s32_u32(vmovl_high_u16(sums[r]));
    }
}

#include "kernels/index_loops.h"

const index_kernels index_kernels_neon = INDEX_KERNELS;
