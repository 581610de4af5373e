/* Learns the centroids from a sample, and then the codewords from that sample's residuals. */
#include "index/ivfpq/ivfpq.h"

#include "index/ivfpq/nearest.h"

#define POINTS_PER_CENTROID 64
#define MAX_SAMPLE_BYTES ((size_t)1 << 30)
#define POINTS_PER_CHUNK 384

static size_t points_for_codewords(size_t codewords) {
    return codewords == 16 ? 8192 : 32768;
}

size_t ivfpq_sample_rows(const ivfpq_plan *plan, size_t dim) {
    const size_t wanted = max_u64((size_t)POINTS_PER_CENTROID * plan->list_count,
                                  points_for_codewords((size_t)1 << plan->bits));
    const size_t affordable = MAX_SAMPLE_BYTES / (working_dim(dim) * sizeof(float));
    return max_u64(min_u64(wanted, affordable), plan->list_count);
}

annvil_status codebook_shape(codebook *book, size_t dim, uint32_t subspaces, uint32_t bits,
                             annvil_error *err) {
    uint32_t *starts = alloc_aligned(subspaces + 1, sizeof *starts);
    *book = (codebook){subspaces, 1U << bits, starts, NULL};
    if (!starts)
        return fail_memory(err);
    for (size_t subspace = 0; subspace <= subspaces; subspace++)
        starts[subspace] = (uint32_t)(subspace * dim / subspaces);
    return ANNVIL_OK;
}

typedef struct training {
    ivfpq_index *index;
    build_corpus *corpus;
    clustering lists;
    centroid_finder finder;
    size_t residual_count;
} training;

static annvil_status assign_chunk(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const training *t = state;
    find_nearest_centroids(&t->finder, s.thread, t->lists.points + s.first * t->lists.dim,
                           s.end - s.first, t->lists.cluster_of + s.first);
    return ANNVIL_OK;
}

static annvil_status assign_to_lists(training *t, size_t count, size_t round) {
    const clustering *lists = &t->lists;
    const parallel_loop work = {"clustering",
                                count,
                                POINTS_PER_CHUNK,
                                round * lists->count,
                                (KMEANS_ROUNDS + 1) * lists->count,
                                .work = assign_chunk,
                                .state = t};
    annvil_status status =
        centroid_finder_init(&t->finder, lists->centroids, lists->k, lists->dim, t->corpus->task);
    if (!status)
        status = parallel_for(&work, t->corpus->task);
    centroid_finder_free(&t->finder);
    return status;
}

static annvil_status train_centroids(training *t) {
    const build_corpus *c = t->corpus;
    clustering *lists = &t->lists;
    coded_rows *coded = &t->index->centroids;
    TRY(clustering_init(lists, c->sample, c->sample_count, working_dim(c->centring.dim),
                        t->index->list_count, c->task->err));
    for (size_t round = 0; round < KMEANS_ROUNDS; round++) {
        TRY(assign_to_lists(t, lists->count, round));
        clustering_update(lists);
    }
    *coded = coded_layout(COMPARE_CODES8, c->centring.dim);
    uint8_t *data = alloc_aligned(lists->k, coded->stride);
    coded->data = data;
    if (!data)
        return fail_memory(c->task->err);
    for (size_t list = 0; list < lists->k; list++) {
        float *centroid = lists->centroids + list * lists->dim;
        encode_row(&c->centring, COMPARE_CODES8, centroid, 0, data + list * coded->stride);
        decode_row(coded, list, centroid);
    }
    return ANNVIL_OK;
}

static void store_codewords(const clustering *codewords, float *values) {
    for (size_t codeword = 0; codeword < codewords->k; codeword++)
        for (size_t i = 0; i < codewords->dim; i++)
            values[i * codewords->k + codeword] =
                codewords->centroids[codeword * codewords->dim + i];
}

