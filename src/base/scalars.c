#include "base/scalars.h"

#include <math.h>
#include <strings.h>

const small_float FLOAT_F16 = {5, 10, 65504, true};
const small_float FLOAT_BF16 = {8, 7, 0x1.fep127, true};
const small_float FLOAT_E5M2 = {5, 2, 57344, true};
const small_float FLOAT_E4M3 = {4, 3, 448, false};
const small_float FLOAT_E3M2 = {3, 2, 28, false};
const small_float FLOAT_E2M3 = {2, 3, 7.5, false};

static int smallest_normal_exponent(const small_float *format) {
    return 2 - (1 << (format->exponent_bits - 1));
}

double small_float_decode(const small_float *format, uint32_t bits) {
    const uint32_t implicit_one = 1U << format->mantissa_bits;
    const uint32_t mantissa = bits & (implicit_one - 1);
    const int exponent = (int)(bits >> format->mantissa_bits & ((1U << format->exponent_bits) - 1));
    const int scale = smallest_normal_exponent(format) - format->mantissa_bits;
    double size =
        exponent ? ldexp(implicit_one + mantissa, scale + exponent - 1) : ldexp(mantissa, scale);
    if (size > format->largest)
        size = format->has_infinity && mantissa == 0 ? INFINITY : NAN;
    return bits >> (format->exponent_bits + format->mantissa_bits) & 1 ? -size : size;
}

double small_float_round(const small_float *format, double value) {
    /* Adding 1.5 x 2^52 steps pushes everything below one step out of a double's mantissa. */
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    if (exponent < smallest_normal_exponent(format))
        exponent = smallest_normal_exponent(format);
    if (exponent < 200) {
        bits = (uint64_t)(exponent - format->mantissa_bits + 52 + 1023) << 52 | UINT64_C(1) << 51;
        double shift;
        memcpy(&shift, &bits, sizeof shift);
        value = value + shift - shift;
    }
    if (fabs(value) > format->largest)
        return copysign(format->has_infinity ? INFINITY : format->largest, value);
    return value;
}

const char *dtype_name(annvil_dtype dtype) {
    static const char *const names[DTYPE_COUNT] = {"float32",  "float64", "float16",
                                                   "bfloat16", "int8",    "uint8"};
    return names[dtype];
}

static const struct {
    const char *name;
    annvil_metric metric;
} metric_names[] = {
    {"l2", ANNVIL_L2},           {"euclidean", ANNVIL_L2},     {"l2sq", ANNVIL_L2},
    {"cosine", ANNVIL_COSINE},   {"cos", ANNVIL_COSINE},       {"angular", ANNVIL_COSINE},
    {"ip", ANNVIL_IP},           {"dot", ANNVIL_IP},           {"inner_product", ANNVIL_IP},
    {"hamming", ANNVIL_HAMMING}, {"inner-product", ANNVIL_IP},
};

const char *metric_name(annvil_metric metric) {
    for (size_t i = 0; i < COUNT_OF(metric_names); i++)
        if (metric_names[i].metric == metric)
            return metric_names[i].name;
    return NULL;
}

annvil_status annvil_metric_parse(const char *name, annvil_metric *metric, annvil_error *err) {
    for (size_t i = 0; i < COUNT_OF(metric_names); i++)
        if (strcasecmp(name, metric_names[i].name) == 0) {
            *metric = metric_names[i].metric;
            return ANNVIL_OK;
        }
    return fail(err, ANNVIL_E_USAGE, "unknown metric '%s'; use l2, cosine, ip or hamming", name);
}
