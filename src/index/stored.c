#include "index/stored.h"

#include <math.h>

static const struct {
    const char *name;
    annvil_dtype plain;
    bool needs_decoding;
    const small_float *format;
    unsigned bits;
} types[] = {
    [STORED_F64] = {"float64", ANNVIL_F64, false, NULL, 64},
    [STORED_F32] = {"float32", ANNVIL_F32, false, NULL, 32},
    [STORED_F16] = {"float16", ANNVIL_F16, false, &FLOAT_F16, 16},
    [STORED_BF16] = {"bfloat16", ANNVIL_BF16, false, &FLOAT_BF16, 16},
    [STORED_E5M2] = {"e5m2", ANNVIL_F32, true, &FLOAT_E5M2, 8},
    [STORED_E4M3] = {"e4m3", ANNVIL_F32, true, &FLOAT_E4M3, 8},
    [STORED_E3M2] = {"e3m2", ANNVIL_F32, true, &FLOAT_E3M2, 8},
    [STORED_E2M3] = {"e2m3", ANNVIL_F32, true, &FLOAT_E2M3, 8},
    [STORED_I8] = {"int8", ANNVIL_I8, false, NULL, 8},
    [STORED_U8] = {"uint8", ANNVIL_U8, false, NULL, 8},
    [STORED_BITS] = {"binary", ANNVIL_U8, false, NULL, 1},
    [STORED_SQ4] = {"sq4", ANNVIL_F32, true, NULL, 4},
    [STORED_SQ6] = {"sq6", ANNVIL_F32, true, NULL, 6},
    [STORED_SQ8] = {"sq8", ANNVIL_F32, true, NULL, 8},
};

const char *stored_type_name(stored_type type) {
    return types[type].name;
}

size_t stored_row_bytes(stored_type type, uint32_t dim) {
    return divide_up((uint64_t)dim * types[type].bits, 8);
}

annvil_dtype stored_plain_dtype(const stored_rows *rows) {
    return types[rows->type].plain;
}

uint32_t stored_plain_dim(const stored_rows *rows) {
    return rows->type == STORED_BITS ? (uint32_t)divide_up(rows->dim, 8) : rows->dim;
}

double stored_value(const stored_rows *rows, uint64_t position, size_t i) {
    const uint8_t *row = stored_row(rows, position);
    if (rows->codec.bits)
        return scalar_decode(&rows->codec, row, i);
    return types[rows->type].needs_decoding ? small_float_decode(types[rows->type].format, row[i])
                                            : scalar_at(row, types[rows->type].plain, i);
}

bool stored_row_is_unit(const stored_rows *rows, uint64_t position) {
    double square = 0;
    for (size_t i = 0; i < rows->dim && rows->type != STORED_BITS; i++) {
        const double x = stored_value(rows, position, i);
        square += x * x;
    }
    return is_unit_square(square);
}

void stored_read_plain(const stored_rows *rows, uint64_t position, void *plain) {
    const uint8_t *row = stored_row(rows, position);
    if (!types[rows->type].needs_decoding) {
        memcpy(plain, row, stored_row_bytes(rows->type, rows->dim));
        return;
    }
    for (size_t i = 0; i < rows->dim; i++)
        ((float *)plain)[i] = (float)stored_value(rows, position, i);
}

static bool is_packed(const stored_rows *rows, annvil_dtype dtype, uint32_t dim) {
    return rows->type == STORED_BITS && dtype_is_byte(dtype) && dim == stored_plain_dim(rows);
}

bool stored_accepts(const stored_rows *rows, annvil_dtype dtype, uint32_t dim) {
    return dim == rows->dim || is_packed(rows, dtype, dim);
}

annvil_status scorer_init(row_scorer *scorer, const stored_rows *rows, annvil_error *err) {
    const size_t dim = padded_dim(rows->dim);
    *scorer = (row_scorer){.rows = rows,
                           .query = alloc_aligned(dim, sizeof *scorer->query),
                           .decoded = alloc_aligned(dim, sizeof *scorer->decoded),
                           .codes = alloc_aligned(dim, 1),
                           .wide_codes = alloc_aligned(dim, sizeof *scorer->wide_codes),
                           .code_query = alloc_zeroed(dim, sizeof *scorer->code_query),
                           .steps = alloc_zeroed(dim, sizeof *scorer->steps)};
    if (!scorer->query || !scorer->decoded || !scorer->codes || !scorer->wide_codes ||
        !scorer->code_query || !scorer->steps)
        return fail_memory(err);
    for (size_t i = 0; rows->codec.bits && i < rows->dim; i++)
        scorer->steps[i] = (float)rows->codec.step[i];
    for (uint32_t code = 0; code < 256 && types[rows->type].needs_decoding && !rows->codec.bits;
         code++)
        scorer->small_floats[code] = small_float_decode(types[rows->type].format, code);
    return kernels_choose(&scorer->kernels, err);
}