static void fit_codewords(const index_kernels *k, const clustering *codewords, float *values) {
    const uint32_t bounds[] = {0, (uint32_t)codewords->dim};
    const codebook one_subspace = {1, (uint32_t)codewords->k, bounds, values};
    store_codewords(codewords, values);
    for (size_t round = 0; round < KMEANS_ROUNDS; round++) {
        for (size_t point = 0; point < codewords->count; point++) {
            uint8_t codeword;
            k->pq_encode(&one_subspace, codewords->points + point * codewords->dim, &codeword);
            codewords->cluster_of[point] = codeword;
        }
        clustering_update(codewords);
        store_codewords(codewords, values);
    }
}

typedef struct codebook_training {
    const codebook *book;
    const build_corpus *corpus;
    size_t count;
} codebook_training;

static annvil_status train_subspace(void *state, work_chunk s, annvil_error *err) {
    const codebook_training *t = state;
    const codebook *book = t->book;
    const size_t stride = working_dim(t->corpus->centring.dim);
    const size_t first = book->starts[s.first], dim = book->starts[s.first + 1] - first;
    float *points = alloc_aligned(t->count * dim, sizeof *points);
    if (!points)
        return fail_memory(err);
    for (size_t point = 0; point < t->count; point++)
        for (size_t i = 0; i < dim; i++)
            points[point * dim + i] = t->corpus->sample[point * stride + first + i];
    clustering codewords;
    const annvil_status status =
        clustering_init(&codewords, points, t->count, dim, book->codewords, err);
    if (!status)
        fit_codewords(t->corpus->kernels->index, &codewords,
                      (float *)book->values + first * book->codewords);
    clustering_free(&codewords);
    free(points);
    return status;
}

annvil_status codebook_train(codebook *book, uint32_t subspaces, uint32_t bits,
                             const build_corpus *c, size_t count) {
    TRY(codebook_shape(book, c->centring.dim, subspaces, bits, c->task->err));
    book->values = alloc_aligned(c->centring.dim * book->codewords, sizeof *book->values);
    if (!book->values)
        return fail_memory(c->task->err);
    codebook_training t = {book, c, count};
    const parallel_loop work = {"training", subspaces, 1, .work = train_subspace, .state = &t};
    return parallel_for(&work, c->task);
}

/* An outlier residual would get codewords of its own, and their size would leave the byte tables no
 * levels for all the others. */
static annvil_status drop_outlier_residuals(training *t) {
    const size_t dim = t->lists.dim;
    float *sample = t->corpus->sample;
    double typical;
    TRY(sample_square_quantile(t->corpus, t->residual_count, 0.99, &typical));
    size_t kept = 0;
    for (const float *row = sample; row < sample + t->residual_count * dim; row += dim)
        if (dot_floats(row, row, dim) <= OUTLIER_SQUARES * typical)
            memmove(sample + kept++ * dim, row, dim * sizeof *row);
    t->residual_count = kept;
    return ANNVIL_OK;
}

static annvil_status train_codebook(training *t, const ivfpq_plan *plan) {
    const build_corpus *c = t->corpus;
    const clustering *lists = &t->lists;
    t->residual_count = min_u64(lists->count, points_for_codewords((size_t)1 << plan->bits));
    TRY(assign_to_lists(t, t->residual_count, KMEANS_ROUNDS));
    for (size_t point = 0; point < t->residual_count; point++)
        for (size_t i = 0; i < lists->dim; i++)
            c->sample[point * lists->dim + i] -=
                lists->centroids[lists->cluster_of[point] * lists->dim + i];
    TRY(drop_outlier_residuals(t));
    return codebook_train(&t->index->book, plan->subspaces, plan->bits, c, t->residual_count);
}

annvil_status ivfpq_train(ivfpq_index *index, const ivfpq_plan *plan, build_corpus *corpus,
                          float **centroids) {
    training t = {.index = index, .corpus = corpus};
    index->list_count = plan->list_count;
    annvil_status status = train_centroids(&t);
    if (!status)
        status = train_codebook(&t, plan);
    *centroids = t.lists.centroids;
    t.lists.centroids = NULL;
    clustering_free(&t.lists);
    return status;
}
