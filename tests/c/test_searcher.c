/* annvil_searcher, over every engine: no query allocates, and threads share an index safely. */
#include "unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { ROWS = 500, COPIES = 100, DIM = 19, QUERIES = 30, K = 7, THREADS = 4, ROUNDS = 3 };

static atomic_long allocations;

/* The linker's --wrap fixes these names and their linkage. glibc's qsort allocates too. */
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage)
#define WRAP(type, name, parameters, statement) \
    type __real_##name parameters;              \
    type __wrap_##name parameters;              \
    type __wrap_##name parameters {             \
        allocations++;                          \
        statement;                              \
    }
WRAP(void *, malloc, (size_t size), return __real_malloc(size))
WRAP(void *, calloc, (size_t count, size_t size), return __real_calloc(count, size))
WRAP(void *, aligned_alloc, (size_t unit, size_t size), return __real_aligned_alloc(unit, size))
WRAP(void *, realloc, (void *old, size_t size), return __real_realloc(old, size))
WRAP(char *, strdup, (const char *text), return __real_strdup(text))
WRAP(void, qsort, (void *items, size_t count, size_t size, comparison_fn_t compare),
     __real_qsort(items, count, size, compare))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage)

static float corpus[ROWS][DIM], queries[QUERIES][DIM];

typedef struct answers {
    int64_t keys[QUERIES][K];
    double distances[QUERIES][K];
} answers;

typedef struct client {
    annvil_searcher *searcher;
    const answers *expected;
    size_t first_query, mistakes;
    pthread_t thread;
} client;

/* Each client has its own order of queries, so what one query leaves behind would show too. */
static void *ask_everything(void *state) {
    client *c = state;
    for (size_t turn = 0; turn < (size_t)ROUNDS * QUERIES; turn++) {
        const size_t query = (c->first_query + turn * (turn < QUERIES ? 1 : 7)) % QUERIES;
        int64_t keys[K];
        double distances[K];
        const annvil_status status = annvil_searcher_search(c->searcher, queries[query], DIM,
                                                            ANNVIL_F32, keys, distances, NULL);
        for (size_t i = 0; i < K; i++)
            c->mistakes += status || keys[i] != c->expected->keys[query][i] ||
                           distances[i] != c->expected->distances[query][i];
    }
    return NULL;
}

static annvil_index *build(const char *engine, const char *setting, uint32_t format,
                           uint32_t metric) {
    const char *path = "searcher.index";
    const annvil_build_options options = {.size = sizeof options,
                                          .metric = metric,
                                          .engine = engine,
                                          .settings = (const char *const[]){setting, NULL},
                                          .format = format};
    const annvil_index_options of_index = {.size = sizeof of_index, .metric = metric};
    const annvil_context context = {.size = sizeof context, .threads = 1};
    annvil_vectors *rows;
    annvil_index *index;
    assert_int_equal(annvil_vectors_wrap(corpus, ROWS, DIM, ANNVIL_F32, &rows, NULL), ANNVIL_OK);
    assert_int_equal(annvil_build(rows, path, &options, &context, NULL, NULL), ANNVIL_OK);
    assert_int_equal(annvil_index_open(path, &of_index, &context, &index, NULL), ANNVIL_OK);
    annvil_vectors_close(rows);
    unlink(path);
    return index;
}

static annvil_searcher *searcher_of(const annvil_index *index) {
    const annvil_search_options options = {.size = sizeof options, .k = K};
    annvil_searcher *searcher;
    assert_int_equal(annvil_searcher_open(index, &options, &searcher, NULL), ANNVIL_OK);
    return searcher;
}

static void search_in_a_batch(const annvil_index *index, answers *found) {
    const annvil_search_options options = {.size = sizeof options, .k = K};
    const annvil_context context = {.size = sizeof context, .threads = 1};
    annvil_vectors *rows;
    annvil_neighbours *batch;
    assert_int_equal(annvil_vectors_wrap(queries, QUERIES, DIM, ANNVIL_F32, &rows, NULL),
                     ANNVIL_OK);
    assert_int_equal(annvil_search(index, rows, &options, &context, &batch, NULL), ANNVIL_OK);
    memcpy(found->keys, annvil_neighbours_ids(batch), sizeof found->keys);
    memcpy(found->distances, annvil_neighbours_distances(batch), sizeof found->distances);
    annvil_neighbours_close(batch);
    annvil_vectors_close(rows);
}

