#include "index/coder.h"

#include <math.h>

#define DOT_LANES 16
#define FIT_SPAN 1024
#define MIN_PEAK 1e-30F
#define MIDDLE_OF_NIBBLE 7.5F

annvil_status check_coded_length(const char *name, uint64_t row, double length, annvil_error *err) {
    if (length <= MAX_CODED_LENGTH)
        return ANNVIL_OK;
    return fail(err, ANNVIL_E_UNSUPPORTED,
                "%s: row %" PRIu64
                " (from 0) has length %g, and this index takes up to %g; rescale "
                "the vectors",
                name, row, length, MAX_CODED_LENGTH);
}

float dot_floats(const float *a, const float *b, size_t dim) {
    float lanes[DOT_LANES] = {0}, sum = 0;
    for (size_t i = 0; i < dim; i += DOT_LANES)
        for (size_t lane = 0; lane < DOT_LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (size_t lane = 0; lane < DOT_LANES; lane++)
        sum += lanes[lane];
    return sum;
}

double dot_with_mean(const centring *c, const float *vector) {
    double lanes[4] = {0};
    for (size_t i = 0; i < working_dim(c->dim); i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            lanes[lane] += c->mean[i + lane] * vector[i + lane];
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

void centre_row(const centring *c, const double *row, double length, float *centred) {
    const double factor = c->metric == ANNVIL_COSINE && length > 0 ? 1 / length : 1;
    const size_t dim = working_dim(c->dim);
    for (size_t i = 0; i < dim; i++)
        centred[i] = (float)(row[i] * factor - c->mean[i]);
}

estimate_units centre_query(const centring *c, const exact_scorer *query, float *centred) {
    if (c->metric != ANNVIL_IP) {
        centre_row(c, query->query, query->length, centred);
        return c->metric == ANNVIL_L2 ? (estimate_units){1, 0}
               : query->length > 0    ? (estimate_units){0.5, 0}
                                      : (estimate_units){0, 1};
    }
    const double factor = query->length > 0 ? 1 / query->length : 0;
    for (size_t i = 0; i < working_dim(c->dim); i++)
        centred[i] = (float)(query->query[i] * factor);
    return (estimate_units){query->length / 2, -query->length * dot_with_mean(c, centred)};
}

coded_rows coded_layout(comparison how, size_t dim) {
    const size_t width = how == COMPARE_FLOATS   ? round_up(dim * sizeof(float), ROW_UNIT)
                         : how == COMPARE_CODES4 ? working_dim(dim) / 2
                                                 : round_up(dim, ROW_UNIT);
    const bool has_terms = how == COMPARE_CODES8 || how == COMPARE_CODES4;
    return (coded_rows){how, width, width + (has_terms ? sizeof(code_terms) : 0), NULL};
}

static float peak_of(const float *values, size_t count) {
    int32_t peak = 0;
    for (size_t i = 0; i < count; i++) {
        const int32_t size = (int32_t)(bits_of_float(values[i]) & INT32_MAX);
        peak = size > peak ? size : peak;
    }
    return float_from_bits((uint32_t)peak);
}

/* Adding this constant leaves the nearest integer in the low bits. */
static int8_t nearest_code(float value) {
    return (int8_t)(uint8_t)bits_of_float(value + 0x1.8p23F);
}

/* The bias is the squared length of what the codes stand for, so that distances between codes are
 * true distances between points. */
static code_terms quantise8(const float *restrict values, size_t count, int8_t *restrict codes) {
    const float peak = peak_of(values, count), inverse = peak > MIN_PEAK ? 127 / peak : 0;
    int32_t square = 0;
    for (size_t i = 0; i < count; i++)
        codes[i] = nearest_code(values[i] * inverse);
    for (size_t i = 0; i < count; i++)
        square += (int16_t)codes[i] * (int16_t)codes[i];
    const float step = peak / 127;
    return (code_terms){step, step * step * (float)square};
}

/* Clamping integers, not floats, lets the compiler vectorise it. */
static int16_t nibble_of(float value, float inverse_step) {
    const int16_t level = (int16_t)(value * inverse_step + 8),
                  low = (int16_t)(level < 0 ? 0 : level);
    return (int16_t)(low > 15 ? 15 : low);
}

typedef struct nibble_fit {
    float dot, square; /* of the levels with the values, and with themselves */
} nibble_fit;

static nibble_fit fit_nibbles(const float *values, size_t dim, float inverse_step) {
    float dot = 0;
    int32_t doubled_square = 0; /* twice a level is an integer */
    for (size_t first = 0; first < dim; first += FIT_SPAN) {
        const size_t count = min_u64(FIT_SPAN, dim - first);
        float doubled[FIT_SPAN];
        for (size_t i = 0; i < count; i++) {
            const int16_t level = (int16_t)(2 * nibble_of(values[first + i], inverse_step) - 15);
            doubled[i] = level;
            doubled_square += level * level;
        }
        dot += dot_floats(doubled, values + first, count);
    }
    return (nibble_fit){dot / 2, (float)doubled_square / 4};
}

/* Tries clipping the peak by several amounts, and keeps the codes at the smallest angle to the row.
 * The stored step makes their dot product with the row itself exact, so that only the part of a
 * query across the row adds error (as in RaBitQ, Gao and Long 2024). */
static code_terms quantise4(const float *values, size_t dim, uint8_t *codes) {
    static const float clippings[] = {1, 1.2F, 1.45F, 1.75F};
    const float peak = peak_of(values, dim), square = dot_floats(values, values, dim);
    float inverse_step = 0, dot = 0, best = 0;
    for (size_t i = 0; i < COUNT_OF(clippings) && peak > MIN_PEAK; i++) {
        const float tried = clippings[i] * 8 / peak;
        const nibble_fit fit = fit_nibbles(values, dim, tried);
        if (fit.dot / sqrtf(fit.square) > best) {
            best = fit.dot / sqrtf(fit.square);
            inverse_step = tried;
            dot = fit.dot;
        }
    }
    for (size_t unit = 0; unit < dim / 2; unit += ROW_UNIT, values += (size_t)2 * ROW_UNIT)
        for (size_t i = 0; i < ROW_UNIT; i++)
            codes[unit + i] = (uint8_t)(nibble_of(values[i], inverse_step) +
                                        16 * nibble_of(values[ROW_UNIT + i], inverse_step));
    return (code_terms){dot > 0 ? square / dot : 0, square};
}

void encode_row(const centring *c, comparison how, const float *centred, float bias, uint8_t *row) {
    const size_t width = coded_layout(how, c->dim).width;
    if (how == COMPARE_FLOATS) {
        memcpy(row, centred, width);
    } else if (how == COMPARE_CODES8 || how == COMPARE_CODES4) {
        code_terms terms = how == COMPARE_CODES8 ? quantise8(centred, width, (int8_t *)row)
                                                 : quantise4(centred, 2 * width, row);
        terms.bias =
            c->metric == ANNVIL_IP ? (float)(-2 * dot_with_mean(c, centred)) : terms.bias + bias;
        memcpy(row + width, &terms, sizeof terms);
    } else {
        for (size_t i = 0; i < width; i++)
            row[i] = (uint8_t)nearest_code(centred[i] + (float)c->mean[i]);
    }
}

static code_terms terms_of(const coded_rows *rows, size_t row) {
    code_terms terms;
    memcpy(&terms, rows->data + row * rows->stride + rows->width, sizeof terms);
    return terms;
}

void decode_row(const coded_rows *rows, size_t row, float *centred) {
    const int8_t *codes = (const int8_t *)rows->data + row * rows->stride;
    const float step = terms_of(rows, row).step;
    for (size_t i = 0; i < rows->width; i++)
        centred[i] = step * (float)codes[i];
    for (size_t i = rows->width; i < working_dim(rows->width); i++)
        centred[i] = 0;
}

coded_query row_as_query(const coded_rows *rows, size_t row) {
    const code_terms terms =
        rows->comparison == COMPARE_CODES8 ? terms_of(rows, row) : (code_terms){0, 0};
    return (coded_query){rows->comparison, rows->data + row * rows->stride, terms.step, terms.bias,
                         .row_weight = 1};
}

annvil_status query_coder_init(query_coder *coder, const centring *c, comparison how,
                               annvil_error *err) {
    const size_t dim = working_dim(c->dim);
    *coder = (query_coder){.centring = *c,
                           .comparison = how,
                           .centred = alloc_aligned(dim, sizeof(float)),
                           .across_mean = alloc_aligned(dim, sizeof(float)),
                           .codes = alloc_aligned(dim, 1)};
    for (size_t i = 0; i < dim; i++)
        coder->mean_square += c->mean[i] * c->mean[i];
    return coder->centred && coder->across_mean && coder->codes ? ANNVIL_OK : fail_memory(err);
}

void query_coder_free(query_coder *coder) {
    free(coder->centred);
    free(coder->across_mean);
    free(coder->codes);
}

static void set_for_bytes(query_coder *coder, const exact_scorer *query) {
    const size_t dim = working_dim(coder->centring.dim);
    coder->units = (estimate_units){1, 0};
    if (query->is_integer) {
        for (size_t i = 0; i < dim; i++)
            coder->codes[i] = (int8_t)(uint8_t)query->integers[i];
        coder->query = (coded_query){coder->comparison, .values = coder->codes};
        return;
    }
    for (size_t i = 0; i < dim; i++)
        coder->centred[i] = (float)query->query[i];
    coder->query =
        (coded_query){coder->comparison == COMPARE_SIGNED_BYTES ? COMPARE_FLOATS_TO_SIGNED
                                                                : COMPARE_FLOATS_TO_UNSIGNED,
                      .values = coder->centred};
}

/* The query's part along the mean meets each row's bias, exactly, and only the rest is coded. */
static coded_query code_for_inner_product(const query_coder *coder) {
    const centring *c = &coder->centring;
    const size_t dim = working_dim(c->dim);
    const double along =
        coder->mean_square > MIN_PEAK ? dot_with_mean(c, coder->centred) / coder->mean_square : 0;
    for (size_t i = 0; i < dim; i++)
        coder->across_mean[i] = (float)(coder->centred[i] - along * c->mean[i]);
    return (coded_query){coder->comparison, coder->codes,
                         quantise8(coder->across_mean, dim, coder->codes).step,
                         .row_weight = (float)along};
}

void query_coder_set(query_coder *coder, const exact_scorer *query) {
    const size_t dim = working_dim(coder->centring.dim);
    if (coder->comparison != COMPARE_CODES8 && coder->comparison != COMPARE_CODES4) {
        set_for_bytes(coder, query);
        return;
    }
    coder->units = centre_query(&coder->centring, query, coder->centred);
    if (coder->centring.metric == ANNVIL_IP) {
        coder->query = code_for_inner_product(coder);
    } else {
        const code_terms terms = quantise8(coder->centred, dim, coder->codes);
        coder->query =
            (coded_query){coder->comparison, coder->codes, terms.step, terms.bias, .row_weight = 1};
    }
    if (coder->comparison == COMPARE_CODES4) {
        int32_t sum = 0;
        for (size_t i = 0; i < dim; i++)
            sum += coder->codes[i];
        coder->query.offset = MIDDLE_OF_NIBBLE * (float)sum;
    }
}
