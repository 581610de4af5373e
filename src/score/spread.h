/* How a point's recall is spread over its queries. */
#pragma once

#include "base/json.h"

/* What that query's hits are divided by; 0 if it is left out. */
double point_wanted(const json_t *point, size_t query);

#define SPREAD_BANDS 5

/* The share of queries whose own recall is 1, from 0.9, from 0.7, from 0.5, and below. False if the
 * point has no hits for each query. */
bool recall_spread(const json_t *point, double shares[SPREAD_BANDS]);
