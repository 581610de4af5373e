/* Searches through pgvector. Each query is planned with its own values, as most drivers have it,
 * so the plans that were looked at are those that run. */
#include "engines/database/pgvector.h"

#include "base/text.h"

typedef struct pgvector_searcher {
    const pgvector_index *index;
    connection *connection;
    pgvector_query query;
    uint64_t *positions;
    size_t found, k;
} pgvector_searcher;

/* A search parameter's second name is the server's. */
static const char *server_name_of(const engine *e, size_t slot) {
    return e->parameters[slot].names[1];
}

/* A value of 0 brings back the connection's own. */
static annvil_status apply_setting(const annvil_index *index, connection *c, const setting *s,
                                   annvil_error *err) {
    const pgvector_index *p = index->state;
    for (size_t slot = 0; slot < PG_SEARCH_PARAMETERS; slot++) {
        const parameter *known = &index->engine->parameters[slot];
        const uint32_t value = s->values[slot];
        const number_text digits = number_text_of(value);
        if (slot == PG_EFFORT || p->can_iterate)
            TRY(connection_call(c,
                                REQUEST(text_field("SELECT set_config($1, $2, true)"),
                                        text_field(server_name_of(index->engine, slot)),
                                        text_field(!value         ? NULL
                                                   : known->words ? known->words[value - 1]
                                                                  : digits.text)),
                                NULL, err));
        else if (value > (slot == PG_ITERATIVE_SCAN ? PG_SCAN_OFF : 0))
            return fail(err, ANNVIL_E_UNSUPPORTED, "%s: %s needs pgvector 0.8, and it has %s",
                        index->file.path, known->names[0], index->version);
    }
    return ANNVIL_OK;
}

static annvil_status note_exact_scan(const annvil_index *index, const setting *s, uint32_t k,
                                     annvil_error *err) {
    pgvector_index *p = index->state;
    json_t *bypassed = json_object_get(p->base.facts, "planner_avoids_index_at");
    if (json_array_size(bypassed) == 0)
        task_warn(p->table->collection.server.task,
                  "%s: at %s = %u and k = %u the planner would not use the index %s, so an "
                  "application may get other answers; annvil makes it use the index throughout",
                  p->table->collection.base.name, server_name_of(index->engine, PG_EFFORT),
                  s->values[PG_EFFORT], k, json_string_at(p->chosen, "name"));
    return json_push(
        bypassed, json_pack("{si so}", "k", (int)k, "search", setting_json(index->engine, s, true)),
        err);
}

/* The planner's choice depends on the setting and on k. */
static annvil_status confirm_plan(const annvil_index *index, pgvector_searcher *searcher,
                                  const setting *s, uint32_t k, annvil_error *err) {
    pgvector_index *p = index->state;
    connection *c = searcher->connection;
    if (p->confirmed_k == k && memcmp(&p->confirmed, s, sizeof *s) == 0)
        return pgvector_force_index(c, true, err);
    bool freely, when_forced;
    TRY(pgvector_force_index(c, false, err));
    TRY(pgvector_plan_uses_index(p, c, &searcher->query, &freely, err));
    TRY(pgvector_force_index(c, true, err));
    TRY(pgvector_plan_uses_index(p, c, &searcher->query, &when_forced, err));
    if (!when_forced)
        return fail(err, ANNVIL_E_UNSUPPORTED,
                    "%s: at %s = %u the query plan leaves the index %s for another; measure other "
                    "values with --set, or drop one of the indexes",
                    p->table->collection.base.name, server_name_of(index->engine, PG_EFFORT),
                    s->values[PG_EFFORT], json_string_at(p->chosen, "name"));
    p->confirmed = *s;
    p->confirmed_k = k;
    return freely ? ANNVIL_OK : note_exact_scan(index, s, k, err);
}

static annvil_status searcher_open(const annvil_index *index, const setting *s, uint32_t k,
                                   void **opened, annvil_error *err) {
    const pgvector_index *p = index->state;
    pgvector_searcher *searcher = *opened = alloc_zeroed(1, sizeof *searcher);
    if (!searcher)
        return fail_memory(err);
    *searcher = (pgvector_searcher){.index = p, .k = k};
    TRY(pgvector_query_init(&searcher->query, p, p->chosen, k, err));
    searcher->query.words[0] = text_field(searcher->query.statement);
    TRY(server_take(&p->table->collection.server, &searcher->connection, err));
    TRY(apply_setting(index, searcher->connection, s, err));
    return confirm_plan(index, searcher, s, k, err);
}

