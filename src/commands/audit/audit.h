/* An audit: a setup, the points to measure on it, and the record that they end in. */
#pragma once

#include "harness/setup/setup.h"
#include "record/record.h"

/* A working index beats chance by more than this at some setting. */
#define SUSPICIOUS_RECALL 0.05

typedef struct wanted_quote {
    uint64_t query;
    query_quotes *quotes;
} wanted_quote;

typedef struct audit {
    task task;
    setup setup;
    arena scratch; /* outlasts the sealing of the record, which may therefore borrow from it */
    LIST_OF(point) points;
    input_list digests; /* by path, so that no file is hashed twice */
    LIST_OF(wanted_quote) wanted_quotes;
    annvil_record *record;
    bool cuts_sweeps; /* a sweep ends at a recall of 1, so some points go unmeasured */
    bool no_better_than_chance;
} audit;

/* Call audit_end whether or not this succeeds. */
annvil_status audit_begin(audit *a, const char *command, const annvil_context *context,
                          annvil_error *err);
/* As record_finish. audit_end calls it too. */
annvil_status audit_finish_record(audit *a, annvil_status status);
/* Hands over the record if `status` is ANNVIL_OK, frees the rest, and returns the outcome. */
annvil_status audit_end(audit *a, annvil_status status, annvil_record **record);

/* Makes the index ready to search, finds the truth, and describes both in the record. The truth
 * covers the planned points and `largest_k`, and reaches `depth` unless it comes from a file. */
annvil_status audit_find_truth(audit *a, uint32_t largest_k, uint32_t depth);
/* Measures a point, and appends it to one of the record's lists. `answers` may be NULL. */
annvil_status audit_measure_point(audit *a, const point *p, progress_share progress,
                                  measurement_list *list, point_answers *answers);
/* Finds the truth, and measures the planned points. */
annvil_status audit_measure(audit *a);

/* ---- plan.c ---- */

/* Adds a point unless the plan has it. `place` may be NULL, or gets its place among the points. */
annvil_status audit_add_point(audit *a, point p, uint64_t *place);
/* What the settings in the setup's options make of `base`; at least one, in the audit's scratch. */
annvil_status audit_named_settings(audit *a, setting base, setting_list *named);
/* Plans the points that the setup's options ask for. */
annvil_status audit_plan(audit *a);
/* At each k: the settings that the options name, or else the default one. */
annvil_status audit_plan_settings(audit *a, const uint32_t *ks);

/* ---- doubts.c ---- */

/* The point's ef if the search really runs with one below k, and otherwise 0. */
uint32_t ef_below_k(const annvil_index *index, const point *p);
/* Once the truth is known: whether lengths can make l2 and ip rank the rows differently. */
bool lengths_differ(const setup *s);
/* Once the points are measured: warns of settings that are seldom meant. */
void audit_warn_of_doubts(audit *a);

/* ---- describe.c ---- */

/* Each fills that part of the record. The second sets only what every measuring command has. */
annvil_status audit_describe_index(audit *a);
annvil_status audit_describe_data(audit *a, const dataset *d);
annvil_status audit_describe_labels(audit *a, const matched_labels *l);
/* Does all that for the setup, and adds what its id map has shown. */
annvil_status audit_describe_setup(audit *a);

/* ---- digests.c ---- */

/* NULL if the digest of that path was never wanted. */
input_info *audit_digest(const audit *a, const char *path);
/* After both, the digest has its size and hash. */
annvil_status audit_want_digest(audit *a, const char *path);
annvil_status audit_hash_wanted(audit *a);
/* Lists the files read so far in the record, with their hashes. */
annvil_status audit_describe_inputs(audit *a);

/* ---- store_method.c ---- */

/* Once the truth is known: sets a store's `method`, by more searches if the points do not show it.
 */
annvil_status audit_find_store_method(audit *a);

/* ---- quotes.c ---- */

/* Both list what those queries missed. `quotes` must stay in place until the texts are fetched. */
annvil_status audit_want_quotes(audit *a, const point_answers *answers, size_t query,
                                query_quotes *quotes);
annvil_status audit_want_worst_quotes(audit *a, const point_answers *answers, const measurement *m);
/* Fills in the texts, or empties the lists if there are none. */
annvil_status audit_fetch_quotes(audit *a);

/* ---- selectivity.c ---- */

/* Plans and measures: without a filter, and then under one of each selectivity. */
annvil_status audit_selectivities(audit *a);
