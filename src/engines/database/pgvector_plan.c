/* Which index answers a query: the catalogue lists the candidates, and the plan has the last word.
 */
#include "engines/database/pgvector.h"

#include "base/text.h"

#define EXPLAIN "EXPLAIN (FORMAT JSON, COSTS OFF) "
#define USUAL_K 10

/* Indexes on the column itself, or on a plain cast of it. `family` has those of the partitions. */
static const char candidates_sql[] =
    "SELECT json_agg(json_build_object('name', i.relname, 'method', amname, 'class', opcname,"
    "  'type', y.typname, 'dim', k.atttypmod, 'is_cast', indkey[0] = 0,"
    "  'options', (SELECT json_object_agg(option_name, option_value)"
    "    FROM pg_options_to_table(i.reloptions)),"
    "  'family', family, 'bytes', bytes) ORDER BY indpred IS NOT NULL, i.relname)"
    " FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am m ON m.oid = i.relam"
    "  JOIN pg_opclass o ON o.oid = indclass[0] JOIN pg_type y ON y.oid = opcintype"
    "  JOIN pg_attribute k ON k.attrelid = i.oid AND k.attnum = 1,"
    "  LATERAL (SELECT json_object_agg(relname, true) AS family,"
    "      sum(pg_relation_size(oid)) AS bytes FROM pg_class"
    "    WHERE oid IN (SELECT i.oid UNION SELECT relid FROM pg_partition_tree(i.oid))) parts"
    " WHERE indrelid = $1::oid AND indisvalid AND amname IN ('hnsw', 'ivfflat')"
    "  AND y.typname IN ('vector', 'halfvec') AND opcname ~ '_(l2|ip|cosine)_ops$'"
    "  AND pg_get_indexdef(indexrelid, 1, true) IN ($2::text,"
    "    format('(%s::%s)', $2, format_type(k.atttypid, k.atttypmod)))";

static const char force_sql[] = "SELECT set_config('enable_seqscan', $1, true),"
                                " set_config('enable_bitmapscan', $1, true),"
                                " set_config('enable_sort', $1, true),"
                                " set_config('max_parallel_workers_per_gather', $2, true)";

annvil_metric pgvector_metric_of(const json_t *candidate) {
    const char *name = json_string_at(candidate, "class");
    return strstr(name, "_l2_") ? ANNVIL_L2 : strstr(name, "_ip_") ? ANNVIL_IP : ANNVIL_COSINE;
}

static char *explained_statement(const pgvector_index *p, const json_t *through, uint32_t k,
                                 size_t vector_number) {
    static const char *const operators[] = {
        [ANNVIL_L2] = "<->", [ANNVIL_COSINE] = "<=>", [ANNVIL_IP] = "<#>"};
    const postgres_table *table = p->table;
    char *cast = text_format("::%s.%s(%u)", table->schema, json_string_at(through, "type"),
                             table->collection.base.dim);
    char *sql = cast ? text_format(EXPLAIN "SELECT " PLACE_COLUMNS " FROM %s t%s%s ORDER BY t.%s%s"
                                           " OPERATOR(%s.%s) $%zu::%s.vector%s LIMIT %u",
                                   table->name, *p->where.text ? " WHERE " : "", p->where.text,
                                   json_string_at(table->vectors, "quoted"),
                                   json_is_true(json_object_get(through, "is_cast")) ? cast : "",
                                   table->schema, operators[pgvector_metric_of(through)],
                                   vector_number, table->schema, cast, k)
                     : NULL;
    free(cast);
    return sql;
}

annvil_status pgvector_query_init(pgvector_query *q, const pgvector_index *p, const json_t *through,
                                  uint32_t k, annvil_error *err) {
    const uint32_t dim = p->table->collection.base.dim;
    const size_t size = wire_vector_size(dim, sizeof(float)), count = p->where.count + 2;
    *q = (pgvector_query){.explained = explained_statement(p, through, k, count - 1),
                          .words = alloc_zeroed(count, sizeof *q->words),
                          .count = count,
                          .vector = alloc_aligned(size, 1)};
    if (!q->explained || !q->words || !q->vector)
        return fail_memory(err);
    q->statement = q->explained + strlen(EXPLAIN);
    for (size_t i = 0; i < p->where.count; i++)
        q->words[1 + i] = p->where.values[i];
    q->label = p->base.filter->label ? &q->words[count - 2] : NULL;
    q->words[count - 1] = (field){(const char *)q->vector, size, FIELD_BINARY};
    /* A plan does not depend on the vector. */
    memset(q->vector, 0, size);
    wire_put_uint(q->vector, dim, 2);
    return ANNVIL_OK;
}

void pgvector_query_free(pgvector_query *q) {
    free(q->explained);
    free(q->words);
    free(q->vector);
}

annvil_status pgvector_force_index(connection *c, bool force, annvil_error *err) {
    return connection_call(c,
                           REQUEST(text_field(force_sql), text_field(force ? "off" : NULL),
                                   text_field(force ? "0" : NULL)),
                           NULL, err);
}

