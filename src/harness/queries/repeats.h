/* A query that repeats an earlier one says nothing new, so it counts in no figure. */
#pragma once

#include "filter/filter.h"
#include "formats/neighbours/neighbours.h"

/* Both give a new set of query numbers, or NULL if no query repeats. The queries are in
 * memory, and `filter` may be NULL. */
annvil_status find_repeated_queries(const annvil_vectors *queries, const row_filter *filter,
                                    task *t, uint64_t **repeats);
/* Without their vectors, queries repeat if their first true neighbours do, in the same order. */
annvil_status find_repeated_truths(const char *name, const annvil_neighbours *truth, task *t,
                                   uint64_t **repeats);
/* Up to the first number are compared. Fewer than the second often agree for different queries. */
#define NEIGHBOURS_THAT_IDENTIFY 10
#define MIN_NEIGHBOURS_THAT_IDENTIFY 5
