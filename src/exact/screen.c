#include "exact/screen.h"

#include <math.h>

/* Added to each error term and taken off each bias, in proportion; covers the float32 rounding. */
#define FLOAT_MARGIN 0x1p-19
/* Terms within these limits can neither overflow nor lose more than ABSOLUTE_MARGIN. */
#define MIN_TERM 0x1p-50
#define MAX_NORM 0x1p40
#define MAX_BIAS 0x1p100
#define ABSOLUTE_MARGIN 0x1p-100
#define FRAME_SAMPLE 512
/* A vector this many times as far from the mean as the median one is left out of it. */
#define OUTLIER_DISTANCE 8
#define MAX_TRIMMINGS 8

static double normaliser(const screen *s, double length) {
    return s->space->metric == ANNVIL_COSINE && length > 0 ? 1 / length : 1;
}

static double dot(const screen *s, const double *a, const double *b) {
    return s->space->kernels->sums[ANNVIL_F64].dot(a, b, s->dim);
}

typedef struct sampled_vector {
    double square, peak; /* once it is centred */
    size_t number;
} sampled_vector;

/* Takes the sample's mean, and sorts the sample by its distance from that. */
static void centre_sample(const screen *s, const query_set *vectors, sampled_vector *sample,
                          size_t count, double *scratch, double *restrict mean) {
    memset(mean, 0, s->dim * sizeof *mean);
    for (const sampled_vector *v = sample; v < sample + count; v++) {
        const double *vector = query_at(vectors, v->number);
        const double weight = normaliser(s, vectors->lengths[v->number]) / (double)count;
        for (size_t i = 0; i < s->dim; i++)
            mean[i] += vector[i] * weight;
    }
    for (sampled_vector *v = sample; v < sample + count; v++) {
        memcpy(scratch, query_at(vectors, v->number), s->dim * sizeof *scratch);
        const double factor = normaliser(s, vectors->lengths[v->number]);
        const centred size = s->space->kernels->centre(scratch, mean, factor, 1, s->dim);
        *v = (sampled_vector){size.square, size.peak, v->number};
    }
    qsort(sample, count, sizeof *sample, compare_double);
}

/* Any mean and unit give a valid bound; these give a tight one. One huge vector would drag the mean
 * away from all the others, so the mean is trimmed. */
static annvil_status fit_frame(const screen *s, const query_set *vectors, double *scratch, frame *f,
                               annvil_error *err) {
    f->mean = alloc_aligned(s->dim, sizeof *f->mean);
    if (!f->mean)
        return fail_memory(err);
    sampled_vector sample[FRAME_SAMPLE] = {0};
    size_t kept = min_u64(vectors->count, FRAME_SAMPLE);
    for (size_t i = 0; i < kept; i++)
        sample[i].number = i * vectors->count / kept;
    sampled_vector median = {0};
    for (size_t round = 0, count = 0; kept != count && round < MAX_TRIMMINGS; round++) {
        count = kept;
        centre_sample(s, vectors, sample, count, scratch, f->mean);
        median = sample[count / 2];
        while (median.square > 0 &&
               sample[kept - 1].square > OUTLIER_DISTANCE * OUTLIER_DISTANCE * median.square)
            kept--;
    }
    /* The floor stands in for whatever the squares lost to underflow. */
    f->mean_length = sqrt(dot(s, f->mean, f->mean)) + 1e-150;
    f->unit = median.peak > 0 ? exp2(-fmin(fmax(logb(median.peak), -400), 400)) : 1;
    f->outlier_norm = OUTLIER_DISTANCE * sqrt(median.square) * f->unit;
    return ANNVIL_OK;
}

static float float_above(double value) {
    return (float)(fmax(value, MIN_TERM) * (1 + 0x1p-22));
}

row_terms screen_quantise(const kernels *k, const double *vector, size_t dim, centred size,
                          double drift, int offset, uint8_t *codes) {
    row_terms terms = {.step = float_above(k->finest_step(vector, dim, size.peak))};
    const double step = terms.step;
    const double residual = step * sqrt(k->quantise(vector, 1 / step, offset, dim, codes)) + drift;
    terms.norm = float_above(sqrt(size.square) + residual);
    terms.error = float_above(residual + FLOAT_MARGIN * terms.norm);
    return terms;
}

void screen_centre_query(const screen *s, const query_set *queries, size_t query, double *vector) {
    memcpy(vector, query_at(queries, query), s->dim * sizeof *vector);
    s->space->kernels->centre(vector, s->query_frame.mean, normaliser(s, queries->lengths[query]),
                              s->query_frame.unit, s->dim);
}

void screen_centre_row(const screen *s, double *row, double length) {
    s->space->kernels->centre(row, s->row_frame.mean, normaliser(s, length), s->row_frame.unit,
                              s->dim);
}

