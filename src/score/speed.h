/* Throughput and latency, from raw times. */
#pragma once

#include <stddef.h>

#define TIMED_RUNS 3

typedef struct speed_summary {
    double qps, slowest_qps, fastest_qps;
    double p50_ms, p95_ms, p99_ms;
} speed_summary;

/* Takes each run's seconds and each of its queries' seconds, and sorts both. */
speed_summary summarise_speed(double run_seconds[TIMED_RUNS], double *query_seconds,
                              size_t queries);
