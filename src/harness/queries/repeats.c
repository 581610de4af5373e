#include "harness/queries/repeats.h"

#include "formats/row_hash.h"

typedef struct hashed_query {
    uint64_t hash, query;
} hashed_query;

typedef struct query_table {
    const annvil_vectors *shape; /* of one row */
    const uint8_t *rows;
    size_t stride;
    const row_filter *filter;
    hashed_query *hashed; /* the queries to compare */
    size_t count;
} query_table;

static void add_query(query_table *table, uint64_t query) {
    const uint64_t group = table->filter ? table->filter->group_of_query[query] : 0;
    table->hashed[table->count++] = (hashed_query){
        row_hash(table->shape, table->rows + query * table->stride) + mix_bits(group), query};
}

static int by_hash_then_query(const void *left, const void *right) {
    const hashed_query *a = left, *b = right;
    return a->hash != b->hash ? compare_u64(&a->hash, &b->hash) : compare_u64(&a->query, &b->query);
}

static bool are_copies(const query_table *table, uint64_t a, uint64_t b) {
    return filter_group(table->filter, a) == filter_group(table->filter, b) &&
           rows_are_equal(table->shape, table->rows + a * table->stride,
                          table->rows + b * table->stride);
}

/* Frees the table's hashes. */
static annvil_status mark_repeats(query_table *table, task *t, uint64_t **repeats) {
    const annvil_vectors *shape = table->shape;
    uint64_t *marked = table->hashed ? bitset_new(shape->rows) : NULL;
    size_t count = 0;
    if (marked)
        qsort(table->hashed, table->count, sizeof *table->hashed, by_hash_then_query);
    for (size_t i = 1; marked && i < table->count; i++)
        if (are_copies(table, table->hashed[i - 1].query, table->hashed[i].query)) {
            bitset_add(marked, table->hashed[i].query);
            count++;
        }
    free(table->hashed);
    *repeats = count ? marked : NULL;
    if (!marked)
        return fail_memory(t->err);
    if (count)
        task_warn(t, "%s: %zu of %" PRIu64 " queries repeat an earlier one, and each counts once",
                  shape->name, count, shape->rows);
    else
        free(marked);
    return ANNVIL_OK;
}

annvil_status find_repeated_queries(const annvil_vectors *queries, const row_filter *filter,
                                    task *t, uint64_t **repeats) {
    query_table table = {queries, source_view(queries, 0), source_row_bytes(queries), filter,
                         .hashed = alloc_aligned(queries->rows, sizeof *table.hashed)};
    for (uint64_t query = 0; table.hashed && query < queries->rows; query++)
        add_query(&table, query);
    return mark_repeats(&table, t, repeats);
}

annvil_status find_repeated_truths(const char *name, const annvil_neighbours *truth, task *t,
                                   uint64_t **repeats) {
    const uint32_t depth = (uint32_t)min_u64(truth->k, NEIGHBOURS_THAT_IDENTIFY);
    const annvil_vectors as_bytes = {.name = (char *)name,
                                     .rows = truth->queries,
                                     .dim = depth * sizeof *truth->ids,
                                     .dtype = ANNVIL_U8};
    query_table table = {&as_bytes, (const uint8_t *)truth->ids, truth->k * sizeof *truth->ids,
                         .hashed = alloc_aligned(truth->queries, sizeof *table.hashed)};
    for (uint64_t query = 0; table.hashed && query < truth->queries; query++)
        if (depth >= MIN_NEIGHBOURS_THAT_IDENTIFY &&
            truth->ids[query * truth->k + depth - 1] != NO_NEIGHBOUR)
            add_query(&table, query);
    return mark_repeats(&table, t, repeats);
}
