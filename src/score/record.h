/* The versioned record that every measurement ends in, and that every report reads. */
#pragma once

#include "base/json.h"
#include "score/recall.h"
#include "score/speed.h"

#define RECORD_SCHEMA 1

struct annvil_record {
    json_t *json;
};

/* Starts a record with its provenance. */
annvil_status record_new(const char *command, task *t, annvil_record **record);
/* Adds the warnings on success, and closes the record on failure. Returns the outcome. */
annvil_status record_finish(annvil_record **record, annvil_status status, const task *t);

/* A query is named by its id if `query_ids` has any, and otherwise by its row. */
annvil_status point_add_recall(json_t *point, const recall_summary *summary, const uint32_t *hits,
                               size_t queries, uint32_t k, const id_list *query_ids,
                               annvil_error *err);
annvil_status point_add_speed(json_t *point, const speed_summary *speed, unsigned threads,
                              annvil_error *err);
