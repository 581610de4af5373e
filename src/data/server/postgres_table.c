#include "data/server/postgres_table.h"

#include "base/text.h"

#define OID_SIZE 4
#define TID_SIZE 6
#define TID_TYPE 27
#define ARRAY_HEADER 20
/* For more places than this, one request is no cheaper than two. */
#define MOST_FETCHED 4096

/* Every setting is local to the transaction, so a pooler passes none on to its next client. A scan
 * that is neither shared nor parallel lists the rows in the same order each time. */
static const char settings_sql[] =
    "SELECT set_config('idle_in_transaction_session_timeout', '0', true),"
    " set_config('jit', 'off', true),"
    " set_config('synchronize_seqscans', 'off', true),"
    " set_config('max_parallel_workers_per_gather', '0', true)";

/* The planner would often rather read a whole table than fetch a block of its rows. */
static const char no_scans_sql[] = "SET LOCAL enable_seqscan = off";

static annvil_status keep_snapshot(void *state, const field *fields, size_t count,
                                   annvil_error *err) {
    postgres_table *table = state;
    if (count != 1 || !fields->data || fields->size >= sizeof table->snapshot ||
        fields->data[strspn(fields->data, "0123456789ABCDEF-")])
        return fail_reply(err);
    memcpy(table->snapshot, fields->data, fields->size);
    return ANNVIL_OK;
}

/* The first connection takes the snapshot, and the others join it. */
static annvil_status enter_snapshot(void *owner, connection *c, annvil_error *err) {
    postgres_table *table = owner;
    TRY(connection_call(c, REQUEST(text_field("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")),
                        NULL, err));
    if (*table->snapshot) {
        char join[128]; /* SET takes no bound values */
        snprintf(join, sizeof join, "SET TRANSACTION SNAPSHOT '%s'", table->snapshot);
        TRY(connection_call(c, REQUEST(text_field(join)), NULL, err));
        TRY(connection_call(c, REQUEST(text_field(no_scans_sql)), NULL, err));
    } else {
        TRY(connection_call(c, REQUEST(text_field("SELECT pg_export_snapshot()")),
                            &(row_reader){keep_snapshot, table}, err));
    }
    return connection_call(c, REQUEST(text_field(settings_sql)), NULL, err);
}

static bool join_place(const field *fields, size_t count, char place[OID_SIZE + TID_SIZE]) {
    if (count < 2 || fields[0].size != OID_SIZE || fields[1].size != TID_SIZE)
        return false;
    memcpy(place, fields[0].data, OID_SIZE);
    memcpy(place + OID_SIZE, fields[1].data, TID_SIZE);
    return true;
}

uint64_t postgres_row_of(const postgres_table *table, const field *fields, size_t count) {
    char place[OID_SIZE + TID_SIZE];
    return join_place(fields, count, place) ? id_list_find(&table->places, place, sizeof place)
                                            : ID_ABSENT;
}

static annvil_status list_row(void *state, const field *fields, size_t count, annvil_error *err) {
    postgres_table *table = state;
    collection *c = &table->collection;
    char place[OID_SIZE + TID_SIZE];
    if (count != 4 || !join_place(fields, count, place) || fields[2].size != 1)
        return fail_reply(err);
    if (*fields[2].data) {
        c->null_rows++;
        return ANNVIL_OK;
    }
    if (table->places.count % 65536 == 0 && task_progress(c->server.task, "listing rows", 0, 1))
        return fail(err, ANNVIL_E_CANCELLED, "interrupted");
    if (table->id && !fields[3].data)
        return fail(err, ANNVIL_E_FORMAT,
                    "the column %s has a null, so it holds no ids; choose another --id-column, or "
                    "'none'",
                    json_string_at(table->id, "name"));
    if (table->id)
        TRY(id_list_add(&c->ids, fields[3].data, fields[3].size, err));
    return id_list_add(&table->places, place, sizeof place, err);
}

/* Cheap, since large vectors are kept apart from their rows and this leaves them there. */
static annvil_status list_rows(postgres_table *table, annvil_error *err) {
    collection *c = &table->collection;
    char *sql = text_format("SELECT " PLACE_COLUMNS ", t.%s IS NULL, %s%s::text FROM %s t",
                            json_string_at(table->vectors, "quoted"), table->id ? "t." : "NULL",
                            table->id ? json_string_at(table->id, "quoted") : "", table->name);
    const annvil_status status =
        server_call(&c->server, REQUEST(text_field(sql)), &(row_reader){list_row, table}, err);
    free(sql);
    TRY(status);
    if (table->id)
        collection_settle_id_kind(c, *json_string_at(table->id, "category") == 'N');
    return id_list_index(&table->places, &(uint64_t){0}, err);
}

/* A column need not declare one. The first vector then sets it for the rest. */
static annvil_status find_dimension(postgres_table *table, uint64_t *dim, annvil_error *err) {
    const double declared = json_number_at(table->vectors, "dim");
    *dim = declared > 0 ? (uint64_t)declared : 0;
    if (*dim)
        return ANNVIL_OK;
    const char *column = json_string_at(table->vectors, "quoted");
    char *sql = text_format("SELECT to_json(%s.vector_dims(t.%s)) FROM %s t WHERE t.%s IS NOT NULL"
                            " LIMIT 1",
                            table->schema, column, table->name, column);
    json_t *found;
    const annvil_status status =
        server_json(&table->collection.server, REQUEST(text_field(sql)), &found, err);
    *dim = (uint64_t)json_integer_value(found);
    json_decref(found);
    free(sql);
    return status;
}

