#include "score/speed.h"

#include "base/memory.h"

/* By nearest rank, so that it is always a time that was seen. */
static double percentile(const double *sorted, size_t count, unsigned percent) {
    return sorted[divide_up(count * percent, 100) - 1];
}

speed_summary summarise_speed(double run_seconds[TIMED_RUNS], double *query_seconds,
                              size_t queries) {
    const size_t count = queries * TIMED_RUNS;
    qsort(run_seconds, TIMED_RUNS, sizeof *run_seconds, compare_double);
    qsort(query_seconds, count, sizeof *query_seconds, compare_double);
    return (speed_summary){.qps = (double)queries / percentile(run_seconds, TIMED_RUNS, 50),
                           .slowest_qps = (double)queries / run_seconds[TIMED_RUNS - 1],
                           .fastest_qps = (double)queries / run_seconds[0],
                           .p50_ms = 1000 * percentile(query_seconds, count, 50),
                           .p95_ms = 1000 * percentile(query_seconds, count, 95),
                           .p99_ms = 1000 * percentile(query_seconds, count, 99)};
}
