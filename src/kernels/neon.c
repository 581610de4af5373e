/* NEON with the dot-product extension. sdot is signed on both sides, so rows need no offset. */
#include "kernels/table.h"

#include <arm_neon.h>

/* 18 sums, 6 rows and 3 query registers fit the 32 that there are; a fourth would not. */
#define PANEL_REGISTERS 3

typedef float64x2_t doubles;

KERNEL_BODY doubles broadcast(double value) {
    return vdupq_n_f64(value);
}

KERNEL_BODY doubles load_widened(annvil_dtype dtype, const uint8_t *at) {
    switch (dtype) {
    case ANNVIL_F64:
        return vreinterpretq_f64_u8(vld1q_u8(at));
    case ANNVIL_F32:
        return vcvt_f64_f32(vreinterpret_f32_u8(vld1_u8(at)));
    case ANNVIL_F16:
        return vcvt_f64_f32(vget_low_f32(vcvt_f32_f16(vcreate_f16(load_uint(at, 4)))));
    case ANNVIL_BF16:
        return vcvt_f64_f32(
            vget_low_f32(vreinterpretq_f32_u32(vshll_n_u16(vcreate_u16(load_uint(at, 4)), 16))));
    default:
        return (doubles){scalar_at(at, dtype, 0), scalar_at(at, dtype, 1)};
    }
}

KERNEL_BODY doubles fused_doubles(doubles a, doubles b, doubles sum) {
    return vfmaq_f64(sum, a, b);
}

KERNEL_BODY doubles max_abs(doubles size, doubles value) {
    return vmaxq_f64(size, vabsq_f64(value));
}

/* The low bytes of sixteen doubles: keep the even bytes, three times over. */
KERNEL_BODY void store_codes(const doubles shifted[8], uint8_t *codes) {
    uint8x16_t bytes[8];
    for (size_t r = 0; r < 8; r++)
        bytes[r] = vreinterpretq_u8_f64(shifted[r]);
    for (size_t count = 4; count > 0; count /= 2)
        for (size_t r = 0; r < count; r++)
            bytes[r] = vuzp1q_u8(bytes[2 * r], bytes[2 * r + 1]);
    vst1q_u8(codes, bytes[0]);
}

typedef float32x4_t floats;

KERNEL_BODY floats multiply_add(floats a, floats b, floats sum) {
    return vfmaq_f32(sum, a, b);
}

KERNEL_BODY four_floats fold_to_four(floats v) {
    return v;
}

typedef int32x4_t ints;

KERNEL_BODY floats to_floats(ints values) {
    return vcvtq_f32_s32(values);
}

KERNEL_BODY uint64_t bits_at_least(floats values, floats limits) {
    const uint32x4_t bit_of_lane = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcgeq_f32(values, limits), bit_of_lane));
}

#include "kernels/vector_loops.h"

/* A macro, because the group within a row's register must be a constant. */
#define ADD_GROUP(group)                                                       \
    for (size_t p = 0; p < PANEL_REGISTERS; p++, line += 16) {                 \
        const int8x16_t queries = vld1q_s8(line);                              \
        for (size_t r = 0; r < TILE_ROWS; r++)                                 \
            dots[r][p] = vdotq_laneq_s32(dots[r][p], queries, rows[r], group); \
    }

KERNEL_BODY void multiply_tile(const uint8_t *codes, const int8_t *panel, size_t dim,
                               ints dots[TILE_ROWS][PANEL_REGISTERS]) {
    const int8_t *line = panel + PANEL_REGISTERS * sizeof(ints); /* the starts are all zero */
    for (size_t r = 0; r < TILE_ROWS; r++)
        for (size_t p = 0; p < PANEL_REGISTERS; p++)
            dots[r][p] = vdupq_n_s32(0);
    for (size_t i = 0; i < dim; i += 16) {
        int8x16_t rows[TILE_ROWS];
        for (size_t r = 0; r < TILE_ROWS; r++)
            rows[r] = vreinterpretq_s8_u8(vld1q_u8(codes + r * dim + i));
        ADD_GROUP(0)
        ADD_GROUP(1)
        ADD_GROUP(2)
        ADD_GROUP(3)
    }
}

#include "kernels/tile_loops.h"

KERNEL_BODY int32_t byte_dot(const int8_t *query, const uint8_t *row, size_t dim) {
    int32x4_t dots = vdupq_n_s32(0);
    for (size_t i = 0; i < dim; i += 16)
        dots = vdotq_s32(dots, vld1q_s8(query + i), vreinterpretq_s8_u8(vld1q_u8(row + i)));
    return vaddvq_s32(dots);
}

const kernels kernels_neon = {
    .isa = "neon",
    .index = &index_kernels_neon,
    .shape = {.panel_width = 12, .code_peak = 127},
    .finest_step = step_from_peak,
    COMMON_KERNELS,
};
