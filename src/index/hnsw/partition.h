/* Finds an insertion's candidates without searching the graph. k-means splits the nodes into lists,
 * as in an inverted file, and a matrix product compares a batch with the earlier nodes of the lists
 * nearest to each. PiPNN builds on the same observation: a product makes ten times the comparisons
 * of a search in the same time. Here the order of insertion and the choice of links stay HNSW's. */
#pragma once

#include "index/hnsw/linker.h"
#include "index/hnsw/tile_search.h"

#define MAX_PARTITION_CHUNK 2048
#define MAX_PROBES 256

typedef struct partition_scratch {
    _Alignas(CACHE_LINE) tile_searcher searcher;
    double *vector;
    uint32_t *probed;    /* the lists of each node of a chunk */
    uint32_t *probers;   /* the nodes of the chunk, list by list */
    uint32_t *list_ends; /* in `probers` */
} partition_scratch;

typedef struct partition {
    const linker *linker;
    size_t dim;
    double *origin;
    panel_lists centroids, lists; /* a list has its nodes in rising order */
    uint32_t *list_of_node;
    uint32_t shown; /* searches see the nodes below this one */
    size_t probes;  /* the lists that a search opens; 0 if the graph should be searched instead */
    partition_scratch *per_thread;
} partition;

/* ---- partition.c ---- */

/* Call partition_close whether or not this succeeds. */
annvil_status partition_open(partition *p, const linker *l);
void partition_close(partition *p);
/* Lets searches see the nodes below `end`, which never falls. */
void partition_show(partition *p, uint32_t end);
/* Searches for up to MAX_PARTITION_CHUNK nodes. */
void partition_search(const partition *p, unsigned thread, const uint32_t *nodes, size_t count);
/* Leaves in the thread's beam what the last search found for `nodes[i]`, as beam_search would. */
void partition_fill_pool(const partition *p, unsigned thread, size_t i, uint32_t node);
/* Leaves the keys of each node's nearest lists in the thread's searcher. */
void partition_rank_lists(const partition *p, unsigned thread, const uint32_t *nodes, size_t count,
                          size_t keep);

/* ---- probes.c ---- */

/* Sets `probes` by a trial on the next nodes. The graph must hold just the nodes that are shown. */
annvil_status choose_probes(partition *p);
