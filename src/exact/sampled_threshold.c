#include "exact/sampled_threshold.h"

#include "formats/row_hash.h"

#include <math.h>

/* A smaller search is quick in any order. */
#define MIN_PAIRS 100000
#define MAX_SAMPLED_ROWS 16384
/* With a few queries, reading a row costs as much as scoring it. */
#define MAX_SAMPLED_ROWS_FOR_FLOATS 256
#define CHANCE_OF_A_SECOND_SCAN 1e-3
/* A stream is sampled once it has admitted this many times what a shuffled one would in all, and
 * on top of that, so many pairs for each row as pay for reading it again. */
#define TOLERATED_ADMISSIONS 2
#define PAIRS_PER_READ 4
/* It shares no factor with any size of sample. */
#define SHUFFLING_PRIME UINT64_C(2654435761)

typedef struct sample_source {
    annvil_vectors base;
    annvil_vectors *corpus;
    uint64_t stride;
} sample_source;

uint64_t sampled_row(uint64_t i, uint64_t stride) {
    return i * stride + mix_bits((i + 1) * SPLITMIX_INCREMENT) % stride;
}

/* The sample is shuffled where that is free, or it would suffer from the corpus's order too. */
static uint64_t row_of_sample(const sample_source *s, uint64_t i) {
    return sampled_row(s->base.random_access ? i * SHUFFLING_PRIME % s->base.rows : i, s->stride);
}

static annvil_status read_sample(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                                 annvil_error *err) {
    const sample_source *s = (const sample_source *)base;
    for (size_t i = 0; i < count; i++)
        TRY(source_read(s->corpus, row_of_sample(s, first + i), 1,
                        (uint8_t *)rows + i * source_row_bytes(base), err));
    return ANNVIL_OK;
}

static uint64_t sample_stride(const scan_job *job) {
    const uint64_t max_rows =
        job->screens->codes.dim ? MAX_SAMPLED_ROWS : MAX_SAMPLED_ROWS_FOR_FLOATS;
    return max_u64(divide_up(job->corpus->rows, max_rows), MIN_SAMPLE_STRIDE);
}

/* The sample's neighbour at this rank is too close only if that many of the true k were sampled.
 * Their number has a mean of k / stride, and a tail no heavier than Poisson's. */
static uint32_t safe_rank(const scan_job *job) {
    const uint32_t k = job->truth->k;
    const size_t queries = job->queries->count;
    const double mean = k / (double)sample_stride(job);
    uint32_t rank = (uint32_t)(2 * mean) + 1; /* from here on, each term halves at least */
    int sign;                                 /* lgamma would write it to a global */
    while (-mean + rank * log(mean) - lgamma_r(rank + 1.0, &sign) >
           log(CHANCE_OF_A_SECOND_SCAN / 2 / (double)queries))
        rank++;
    return (uint32_t)min_u64(rank, k);
}

static void set_thresholds(const scan_job *job, const annvil_neighbours *from_sample) {
    const uint32_t k = job->truth->k;
    for (size_t i = 0; i < job->queries->count * k; i++) {
        job->truth->ids[job->first_query * k + i] = NO_NEIGHBOUR;
        job->truth->distances[job->first_query * k + i] =
            from_sample ? from_sample->distances[(i / k + 1) * from_sample->k - 1] : INFINITY;
    }
}

/* A bad row is left for the scan itself, which names the first one by its true number. */
static annvil_status search_sample(scan_job *job, task *t) {
    static const source_ops ops = {.read = read_sample};
    sample_source sample = {*job->corpus, job->corpus, sample_stride(job)};
    sample.base.ops = &ops;
    sample.base.has_segments = false;
    sample.base.rows /= sample.stride;
    uint64_t excluded[MAX_SAMPLED_ROWS / 64] = {0};
    for (uint64_t i = 0; job->excluded && i < sample.base.rows; i++)
        if (bitset_has(job->excluded, row_of_sample(&sample, i)))
            bitset_add(excluded, i);
    scan_job small = {.space = job->space,
                      .corpus = &sample.base,
                      .excluded = excluded,
                      .plan = job->plan,
                      .queries = job->queries,
                      .screens = job->screens,
                      .sample_of = job,
                      .equals_a_row = job->equals_a_row + job->first_query};
    annvil_status status =
        neighbours_new(job->queries->count, safe_rank(job), &small.truth, t->err);
    if (!status)
        status = scan_corpus(&small, t);
    if (!status)
        set_thresholds(job, small.truth);
    job->scored_pairs += small.scored_pairs;
    annvil_neighbours_close(small.truth);
    return status == ANNVIL_E_CANCELLED ? status : ANNVIL_OK;
}

static bool every_query_has_k(const scan_job *job) {
    for (size_t query = 1; query <= job->queries->count; query++)
        if (job->truth->ids[(job->first_query + query) * job->truth->k - 1] == NO_NEIGHBOUR)
            return false;
    return true;
}

static bool can_sample(const scan_job *job) {
    const uint64_t rows = job->corpus->rows;
    return job->space->metric != ANNVIL_HAMMING && rows * job->queries->count >= MIN_PAIRS &&
           4 * (uint64_t)safe_rank(job) <= rows / sample_stride(job);
}

/* Sampling a stream costs a pass over it, so that waits until its order has proved unkind. */
static annvil_status scan_unless_unkind(scan_job *job, task *t) {
    const double rows = (double)job->corpus->rows, k = job->truth->k;
    const double if_shuffled = (double)job->queries->count * k * (1 + log(rows / k));
    job->max_admitted = (uint64_t)(TOLERATED_ADMISSIONS * if_shuffled + PAIRS_PER_READ * rows);
    const annvil_status status = scan_corpus(job, t);
    job->max_admitted = 0;
    return status;
}

annvil_status scan_with_sampled_thresholds(scan_job *job, task *t) {
    const annvil_vectors *corpus = job->corpus;
    if (!can_sample(job))
        return scan_corpus(job, t);
    if (!corpus->random_access || corpus->column_major) {
        TRY(scan_unless_unkind(job, t));
        if (!job->gave_up)
            return ANNVIL_OK;
        set_thresholds(job, NULL);
    }
    TRY(search_sample(job, t));
    TRY(scan_corpus(job, t));
    if (every_query_has_k(job))
        return ANNVIL_OK;
    set_thresholds(job, NULL);
    return scan_corpus(job, t);
}
