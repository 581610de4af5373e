/* The number formats that vectors are stored in, and the names of metrics. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define DTYPE_COUNT 6

static inline size_t dtype_size(annvil_dtype dtype) {
    switch (dtype) {
    case ANNVIL_F64:
        return 8;
    case ANNVIL_F32:
        return 4;
    case ANNVIL_F16:
    case ANNVIL_BF16:
        return 2;
    default:
        return 1;
    }
}

static inline bool dtype_is_byte(annvil_dtype dtype) {
    return dtype == ANNVIL_I8 || dtype == ANNVIL_U8;
}

const char *dtype_name(annvil_dtype dtype);
const char *metric_name(annvil_metric metric);

/* A binary float narrower than 32 bits: sign, exponent, mantissa. */
typedef struct small_float {
    int exponent_bits, mantissa_bits;
    double largest;
    bool has_infinity; /* otherwise the format saturates */
} small_float;

extern const small_float FLOAT_F16, FLOAT_BF16, FLOAT_E5M2, FLOAT_E4M3, FLOAT_E3M2, FLOAT_E2M3;

double small_float_decode(const small_float *format, uint32_t bits);
/* The nearest value of the format, ties to even. */
double small_float_round(const small_float *format, double value);

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float half_to_float(uint32_t half) {
    const uint32_t sign = (half & 0x8000U) << 16, rest = (half & 0x7fffU) << 13;
    if ((half & 0x7c00U) == 0x7c00U)
        return float_from_bits(sign | 0x7f800000U | rest);
    return float_from_bits(sign | rest) * 0x1p112F;
}

/* Element `i` of a row at any alignment. */
static inline double scalar_at(const void *row, annvil_dtype dtype, size_t i) {
    const uint8_t *at = (const uint8_t *)row + i * dtype_size(dtype);
    switch (dtype) {
    case ANNVIL_F64: {
        double value;
        memcpy(&value, at, sizeof value);
        return value;
    }
    case ANNVIL_F32:
        return float_from_bits((uint32_t)load_uint(at, 4));
    case ANNVIL_F16:
        return half_to_float((uint32_t)load_uint(at, 2));
    case ANNVIL_BF16:
        return float_from_bits((uint32_t)load_uint(at, 2) << 16);
    case ANNVIL_I8:
        return (int8_t)*at;
    default:
        return *at;
    }
}