static void searcher_close(void *opened) {
    pgvector_searcher *searcher = opened;
    if (!searcher)
        return;
    server_give_back(searcher->connection);
    pgvector_query_free(&searcher->query);
    free(searcher);
}

static annvil_status take_result(void *state, const field *fields, size_t count,
                                 annvil_error *err) {
    pgvector_searcher *searcher = state;
    const uint64_t row = postgres_row_of(searcher->index->table, fields, count);
    if (row == ID_ABSENT || searcher->found == searcher->k)
        return fail(err, ANNVIL_E_MISMATCH, "it returned a row that is not in the snapshot");
    searcher->positions[searcher->found++] = row;
    return ANNVIL_OK;
}

static annvil_status ask(void *opened, size_t number, const void *vector, annvil_dtype dtype,
                         uint64_t *positions, size_t *count, annvil_error *err) {
    pgvector_searcher *searcher = opened;
    const pgvector_index *p = searcher->index;
    pgvector_query *q = &searcher->query;
    if (q->label)
        *q->label = text_field(server_filter_label(p->base.filter, number));
    wire_put_vector(q->vector, vector, dtype, p->table->collection.base.dim);
    searcher->positions = positions;
    searcher->found = 0;
    const annvil_status status =
        connection_call(searcher->connection, (request){q->words, q->count},
                        &(row_reader){take_result, searcher}, err);
    *count = searcher->found;
    return status;
}

static void close_index(void *state) {
    pgvector_index *p = state;
    json_decref(p->candidates);
    sql_clause_free(&p->where);
    database_index_close(&p->base);
}

static void cap_probes(const annvil_index *index, setting *s, uint32_t k) {
    (void)k;
    s->values[PG_EFFORT] = (uint32_t)min_u64(s->values[PG_EFFORT], index->built.values[PG_LISTS]);
}

static void scan_iteratively(setting *s, uint64_t rows) {
    (void)rows;
    if (s->values[PG_ITERATIVE_SCAN] == PG_SCAN_OFF)
        s->values[PG_ITERATIVE_SCAN] = PG_SCAN_RELAXED;
}

#define SET(name) .apply = {"SET " name " = ", ";"}
#define STORAGE_PARAMETERS                                                                  \
    [PG_TYPE] = {TEXTS("type", "dtype"), false, 1, 2, .words = TEXTS("vector", "halfvec")}, \
    [PG_BUILD_MEMORY] = {TEXTS("build_memory_mb"), false, 1, .most = 1 << 20}

const engine pgvector_hnsw_engine = {
    .name = "pgvector",
    .parameters =
        {
            [PG_EFFORT] = {TEXTS("ef", "hnsw.ef_search", "ef_search", "efSearch"), true, 1, 1000,
                           (const uint32_t[]){10, 20, 40, 100, 200, 400, 1000, 0}, .usual = 40},
            [PG_ITERATIVE_SCAN] = {TEXTS("iterative_scan", "hnsw.iterative_scan"), true, 1, 3,
                                   .usual = PG_SCAN_OFF,
                                   .words = TEXTS("off", "relaxed_order", "strict_order"),
                                   SET("hnsw.iterative_scan")},
            [PG_SCAN_LIMIT] = {TEXTS("max_scan_tuples", "hnsw.max_scan_tuples"), true, 1, INT32_MAX,
                               SET("hnsw.max_scan_tuples")},
            STORAGE_PARAMETERS,
            [PG_LINKS] = {TEXTS("M", "connectivity"), false, 2, 100, .usual = 16},
            [PG_EF_CONSTRUCTION] = {TEXTS("ef_construction", "efConstruction"), false, 4,
                                    .most = 1000},
        },
    .close = close_index,
    .searcher_open = searcher_open,
    .ask = ask,
    .against_short_lists = scan_iteratively,
    .searcher_close = searcher_close,
    SET("hnsw.ef_search"),
};

const engine pgvector_ivfflat_engine = {
    .name = "pgvector-ivfflat",
    .library = "pgvector",
    .parameters =
        {
            [PG_EFFORT] = {TEXTS("nprobe", "ivfflat.probes", "probes"), true, 1, 32768,
                           (const uint32_t[]){1, 2, 4, 8, 16, 32, 64, 128, 0}, .usual = 1},
            [PG_ITERATIVE_SCAN] = {TEXTS("iterative_scan", "ivfflat.iterative_scan"), true, 1, 2,
                                   .usual = PG_SCAN_OFF, .words = TEXTS("off", "relaxed_order"),
                                   SET("ivfflat.iterative_scan")},
            [PG_SCAN_LIMIT] = {TEXTS("max_probes", "ivfflat.max_probes"), true, 1, 32768,
                               SET("ivfflat.max_probes")},
            STORAGE_PARAMETERS,
            [PG_LISTS] = {TEXTS("nlist", "lists"), false, 1, .most = 32768},
        },
    .close = close_index,
    .make_effective = cap_probes,
    .searcher_open = searcher_open,
    .ask = ask,
    .against_short_lists = scan_iteratively,
    .searcher_close = searcher_close,
    SET("ivfflat.probes"),
};