/* Rows of one partition: `count` from `first`, or else those at the sorted `positions`. */
typedef struct fetch {
    postgres_table *table;
    const uint64_t *positions;
    uint64_t first;
    size_t count, arrived;
    uint8_t *rows;
} fetch;

static const char *place_at(const fetch *f, size_t i) {
    return id_list_at(&f->table->places, f->positions ? f->positions[i] : f->first + i);
}

static annvil_status take_vector(void *state, const field *fields, size_t count,
                                 annvil_error *err) {
    fetch *f = state;
    const annvil_vectors *source = &f->table->collection.base;
    const uint64_t row = postgres_row_of(f->table, fields, count);
    const uint64_t at =
        f->positions ? find_sorted_u64(f->positions, f->count, row) : row - f->first;
    if (count != 3 || at >= f->count)
        return fail_reply(err);
    f->arrived++;
    if (!wire_take_vector(fields[2], source->dim, dtype_size(source->dtype),
                          f->rows + at * source_row_bytes(source)))
        return fail(err, ANNVIL_E_FORMAT,
                    "the column %s mixes dimensions: not all of its vectors have %u",
                    json_string_at(f->table->vectors, "name"), source->dim);
    return ANNVIL_OK;
}

static annvil_status fetch_part(fetch *f, uint8_t *array, annvil_error *err) {
    server *s = &f->table->collection.server;
    /* Dimensions, whether there are nulls, the type, the length and the first subscript. */
    const uint64_t header[] = {1, 0, TID_TYPE, f->count, 1};
    uint8_t *end = array;
    for (size_t i = 0; i < COUNT_OF(header); i++)
        end = wire_put_uint(end, header[i], 4);
    for (size_t i = 0; i < f->count; i++)
        end = mempcpy(wire_put_uint(end, TID_SIZE, 4), place_at(f, i) + OID_SIZE, TID_SIZE);
    TRY(server_call(s,
                    REQUEST(text_field(f->table->fetch), {place_at(f, 0), OID_SIZE, FIELD_BINARY},
                            {(const char *)array, (size_t)(end - array), FIELD_BINARY}),
                    &(row_reader){take_vector, f}, err));
    if (f->arrived != f->count)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: rows have gone from within one snapshot, as a row-level policy may do",
                    f->table->collection.base.name);
    return ANNVIL_OK;
}

static annvil_status fetch_rows(fetch all, annvil_error *err) {
    const size_t row_bytes = source_row_bytes(&all.table->collection.base);
    uint8_t *array =
        alloc_aligned(ARRAY_HEADER + min_u64(all.count, MOST_FETCHED) * (4 + TID_SIZE), 1);
    annvil_status status = array ? ANNVIL_OK : fail_memory(err);
    for (size_t done = 0; done < all.count && !status;) {
        fetch part = {all.table, all.positions ? all.positions + done : NULL, all.first + done,
                      .rows = all.rows + done * row_bytes};
        while (part.count < min_u64(all.count - done, MOST_FETCHED) &&
               memcmp(place_at(&part, part.count), place_at(&part, 0), OID_SIZE) == 0)
            part.count++;
        status = fetch_part(&part, array, err);
        done += part.count;
    }
    free(array);
    return status;
}

static annvil_status read_rows(annvil_vectors *source, uint64_t first, size_t count, void *rows,
                               annvil_error *err) {
    return fetch_rows((fetch){(postgres_table *)source, NULL, first, count, .rows = rows}, err);
}

static annvil_status gather_rows(annvil_vectors *source, const uint64_t *positions, size_t count,
                                 void *rows, annvil_error *err) {
    return fetch_rows((fetch){(postgres_table *)source, positions, 0, count, .rows = rows}, err);
}

static void close_table(annvil_vectors *source) {
    postgres_table *table = (postgres_table *)source;
    collection_close(&table->collection);
    json_decref(table->facts);
    id_list_free(&table->places);
    free(table->fetch);
}

annvil_status postgres_table_open(const collection_options *options, task *t, collection **opened) {
    static const source_ops ops = {.read = read_rows,
                                   .gather = gather_rows,
                                   .each_id = collection_each_id,
                                   .close = close_table};
    TRY(collection_new(sizeof(postgres_table), &ops, options, t, opened));
    collection *c = *opened;
    postgres_table *table = (postgres_table *)c;
    c->server.prepare = enter_snapshot;
    c->server.owner = table;
    uint64_t dim;
    TRY(postgres_describe(table, options, t->err));
    TRY(list_rows(table, t->err));
    TRY(find_dimension(table, &dim, t->err));
    TRY(server_call(&c->server, REQUEST(text_field(no_scans_sql)), NULL, t->err));
    table->fetch = text_format("SELECT " PLACE_COLUMNS ", t.%s FROM %s t"
                               " WHERE t.tableoid = $1 AND t.ctid = ANY ($2)",
                               json_string_at(table->vectors, "quoted"), table->name);
    c->base.dtype =
        strcmp(json_string_at(table->vectors, "base"), "halfvec") == 0 ? ANNVIL_F16 : ANNVIL_F32;
    if (c->null_rows)
        task_warn(t, "%s: %" PRIu64 " rows have a null vector, and are left out", c->base.name,
                  c->null_rows);
    return source_set_shape(&c->base, table->places.count, dim, t->err);
}
