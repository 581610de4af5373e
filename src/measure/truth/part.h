/* The exact neighbours among some of a corpus's rows: a shard's result, or a checkpoint.
 * docs/scale.md gives the file's layout. */
#pragma once

#include "base/json.h"
#include "exact/oracle.h"

#define PART_EXTENSION ".part"

typedef struct truth_part {
    json_t *identity; /* all that the truth depends on; parts join only if it is equal */
    uint64_t shard, shards;
    uint64_t first_row, end_row; /* those that have been searched */
    oracle_result found;         /* with the distances as ranked */
} truth_part;

void part_free(truth_part *part);

/* Keeps in `into` the best of both, which are of other rows, and any ids that both have. */
annvil_status part_absorb(truth_part *into, const oracle_result *more, annvil_error *err);
/* Warns as a whole search does, and hands over the neighbours, with their public distances. */
annvil_neighbours *part_conclude(truth_part *part, const char *queries_name, task *t);

/* ---- part_file.c ---- */

annvil_status part_write(const truth_part *part, const char *path, annvil_error *err);
/* Call part_free whether or not this succeeds. */
annvil_status part_read(const char *path, task *t, truth_part *part);
bool is_part_file(const char *path);

/* ---- identity.c ---- */

annvil_status part_identify(const oracle_job *job, const annvil_filter_options *filter, task *t,
                            json_t **identity);
/* A phrase for the first thing in which two identities differ, or NULL. */
const char *identity_difference(const json_t *a, const json_t *b);

/* ---- stretches.c ---- */

typedef struct checkpointing {
    const char *path; /* NULL: none */
    double seconds;
} checkpointing;

/* Searches from the part's `end_row` up to `end`. With a checkpoint it goes on from that, and
 * renews it after every stretch of rows but the last. */
annvil_status part_search(truth_part *part, const oracle_job *job, uint64_t end, checkpointing plan,
                          task *t);
