/* A table with a column of pgvector's. All connections see it in one read-only snapshot, so a row
 * can be known by its place on disk, and needs no key. */
#pragma once

#include "data/server/collection.h"

/* What every statement selects to say which row it means; `t` is the table. */
#define PLACE_COLUMNS "t.tableoid, t.ctid"

typedef struct postgres_table {
    collection collection;
    json_t *facts; /* from the catalogue: oid, name and columns. Names for SQL come quoted */
    const json_t *vectors, *id; /* two of the columns; the second may be NULL */
    const char *name, *schema;  /* the second is the extension's */
    char snapshot[64];
    char *fetch;    /* the statement that reads vectors */
    id_list places; /* of each row, as bytes */
} postgres_table;

annvil_status postgres_table_open(const collection_options *options, task *t, collection **opened);

/* The row that the first two fields name, or ID_ABSENT. */
uint64_t postgres_row_of(const postgres_table *table, const field *fields, size_t count);

/* ---- postgres_catalogue.c ---- */

/* `*extension` gets `schema` and `version`; the caller releases it. */
annvil_status postgres_find_extension(server *s, json_t **extension, annvil_error *err);
/* Fills `facts` and what points into it. */
annvil_status postgres_describe(postgres_table *table, const collection_options *options,
                                annvil_error *err);
/* An unknown name is an error that lists the columns. */
annvil_status postgres_find_column(const postgres_table *table, const char *name, bool case_counts,
                                   const json_t **column, annvil_error *err);
annvil_status postgres_fail_listing_columns(const postgres_table *table, const char *problem,
                                            annvil_error *err);

/* ---- postgres_wire.c: pgvector's binary format ---- */

static inline size_t wire_vector_size(uint32_t dim, size_t value_size) {
    return 4 + dim * value_size;
}

/* Both return the end of what they wrote. The vector is of float32. */
uint8_t *wire_put_uint(uint8_t *out, uint64_t value, size_t size);
uint8_t *wire_put_vector(uint8_t *out, const void *row, annvil_dtype dtype, uint32_t dim);
/* False unless `stored` has that many values of that size. */
bool wire_take_vector(field stored, uint32_t dim, size_t value_size, void *row);