static void serve_from_many_threads(const annvil_index *index) {
    answers expected;
    client clients[THREADS];
    search_in_a_batch(index, &expected);
    allocations = 0;
    for (size_t i = 0; i < THREADS; i++)
        clients[i] = (client){searcher_of(index), &expected, .first_query = 11 * i};
    assert_true(atomic_exchange(&allocations, 0) > 0); /* so the count does see the library's */
    for (client *c = clients; c < clients + THREADS; c++)
        assert_int_equal(pthread_create(&c->thread, NULL, ask_everything, c), 0);
    for (client *c = clients; c < clients + THREADS; c++) {
        assert_int_equal(pthread_join(c->thread, NULL), 0);
        assert_int_equal(c->mistakes, 0);
        annvil_searcher_close(c->searcher);
    }
    assert_int_equal(allocations, 0);
}

static void threads_get_the_batchs_answers_without_allocating(void **state) {
    (void)state;
    static const struct {
        const char *engine, *setting;
        uint32_t format;
    } kinds[] = {
        {"hnsw", "bits=4", ANNVIL_FORMAT_ANNVIL},     {"hnsw", "bits=8", ANNVIL_FORMAT_ANNVIL},
        {"hnsw", "bits=32", ANNVIL_FORMAT_ANNVIL},    {"hnsw", "M=4", ANNVIL_FORMAT_USEARCH},
        {"hnsw", "M=4", ANNVIL_FORMAT_HNSWLIB},       {"ivfpq", "rerank=3", ANNVIL_FORMAT_ANNVIL},
        {"ivfpq", "pq_bits=8", ANNVIL_FORMAT_ANNVIL}, {"lsh", "probes=2", ANNVIL_FORMAT_ANNVIL},
        {"flat", NULL, ANNVIL_FORMAT_ANNVIL}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (uint32_t metric = ANNVIL_L2; metric <= ANNVIL_IP; metric++) {
            annvil_index *index = build(kinds[i].engine, kinds[i].setting, kinds[i].format, metric);
            serve_from_many_threads(index);
            annvil_index_close(index);
        }
}

static void an_unfit_query_is_refused_and_harms_no_later_one(void **state) {
    (void)state;
    annvil_index *index = build("ivfpq", "rerank=8", ANNVIL_FORMAT_ANNVIL, ANNVIL_L2);
    annvil_searcher *searcher = searcher_of(index);
    const struct {
        double first_value;
        uint32_t dim;
        const char *saying;
    } unfit[] = {{NAN, DIM, "NaN"}, {1e20, DIM, "up to"}, {1, DIM - 1, "dimensions"}};
    int64_t keys[K];
    double distances[K];
    for (size_t i = 0; i < COUNT_OF(unfit); i++) {
        const double query[DIM] = {unfit[i].first_value};
        annvil_error err;
        assert_int_not_equal(annvil_searcher_search(searcher, query, unfit[i].dim, ANNVIL_F64, keys,
                                                    distances, &err),
                             ANNVIL_OK);
        assert_non_null(strstr(err.message, unfit[i].saying));
    }
    assert_int_equal(
        annvil_searcher_search(searcher, corpus[ROWS - 1], DIM, ANNVIL_F32, keys, distances, NULL),
        ANNVIL_OK);
    assert_int_equal(keys[0], ROWS - 1);
    assert_true(distances[0] == 0);
    annvil_searcher_close(searcher);
    annvil_index_close(index);
}

int main(void) {
    uint64_t random = announced_seed();
    for (size_t i = 0; i < DIM; i++) {
        for (size_t row = 0; row < ROWS; row++)
            corpus[row][i] = row > 0 && row < COPIES ? corpus[0][i] : (float)random_bell(&random);
        for (size_t row = 0; row < QUERIES; row++)
            queries[row][i] = row == 0 ? corpus[0][i] : (float)random_bell(&random);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_get_the_batchs_answers_without_allocating),
        cmocka_unit_test(an_unfit_query_is_refused_and_harms_no_later_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
