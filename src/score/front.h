/* Which of a record's points are best. Only measured points count: nothing is interpolated. */
#pragma once

#include "score/measurement.h"

#define ANY_ENGINE SIZE_MAX
#define RECALL_TARGETS 3

extern const double recall_targets[RECALL_TARGETS];

/* Points compare only if all of this is the same. */
typedef struct conditions {
    uint32_t k, threads;
    double rate;
    load_kind load;
    call_kind calls;
} conditions;

conditions conditions_of(const measurement *m);
/* Why the engine might reach more than its best point at that k, as a clause; or NULL. */
const char *ceiling_doubt(failure_list failures, const char *engine, uint32_t k, bool full_sweep);

/* A timed point. A front holds the points that no other matches in both recall and QPS while
 * beating it in one. */
typedef struct timed_point {
    const measurement *measured;
    size_t engine; /* among the ranked engines */
    conditions under;
    double recall, qps;
    bool on_front, on_engine_front;
} timed_point;

/* The points under one set of conditions, by falling recall and then falling QPS. */
typedef struct point_group {
    conditions under;
    const timed_point *points;
    size_t count;
} point_group;

/* Borrows the points and names from the record. */
typedef struct ranked_points {
    timed_point *points;
    point_group *groups; /* by k, then with one thread first, then single calls first */
    const char **engines;
    size_t point_count, group_count, engine_count;
} ranked_points;

/* Call ranked_points_close whether or not this succeeds. */
annvil_status ranked_points_open(ranked_points *s, measurement_list points, annvil_error *err);
void ranked_points_close(ranked_points *s);

/* What a report leads with: of the lightest load, k = 10 or else the smallest k, and one query a
 * call if anything was timed that way. NULL if nothing was timed. */
const point_group *main_group(const ranked_points *s);
/* Whether some engine has points at the group's k and load, but none of single calls. */
bool has_batch_only_engine(const ranked_points *s, const point_group *g);

bool recall_reaches(double recall, double target);
bool reaches(const timed_point *e, double recall);
/* These give NULL where there is no such point. At a fixed rate, fastest is by the p99 latency. */
const timed_point *fastest_at(const point_group *g, size_t engine, double recall);
const timed_point *most_accurate(const point_group *g, size_t engine);
/* The fastest of any other engine than `engine`. */
const timed_point *runner_up_at(const point_group *g, size_t engine, double recall);
/* The fastest of each engine that reaches the target, fastest first. Returns how many there are. */
size_t rank_engines(const ranked_points *s, const point_group *g, double target,
                    const timed_point **ranked);
/* The recall that a report leads with: 0.95, or 0.9 if nothing reaches that. */
double leading_target(const point_group *g);
/* From the slowest run to the fastest; the QPS alone if the record has no range. */
interval qps_range_of(const timed_point *e);
/* Its 95% interval, or in a record without one that range. */
interval qps_interval_of(const timed_point *e);
/* The fastest of the other engines that are level with `best`, or NULL. */
const timed_point *level_rival(const ranked_points *s, const point_group *g,
                               const timed_point *best, double recall);
/* Whether the two intervals overlap, so that neither is called the faster. */
bool are_level(const timed_point *a, const timed_point *b);