static uint32_t whole_in(const json_t *text, uint32_t otherwise) {
    uint64_t value;
    return json_is_string(text) &&
                   text_to_u64(json_string_value(text), json_string_length(text), &value)
               ? (uint32_t)value
               : otherwise;
}

/* The parameters exist once a vector has made the server load the extension. */
static annvil_status read_usual_setting(annvil_index *index, annvil_error *err) {
    pgvector_index *p = index->state;
    const engine *e = index->engine;
    const char *effort = server_name_of(e, PG_EFFORT);
    char *sql =
        text_format("SELECT json_build_array(current_setting($1), current_setting($2, true))"
                    " WHERE '[1]'::%s.vector IS NOT NULL",
                    p->table->schema);
    json_t *values;
    annvil_status status = server_json(&p->table->collection.server,
                                       REQUEST(text_field(sql), text_field(effort),
                                               text_field(server_name_of(e, PG_ITERATIVE_SCAN))),
                                       &values, err);
    free(sql);
    json_t *scan = json_array_get(values, 1);
    p->can_iterate = json_is_string(scan);
    index->usual.values[PG_EFFORT] = whole_in(json_array_get(values, 0), 0);
    if (!status && p->can_iterate)
        status = setting_assign_json(e, &index->usual, "iterative_scan", scan, err);
    if (!status)
        status =
            json_put(p->base.facts, "connection",
                     json_pack("{si sO*}", effort, (int)index->usual.values[PG_EFFORT],
                               server_name_of(e, PG_ITERATIVE_SCAN), p->can_iterate ? scan : NULL),
                     err);
    json_decref(values);
    const bool stops_early =
        e == &pgvector_hnsw_engine && index->usual.values[PG_ITERATIVE_SCAN] <= PG_SCAN_OFF;
    error_set(&p->base.remark,
              "%s is %u on this connection%s; an application may set its own, so give that with "
              "--set",
              effort, index->usual.values[PG_EFFORT],
              stops_early ? ", and without an iterative scan no query returns more rows" : "");
    index->usual_remark = p->base.remark.message;
    return status;
}

static void take_chosen(annvil_index *index, const json_t *chosen) {
    const json_t *options = json_object_get(chosen, "options");
    const char *method = json_string_at(chosen, "method"), *type = json_string_at(chosen, "type");
    uint32_t *built = index->built.values;
    /* The catalogue leaves out the options that have pgvector's defaults. */
    if (strcmp(method, "hnsw") == 0) {
        built[PG_LINKS] = whole_in(json_object_get(options, "m"), 16);
        built[PG_EF_CONSTRUCTION] = whole_in(json_object_get(options, "ef_construction"), 64);
    } else {
        index->engine = &pgvector_ivfflat_engine;
        built[PG_LISTS] = whole_in(json_object_get(options, "lists"), 100);
    }
    snprintf(index->kind, sizeof index->kind, "%s", method);
    snprintf(index->stored_type, sizeof index->stored_type, "%s", type);
    index->metric = index->source_metric = pgvector_metric_of(chosen);
    index->file.size = (uint64_t)json_number_at(chosen, "bytes");
}

annvil_status pgvector_open(annvil_index *index, collection *rows, annvil_metric metric,
                            const server_filter *filter, task *t) {
    index->engine = &pgvector_hnsw_engine;
    TRY(database_index_new(sizeof(pgvector_index), index, rows, filter, t->err));
    pgvector_index *p = index->state;
    p->table = (postgres_table *)rows;
    TRY(postgres_query_clause(p->table, filter, &p->where, t->err));
    TRY(pgvector_choose_index(p, metric, t->err));
    take_chosen(index, p->chosen);
    TRY(json_merge(p->base.facts,
                   json_pack("{ss ss ss? ss s[]}", "table", p->table->name, "column",
                             json_string_at(p->table->vectors, "name"), "id_column",
                             json_string_at(p->table->id, "name"), "index",
                             json_string_at(p->chosen, "name"), "planner_avoids_index_at"),
                   t->err));
    return read_usual_setting(index, t->err);
}
