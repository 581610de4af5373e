#include "frozen/usearch.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const float query[ANNVIL_MAX_DIM] = {1, -1, 0.5F};
    usearch_file file = {0};
    if ((usearch_recognises(data, size) || usearch_resembles(data, size)) &&
        !usearch_parse("index", data, size, &file, NULL)) {
        graph_walk walk;
        if (!walk_init(&walk, &file.graph, &file.rows, 5, NULL)) {
            scorer_set_query(&walk.scorer, query, ANNVIL_F32, file.rows.dim);
            walk_search(&walk);
        }
        walk_free(&walk);
    }
    usearch_free(&file);
    return 0;
}
