/* One pass over the corpus for one batch of queries. */
#pragma once

#include "exact/screens.h"
#include "formats/neighbours/neighbours.h"

typedef struct scan_plan {
    unsigned threads;
    size_t block_rows;
    size_t batch_queries;
    prefix_use prefix;
} scan_plan;

/* Rows to copy out as they go by, which spares a stream a second pass. */
typedef struct row_copies {
    const uint64_t *rows;
    size_t count;
    void *stored;
} row_copies;

typedef struct scan_job {
    const exact_space *space;
    annvil_vectors *corpus;
    const uint64_t *excluded;
    row_copies copies;
    const scan_plan *plan;
    const query_set *queries;
    const screens *screens;
    const struct scan_job *sample_of; /* a sample's thresholds stay too loose for the prefix */
    uint64_t first_query;
    annvil_neighbours *truth;
    uint8_t *equals_a_row; /* one flag for each query of the truth */
    bool sums_rows;
    uint64_t max_admitted; /* the scan gives up once more rows entered the top k; 0 for no limit */
    bool gave_up;
    uint64_t zero_rows, scored_pairs, prefix_rows, tiled_rows, checksum; /* results */
} scan_job;

annvil_status scan_corpus(scan_job *job, task *t);