void scorer_free(row_scorer *scorer) {
    free(scorer->query);
    free(scorer->decoded);
    free(scorer->codes);
    free(scorer->wide_codes);
    free(scorer->code_query);
    free(scorer->steps);
}

static void cast_to_bits(row_scorer *scorer) {
    const stored_rows *rows = scorer->rows;
    const bool low_bit_first = rows->cast == CAST_THRESHOLD || rows->cast == CAST_AT_LEAST;
    memset(scorer->codes, 0, stored_plain_dim(rows));
    for (size_t i = 0; i < rows->dim; i++) {
        const double x = scorer->query[i];
        const double threshold = rows->thresholds ? scalar_at(rows->thresholds, ANNVIL_F32, i) : 0;
        const bool set = rows->cast == CAST_NON_ZERO   ? x != 0
                         : rows->cast == CAST_AT_LEAST ? x >= threshold
                                                       : x > threshold;
        scorer->codes[i / 8] |= (uint8_t)(set << (low_bit_first ? i % 8 : 7 - i % 8));
    }
}

static double clamp(double value, double lowest, double highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

static void cast_to_bytes(row_scorer *scorer, bool already_bytes) {
    const stored_rows *rows = scorer->rows;
    const double highest = rows->type == STORED_I8 ? 127 : 255;
    const double lowest = rows->type == STORED_I8 ? -127 : 0;
    double square = 0; /* in the library's order, since the truncation below shows its last bit */
    for (size_t i = 0; i < rows->dim; i++)
        square += scorer->query[i] * scorer->query[i];
    const double length = square > 0 ? sqrt(square) : 1;
    int64_t code_square = 0;
    for (size_t i = 0; i < rows->dim; i++) {
        double x = scorer->query[i];
        if (!already_bytes)
            x = rows->cast == CAST_HUNDREDTHS ? clamp((float)x * 100.0F, -100, 100)
                                              : clamp(x * highest / length, lowest, highest);
        const int16_t code = (int16_t)x;
        scorer->wide_codes[i] = code;
        scorer->codes[i] = (uint8_t)code;
        code_square += (int64_t)code * code;
    }
    scorer->square = (double)code_square;
}

/* A value beyond int32 converts to INT32_MIN on x86, whose low byte is 0. */
static float low_byte(float x, double lowest) {
    const int64_t integer = fabsf(x) < 0x1p31F ? (int64_t)x : 0;
    return (float)(lowest + (uint8_t)(integer - (int64_t)lowest));
}

static void cast_to_floats(row_scorer *scorer) {
    const stored_rows *rows = scorer->rows;
    const small_float *format = rows->cast == CAST_DEFAULT ? types[rows->type].format : NULL;
    for (size_t i = 0; i < rows->dim && rows->type != STORED_F64; i++) {
        const float x = (float)scorer->query[i];
        scorer->query[i] = rows->cast == CAST_LOW_BYTE ? low_byte(x, rows->codec.lowest[i])
                           : format                    ? small_float_round(format, x)
                                                       : x;
    }
    scorer->square = scorer->kernels->sums[ANNVIL_F64].dot(scorer->query, scorer->query, rows->dim);
}

static void scale_to_unit(row_scorer *scorer) {
    const float factor = (float)(1 / sqrt(scorer->square));
    for (size_t i = 0; i < scorer->rows->dim; i++)
        scorer->query[i] = (float)scorer->query[i] * factor;
    scorer->square = 1;
}

/* Folds the codec into the query, so that no row needs decoding. */
static void fold_codec(row_scorer *scorer) {
    const stored_rows *rows = scorer->rows;
    const double *query = scorer->query;
    for (size_t i = 0; i < rows->dim; i++)
        scorer->code_query[i] = (float)(rows->metric == ANNVIL_L2 ? query[i] - rows->codec.lowest[i]
                                                                  : query[i] * rows->codec.step[i]);
    scorer->dot_with_lowest =
        scorer->kernels->sums[ANNVIL_F64].dot(query, rows->codec.lowest, rows->dim);
}

void scorer_set_query(row_scorer *scorer, const void *query, annvil_dtype dtype, uint32_t dim) {
    const stored_rows *rows = scorer->rows;
    if (is_packed(rows, dtype, dim)) {
        memcpy(scorer->codes, query, dim);
        return;
    }
    scorer->kernels->sums[dtype].widen(query, dim, scorer->query);
    if (rows->type == STORED_BITS)
        cast_to_bits(scorer);
    else if (rows->type == STORED_I8 || rows->type == STORED_U8)
        cast_to_bytes(scorer, dtype == types[rows->type].plain);
    else
        cast_to_floats(scorer);
    if (rows->cast == CAST_UNIT && scorer->square > 0)
        scale_to_unit(scorer);
    scorer->length = sqrt(scorer->square);
    if (rows->codec.bits)
        fold_codec(scorer);
}

static float cosine_distance(double dot, double length, double row_square) {
    if (length == 0 || row_square == 0)
        return length == 0 && row_square == 0 ? 0 : 1;
    const double distance = 1 - dot / (length * sqrt(row_square));
    return distance < 0 ? 0 : (float)distance;
}

static float byte_distance(const row_scorer *scorer, byte_sums sums) {
    switch (scorer->rows->metric) {
    case ANNVIL_L2:
        return (float)(scorer->square + (double)(sums.square - 2 * sums.dot));
    case ANNVIL_IP:
        return (float)(1 - sums.dot);
    default:
        return cosine_distance((double)sums.dot, scorer->length, (double)sums.square);
    }
}

static float distance_from_sums(const row_scorer *scorer, sum_pair sums) {
    if (scorer->rows->metric == ANNVIL_L2)
        return (float)sums.main;
    if (scorer->rows->metric == ANNVIL_IP)
        return (float)((scorer->rows->negates_dot ? 0 : 1) - sums.main);
    return cosine_distance(sums.main, scorer->length, sums.square);
}

static float float_distance(const row_scorer *scorer, annvil_dtype dtype, const void *row) {
    const sum_kernels *k = &scorer->kernels->sums[dtype];
    const size_t dim = scorer->rows->dim;
    sum_pair sums = {0};
    if (scorer->rows->metric == ANNVIL_L2)
        sums.main = k->squared_distance(scorer->query, row, dim);
    else if (scorer->rows->metric == ANNVIL_IP)
        sums.main = k->dot(scorer->query, row, dim);
    else
        sums.main = k->dot_and_square(scorer->query, row, dim, &sums.square);
    return distance_from_sums(scorer, sums);
}

static const uint8_t *unpacked(const row_scorer *scorer, const uint8_t *row) {
    const size_t dim = scorer->rows->dim;
    const unsigned bits = scorer->rows->codec.bits;
    if (bits == 8)
        return row;
    scorer->kernels->index->unpack_codes(bits, row, dim / 4, scorer->codes);
    for (size_t i = dim / 4 * 4; i < dim; i++)
        scorer->codes[i] = (uint8_t)code_at(row, bits, i);
    return scorer->codes;
}

static float code_distance(const row_scorer *scorer, const uint8_t *row) {
    const stored_rows *rows = scorer->rows;
    const bool by_dot = rows->metric == ANNVIL_IP;
    const float sum = scorer->kernels->index->scalar_codes(
        scorer->code_query, by_dot ? NULL : scorer->steps, unpacked(scorer, row), rows->dim);
    return by_dot ? distance_from_sums(scorer, (sum_pair){.main = sum + scorer->dot_with_lowest})
                  : sum;
}

float scorer_distance(const row_scorer *scorer, uint64_t position) {
    const stored_rows *rows = scorer->rows;
    const kernels *k = scorer->kernels;
    const uint8_t *row = stored_row(rows, position);
    if (rows->codec.bits)
        return code_distance(scorer, row);
    if (rows->type == STORED_BITS)
        return (float)k->hamming(scorer->codes, row, stored_plain_dim(rows));
    if (rows->type == STORED_I8)
        return byte_distance(scorer, k->signed_bytes(scorer->wide_codes, row, rows->dim));
    if (rows->type == STORED_U8)
        return byte_distance(scorer, k->unsigned_bytes(scorer->wide_codes, row, rows->dim));
    if (!types[rows->type].needs_decoding)
        return float_distance(scorer, types[rows->type].plain, row);
    for (size_t i = 0; i < rows->dim; i++)
        scorer->decoded[i] = scorer->small_floats[row[i]];
    return float_distance(scorer, ANNVIL_F64, scorer->decoded);
}

float scorer_distance_prefetching(const row_scorer *scorer, uint64_t position, uint64_t next) {
    const stored_rows *rows = scorer->rows;
    if (rows->type != STORED_F32) {
        prefetch_bytes(stored_row(rows, next), stored_row_bytes(rows->type, rows->dim));
        return scorer_distance(scorer, position);
    }
    return distance_from_sums(scorer, scorer->kernels->prefetching_sums(
                                          rows->metric, scorer->query, stored_row(rows, position),
                                          rows->dim, stored_row(rows, next)));
}

bool scorer_query_matches(const row_scorer *scorer, uint64_t position) {
    if (scorer->rows->type == STORED_BITS)
        return scorer_distance(scorer, position) <= (float)scorer->rows->dim / 50;
    if (scorer->rows->codec.bits)
        return scalar_encodes(&scorer->rows->codec, stored_row(scorer->rows, position),
                              scorer->query, scorer->rows->dim);
    stored_rows by_angle = *scorer->rows;
    by_angle.metric = ANNVIL_COSINE;
    row_scorer copy = *scorer;
    copy.rows = &by_angle;
    return scorer_distance(&copy, position) <= 1e-3F;
}