/* Centres and quantises a vector. False if the screen cannot bound its distances. */
static bool encode(const screen *s, const frame *f, double *vector, double length, int offset,
                   uint8_t *codes, row_terms *terms, double *square) {
    const kernels *k = s->space->kernels;
    const centred c = k->centre(vector, f->mean, normaliser(s, length), f->unit, s->dim);
    *square = c.square;
    *terms = (row_terms){0};
    if (!(c.square <= MAX_NORM * MAX_NORM) || (length == 0 && s->space->metric == ANNVIL_COSINE)) {
        memset(codes, offset, s->dim);
        return false;
    }
    *terms = screen_quantise(k, vector, s->dim, c, 0, offset, codes);
    return true;
}

row_terms screen_encode_row(const screen *s, double *row, double length, uint8_t *codes) {
    row_terms terms;
    double square, bias = -INFINITY;
    if (encode(s, &s->row_frame, row, length, s->space->kernels->shape.row_offset, codes, &terms,
               &square)) {
        const frame *q = &s->query_frame;
        bias = s->space->metric != ANNVIL_IP
                   ? square / 2
                   : -(dot(s, q->mean, row) + 4 * s->gamma * q->mean_length * terms.norm) * q->unit;
    }
    terms.bias = fabs(bias) <= MAX_BIAS ? (float)(bias - FLOAT_MARGIN * fabs(bias)) : -INFINITY;
    return terms;
}

static void encode_query(screen *s, const query_set *queries, size_t query, double *scratch,
                         uint8_t *codes) {
    const double *vector = query_at(queries, query), length = queries->lengths[query];
    const frame *rows = &s->row_frame;
    const double units = s->query_frame.unit * rows->unit;
    row_terms terms;
    double square, bias;
    memcpy(scratch, vector, s->dim * sizeof *scratch);
    if (!encode(s, &s->query_frame, scratch, length, 0, codes, &terms, &square))
        bias = -INFINITY;
    else if (s->space->metric == ANNVIL_IP)
        bias = -(dot(s, vector, rows->mean) + 4 * s->gamma * length * rows->mean_length) * units;
    else
        bias = square / 2 - (s->space->metric == ANNVIL_COSINE ? 16 * s->gamma * units : 0);
    s->biases[query] = bias;
    panels_store(&s->panels, query, codes, terms);
}

typedef struct query_encoding {
    screen *screen;
    const query_set *queries;
} query_encoding;

static annvil_status encode_queries(void *state, work_chunk c, annvil_error *err) {
    const query_encoding *e = state;
    double *scratch = alloc_aligned(e->screen->dim, sizeof *scratch + 1);
    if (!scratch)
        return fail_memory(err);
    for (size_t query = c.first; query < c.end; query++)
        encode_query(e->screen, e->queries, query, scratch, (uint8_t *)(scratch + e->screen->dim));
    free(scratch);
    return ANNVIL_OK;
}

annvil_status screen_init(screen *s, const exact_space *space, const query_set *queries,
                          const query_set *row_sample, task *t) {
    *s = (screen){.space = space, .dim = padded_dim(space->dim)};
    s->gamma = (double)(s->dim + 16) * 0x1p-52;
    TRY(panels_init(&s->panels, &space->kernels->shape, s->dim, queries->count, t->err));
    s->biases = alloc_aligned(queries->count, sizeof *s->biases);
    double *scratch = alloc_aligned(s->dim, sizeof *scratch);
    annvil_status status = s->biases && scratch ? ANNVIL_OK : fail_memory(t->err);
    if (!status)
        status = fit_frame(s, queries, scratch, &s->query_frame, t->err);
    if (!status)
        status = fit_frame(s, space->metric == ANNVIL_IP ? row_sample : queries, scratch,
                           &s->row_frame, t->err);
    free(scratch);
    TRY(status);
    return for_query_chunks(queries->count, encode_queries, &(query_encoding){s, queries}, t);
}

void screen_free(screen *s) {
    free(s->query_frame.mean);
    free(s->row_frame.mean);
    panels_free(&s->panels);
    free(s->biases);
    *s = (screen){0};
}

float screen_threshold(const screen *s, size_t query, double distance) {
    const double bias = s->biases[query];
    /* The constant outweighs anything that the reference sum loses to underflow. */
    const double limit = (distance / (s->space->metric == ANNVIL_L2 ? 2 : 1) + 0x1p-1000) *
                         s->query_frame.unit * s->row_frame.unit;
    double threshold = bias - limit - 8 * s->gamma * (fabs(bias) + fabs(limit));
    threshold -= 0x1p-22 * fabs(threshold) + ABSOLUTE_MARGIN;
    return threshold >= -0x1p120 ? (float)(threshold < 0x1p120 ? threshold : 0x1p120) : -INFINITY;
}
