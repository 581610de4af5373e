/* Writes a built-in graph, with float32 vectors, as another library's file. */
#pragma once

#include "index/hnsw/hnsw.h"

typedef struct graph_export {
    const hnsw_index *index;
    const hnsw_plan *plan;
    const build_corpus *corpus;
    const id_list *ids; /* integers, to use as the keys; NULL for row numbers */
    annvil_index_format format;
    FILE *stream;
} graph_export;

annvil_status export_graph(const graph_export *job);
