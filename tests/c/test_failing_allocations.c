/* Fails each of annvil's allocations in turn, and then cancels at each progress report. A call
 * must fail cleanly or give the right answer; the sanitizers find what a failure leaks. */
#include "unit.h"

#include <stdatomic.h>
#include <unistd.h>

#define CORPUS "failing.csv"

static atomic_long calls_until_failure = -1, reports_until_cancel = -1;

/* The linker's --wrap fixes these names and their linkage. */
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage)
#define WRAP(type, name, parameters, arguments)                             \
    type __real_##name parameters;                                          \
    type __wrap_##name parameters;                                          \
    type __wrap_##name parameters {                                         \
        return calls_until_failure-- == 0 ? NULL : __real_##name arguments; \
    }
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(char *, strdup, (const char *text), (text))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-use-internal-linkage)

static int report(void *user, const char *stage, uint64_t done, uint64_t total) {
    (void)user;
    (void)stage;
    assert_true(done <= total);
    return reports_until_cancel-- == 0;
}

static annvil_status freeze_and_check(const void *options, double *recall) {
    (void)options;
    const annvil_context context = {.size = sizeof context, .threads = 1, .progress = report};
    const annvil_audit_options audit = {.size = sizeof audit,
                                        .index = USEARCH_FIXTURE("2.21.0-i8.usearch"),
                                        .corpus = USEARCH_FIXTURE("corpus.npy"),
                                        .queries = USEARCH_FIXTURE("queries.npy"),
                                        .ks = (const uint32_t[]){5, 0},
                                        .settings = (const char *const[]){"rerank=2", NULL}};
    const annvil_freeze_options freeze = {.size = sizeof freeze, .lock = "failing.lock.json"};
    const annvil_check_options check = {.size = sizeof check, .lock = freeze.lock};
    annvil_record *record;
    annvil_error err = {""};
    unlink(freeze.lock);
    annvil_status status = annvil_freeze(&audit, &freeze, &context, &record, &err);
    assert_int_equal(access(freeze.lock, F_OK) == 0, status == ANNVIL_OK);
    annvil_record_close(record);
    if (!status)
        status = annvil_check(&check, &context, &record, &err);
    if (status) {
        assert_null(record);
        assert_true(err.message[0]);
        return status;
    }
    assert_true(annvil_record_passed(record));
    *recall = annvil_record_figure(record, 0, "recall");
    assert_int_equal(annvil_record_points(record), 1);
    assert_true(annvil_record_figure(record, 0, "search.rerank") == 2);
    assert_true(annvil_record_figure(record, 0, "recall_interval.0") < *recall);
    assert_true(isnan(annvil_record_figure(record, 0, "build_seconds")));
    annvil_record_close(record);
    return ANNVIL_OK;
}

static annvil_status search_built(const char *path, const annvil_context *context, double *answer,
                                  annvil_error *err) {
    const annvil_index_options of_index = {.size = sizeof of_index, .metric = ANNVIL_IP};
    const annvil_search_options of_search = {.size = sizeof of_search, .k = 3};
    const float query[] = {1, -2, 3, 5, -8, 13};
    int64_t keys[3];
    double distances[3];
    annvil_index *index = NULL;
    annvil_searcher *searcher = NULL;
    annvil_status status = annvil_index_open(path, &of_index, context, &index, err);
    if (!status)
        status = annvil_searcher_open(index, &of_search, &searcher, err);
    if (!status)
        status = annvil_searcher_search(searcher, query, COUNT_OF(query), ANNVIL_F32, keys,
                                        distances, err);
    if (!status)
        *answer = distances[0] + distances[1] + distances[2];
    annvil_searcher_close(searcher);
    annvil_index_close(index);
    return status;
}

/* The corpus has ids and copies, and is read as a stream. */
static annvil_status build_and_search(const void *options, double *answer) {
    const annvil_context context = {.size = sizeof context, .threads = 1, .progress = report};
    const char *path = "failing.index";
    annvil_vectors *corpus = NULL;
    annvil_error err = {""};
    unlink(path);
    annvil_status status = annvil_vectors_open(CORPUS, NULL, &context, &corpus, &err);
    if (!status)
        status = annvil_build(corpus, path, options, &context, NULL, &err);
    annvil_vectors_close(corpus);
    assert_int_equal(access(path, F_OK) == 0, status == ANNVIL_OK);
    if (!status)
        status = search_built(path, &context, answer, &err);
    assert_true(!status || err.message[0]);
    return status;
}

typedef annvil_status scenario(const void *options, double *answer);

static void fail_each_in_turn(scenario *run, const void *options, atomic_long *countdown,
                              long at_least) {
    double expected = -1;
    assert_int_equal(run(options, &expected), ANNVIL_OK);
    long failures = 0;
    for (long turn = 0, left = -1; left < 0; turn++) {
        double answer = -2;
        *countdown = turn;
        const annvil_status status = run(options, &answer);
        left = atomic_exchange(countdown, -1);
        failures += status != ANNVIL_OK;
        assert_true(status || answer == expected);
        assert_true(!status || countdown == &calls_until_failure || status == ANNVIL_E_CANCELLED);
    }
    assert_true(failures >= at_least);
}

static void each_allocation_can_fail(void **state) {
    (void)state;
    fail_each_in_turn(freeze_and_check, NULL, &calls_until_failure, 200);
}

static void each_report_can_cancel(void **state) {
    (void)state;
    fail_each_in_turn(freeze_and_check, NULL, &reports_until_cancel, 20);
}

static void write_corpus(void) {
    FILE *out = fopen(CORPUS, "w");
    CHECK(out, "cannot write %s", CORPUS);
    fputs("id,vector\n", out);
    for (uint64_t row = 0; row < 20; row++) {
        uint64_t random = row % 17;
        fprintf(out, "%" PRIu64 ",\"[", 100 + row);
        for (int i = 0; i < 6; i++)
            fprintf(out, "%.3f%s", random_bell(&random), i < 5 ? ", " : "]\"\n");
    }
    assert_int_equal(fclose(out), 0);
}

static void each_build_can_fail_or_be_cancelled(void **state) {
    (void)state;
    annvil_build_options builds[] = {{.engine = "hnsw"},
                                     {.engine = "hnsw", .format = ANNVIL_FORMAT_USEARCH},
                                     {.engine = "ivfpq"},
                                     {.engine = "lsh"},
                                     {.engine = "flat"}};
    write_corpus();
    for (annvil_build_options *b = builds; b < builds + COUNT_OF(builds); b++) {
        b->size = sizeof *b;
        b->metric = ANNVIL_IP;
        fail_each_in_turn(build_and_search, b, &calls_until_failure, 30);
        fail_each_in_turn(build_and_search, b, &reports_until_cancel, 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_allocation_can_fail),
                                       cmocka_unit_test(each_report_can_cancel),
                                       cmocka_unit_test(each_build_can_fail_or_be_cancelled)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
