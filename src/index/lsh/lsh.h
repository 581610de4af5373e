/* The built-in LSH index. Under L2 a hash is a cell on a random line (Datar et al. 2004), and under
 * cosine the side of a random plane (Charikar 2002). Under inner product a further dimension first
 * gives all rows one length (Neyshabur and Srebro 2015). All of them see centred rows, or
 * embeddings with a common offset would fall into one bucket. */
#pragma once

#include "index/corpus.h"

#define LSH_MAX_HASHES 32

typedef struct lsh_hash {
    uint64_t weight; /* a bucket's key is the sum of weight x cell */
    float offset;    /* under L2, in cells */
    float lift;      /* under inner product, the direction's value in the further dimension */
} lsh_hash;

typedef struct lsh_index {
    annvil_metric metric;
    uint32_t tables, hashes;
    uint64_t count, slot_count;
    coded_rows directions; /* floats, table by table; under L2 a cell is 1 wide along each */
    lsh_hash *terms;
    uint32_t *slot_starts; /* slot_count + 1 for each table */
    uint32_t *members;     /* every row, once for each table */
    coded_rows codes; /* of the rows, which spare most of them an exact score; may have no data */
} lsh_index;

/* Sets all but the arrays. */
lsh_index lsh_shape(const centring *c, uint64_t count, uint32_t tables, uint32_t hashes);

/* Where a vector falls, and what moving it to the nearest other cell costs and adds to the key. */
typedef struct lsh_cell {
    uint64_t key, step;
    float cost;
} lsh_cell;

lsh_cell lsh_cell_of(const lsh_index *index, size_t hash, float projection);
void lsh_project(const lsh_index *index, const kernels *k, const float *centred,
                 float *projections);
uint64_t lsh_slot_of(const lsh_index *index, uint64_t key);

/* ---- build.c ---- */

/* Call lsh_free whether or not this succeeds. */
annvil_status lsh_build(lsh_index *index, uint32_t tables, uint32_t hashes, uint64_t seed,
                        build_corpus *corpus);
void lsh_free(lsh_index *index);

/* ---- search.c ---- */

typedef struct lsh_searcher {
    const lsh_index *index;
    const centring *centring;
    const exact_scorer *exact;
    size_t probes;     /* over all tables */
    query_coder coder; /* if the index has codes */
    float *centred, *projections;
    lsh_cell *cells;
    struct lsh_probe *generated;
    uint64_t *queue; /* a heap of ranking keys into `generated` */
    size_t generated_count, queue_count;
    uint64_t *candidates;
} lsh_searcher;

/* Call lsh_searcher_free whether or not this succeeds. */
annvil_status lsh_searcher_init(lsh_searcher *s, const lsh_index *index, const centring *c,
                                const exact_scorer *exact, size_t probes_per_table,
                                annvil_error *err);
void lsh_searcher_free(lsh_searcher *s);
/* Searches for the query that the exact scorer holds. */
void lsh_search(lsh_searcher *s, topk_heap best);
/* Whether enough probes would open a bucket of that row. */
bool lsh_reaches(lsh_searcher *s, uint32_t row);
