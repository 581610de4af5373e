/* Fails each of annvil's allocations in turn, and then cancels at each progress report. A call
 * must fail cleanly or give the right answer; the sanitizers find what a failure leaks. */
#include "unit.h"

#include <stdatomic.h>
#include <unistd.h>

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

static annvil_status freeze_and_check(double *recall) {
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

static void fail_each_in_turn(atomic_long *countdown, long at_least) {
    double expected = -1;
    assert_int_equal(freeze_and_check(&expected), ANNVIL_OK);
    long failures = 0;
    for (long turn = 0, left = -1; left < 0; turn++) {
        double recall = -2;
        *countdown = turn;
        const annvil_status status = freeze_and_check(&recall);
        left = atomic_exchange(countdown, -1);
        failures += status != ANNVIL_OK;
        assert_true(status || recall == expected);
        assert_true(!status || countdown == &calls_until_failure || status == ANNVIL_E_CANCELLED);
    }
    assert_true(failures >= at_least);
}

static void each_allocation_can_fail(void **state) {
    (void)state;
    fail_each_in_turn(&calls_until_failure, 200);
}

static void each_report_can_cancel(void **state) {
    (void)state;
    fail_each_in_turn(&reports_until_cancel, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_allocation_can_fail),
                                       cmocka_unit_test(each_report_can_cancel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
