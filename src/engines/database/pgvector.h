/* pgvector's two kinds of index. */
#pragma once

#include "data/server/postgres_filter.h"
#include "engines/database/database.h"

/* Both engines have their search parameters first, and those under the same slots. */
enum { PG_EFFORT, PG_ITERATIVE_SCAN, PG_SCAN_LIMIT, PG_SEARCH_PARAMETERS };
enum { PG_TYPE = PG_SEARCH_PARAMETERS, PG_BUILD_MEMORY, PG_LINKS, PG_EF_CONSTRUCTION };
enum { PG_LISTS = PG_LINKS };
enum { PG_VECTOR = 1, PG_HALFVEC };
enum { PG_SCAN_OFF = 1, PG_SCAN_RELAXED };

extern const engine pgvector_hnsw_engine, pgvector_ivfflat_engine;

typedef struct pgvector_index {
    database_index base;
    postgres_table *table;
    json_t *candidates; /* the column's indexes, from the catalogue */
    const json_t *chosen;
    sql_clause where;
    bool can_iterate;
    setting confirmed; /* the last whose plans were looked at */
    uint32_t confirmed_k;
} pgvector_index;

/* One query, as a statement with its values: those of the condition, any label, and the vector. */
typedef struct pgvector_query {
    char *explained; /* the statement is its end */
    const char *statement;
    field *words, *label; /* the second is NULL without labels */
    size_t count;
    uint8_t *vector;
} pgvector_query;

/* ---- pgvector_plan.c ---- */

/* Call pgvector_query_free whether or not this succeeds. */
annvil_status pgvector_query_init(pgvector_query *q, const pgvector_index *p, const json_t *through,
                                  uint32_t k, annvil_error *err);
void pgvector_query_free(pgvector_query *q);

/* Fills `candidates` and `chosen`. */
annvil_status pgvector_choose_index(pgvector_index *p, annvil_metric metric, annvil_error *err);
annvil_metric pgvector_metric_of(const json_t *candidate);
/* Leaves the planner no other way than an index, or gives it back its own settings. */
annvil_status pgvector_force_index(connection *c, bool force, annvil_error *err);
/* Whether the chosen index answers, for every label. */
annvil_status pgvector_plan_uses_index(const pgvector_index *p, connection *c, pgvector_query *q,
                                       bool *uses, annvil_error *err);