/* With labels, each may have a partial index of its own. */
static bool is_acceptable(const pgvector_index *p, const json_t *through, const char *name) {
    size_t i;
    json_t *other;
    json_array_foreach(p->candidates, i, other) {
        const bool stands_in = other == through || (p->base.filter->label &&
                                                    json_equal(json_object_get(other, "method"),
                                                               json_object_get(through, "method")));
        if (stands_in && json_object_get(json_object_get(other, "family"), name))
            return true;
    }
    return false;
}

/* Whether every scan of the table below `node` takes its order from the index. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the plan
static bool scans_index(const pgvector_index *p, const json_t *through, const json_t *node) {
    const char *name = json_string_at(node, "Index Name");
    if (json_object_get(node, "Subplan Name")) /* a row-level policy's own */
        return true;
    if (json_object_get(node, "Relation Name"))
        return name && json_object_get(node, "Order By") && is_acceptable(p, through, name);
    size_t i;
    json_t *child;
    json_array_foreach(json_object_get(node, "Plans"), i, child) {
        if (!scans_index(p, through, child))
            return false;
    }
    return node != NULL;
}

static annvil_status look_at_plans(const pgvector_index *p, const json_t *through, connection *c,
                                   pgvector_query *q, bool *uses, annvil_error *err) {
    const id_list *labels = &p->base.filter->labels;
    annvil_status status = ANNVIL_OK;
    *uses = true;
    q->words[0] = text_field(q->explained);
    for (size_t i = 0; i < (q->label ? labels->count : 1) && *uses && !status; i++) {
        json_t *plan;
        if (q->label)
            *q->label = text_field(id_list_at(labels, i));
        status = connection_json(c, (request){q->words, q->count}, &plan, err);
        *uses = scans_index(p, through, json_object_get(json_array_get(plan, 0), "Plan"));
        json_decref(plan);
    }
    q->words[0] = text_field(q->statement);
    return status;
}

annvil_status pgvector_plan_uses_index(const pgvector_index *p, connection *c, pgvector_query *q,
                                       bool *uses, annvil_error *err) {
    return look_at_plans(p, p->chosen, c, q, uses, err);
}

static annvil_status try_candidate(pgvector_index *p, const json_t *candidate, annvil_error *err) {
    pgvector_query q;
    connection *c = NULL;
    bool uses = false;
    annvil_status status = pgvector_query_init(&q, p, candidate, USUAL_K, err);
    if (!status)
        status = server_take(&p->table->collection.server, &c, err);
    if (!status)
        status = pgvector_force_index(c, true, err);
    if (!status)
        status = look_at_plans(p, candidate, c, &q, &uses, err);
    p->chosen = uses ? candidate : NULL;
    server_give_back(c);
    pgvector_query_free(&q);
    return status;
}

/* The truth's metric picks among indexes of several metrics. Otherwise it may be any. */
static annvil_status settle_metric(const pgvector_index *p, annvil_metric *metric, char *known,
                                   size_t capacity, annvil_error *err) {
    const annvil_metric first = pgvector_metric_of(json_array_get(p->candidates, 0));
    bool has_asked = false, has_several = false;
    size_t i;
    json_t *candidate;
    json_array_foreach(p->candidates, i, candidate) {
        char item[120];
        snprintf(item, sizeof item, "%s (%s)", json_string_at(candidate, "name"),
                 metric_name(pgvector_metric_of(candidate)));
        text_list_add(known, capacity, item);
        has_asked |= pgvector_metric_of(candidate) == *metric;
        has_several |= pgvector_metric_of(candidate) != first;
    }
    if (!has_asked && has_several)
        return fail(err, ANNVIL_E_USAGE, "%s: has the indexes %s; choose one with --metric",
                    p->table->collection.base.name, known);
    *metric = has_asked ? *metric : first;
    return ANNVIL_OK;
}

annvil_status pgvector_choose_index(pgvector_index *p, annvil_metric metric, annvil_error *err) {
    postgres_table *table = p->table;
    const char *name = table->collection.base.name;
    TRY(server_json(&table->collection.server,
                    REQUEST(text_field(candidates_sql),
                            text_field(json_string_at(table->facts, "oid")),
                            text_field(json_string_at(table->vectors, "quoted"))),
                    &p->candidates, err));
    if (json_array_size(p->candidates) == 0)
        return fail(err, ANNVIL_E_UNSUPPORTED,
                    "%s: has no hnsw or ivfflat index for l2, cosine or ip on the column %s, so "
                    "its queries are exact scans, with no recall to measure",
                    name, json_string_at(table->vectors, "name"));
    char known[400] = "";
    TRY(settle_metric(p, &metric, known, sizeof known, err));
    size_t i;
    json_t *candidate;
    json_array_foreach(p->candidates, i, candidate) {
        if (!p->chosen && pgvector_metric_of(candidate) == metric)
            TRY(try_candidate(p, candidate, err));
    }
    if (!p->chosen)
        return fail(err, ANNVIL_E_UNSUPPORTED,
                    "%s: the query plan uses none of the indexes %s; a partial index needs a "
                    "--where that implies its own condition",
                    name, known);
    return ANNVIL_OK;
}
