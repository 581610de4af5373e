/* One setting at one k: its recall and its speed. */
#pragma once

#include "measure/study.h"
#include "score/record.h"

typedef struct point {
    setting setting;
    uint32_t k;
    bool at_default, on_curve; /* which tables of a report show it */
} point;

/* Appends the measured point to `points`. It is number `done` of `total`, for the progress. */
annvil_status measure_point(study *s, const point *p, size_t done, size_t total, json_t *points,
                            task *t);
