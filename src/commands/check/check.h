/* A check in progress: a lock, and the audit that is held to it. */
#pragma once

#include "commands/audit/audit.h"
#include "record/lock.h"

#define MAX_CHECK_OUTPUTS 64

typedef struct check {
    audit audit;
    annvil_check_options options;
    lock lock; /* its files have resolved paths, and lack those that a rebuilt index replaces */
    annvil_audit_options inputs;
    lock_terms terms;
    const char *outputs[MAX_CHECK_OUTPUTS]; /* the context's, and the history and the metrics */
    run_list earlier_runs;                  /* from the history */
    arena arena;                            /* for those, and for this run's own line */
    const char *lock_sha256;
    bool writes_metrics, writes_history; /* once each file is known to be fit for it */
    const char *former_default;
} check;

static inline bool belongs_to_index(const char *role) {
    return strncmp(role, "index", 5) == 0;
}

static inline bool frozen_through_library(const check *c) {
    return text_equal(c->lock.index.searcher, "library") && !c->lock.index.store;
}

/* ---- inputs.c ---- */

/* Fills `lock`, `inputs` and `terms`. */
annvil_status check_find_inputs(check *c);

/* ---- unchanged.c ---- */

/* By their hashes, before anything is parsed. */
annvil_status check_verify_files(check *c);
/* What the opened setup read, and its shapes and versions. */
annvil_status check_verify_setup(check *c);

/* ---- monitoring.c ---- */

/* Refuses paths that cannot be written or that hold something else, and reads the history. */
annvil_status check_open_monitoring(check *c);
/* The rows of the last run under this very lock that passed, or 0. */
uint64_t check_earlier_rows(const check *c);
/* After the task has ended. `record` is NULL if the check failed with that `error`. */
annvil_status check_write_monitoring(check *c, const annvil_record *record, const char *error,
                                     annvil_error *err);

/* ---- jammi_cache.c ---- */

bool is_jammi_cache(const char *folder, arena *a);
/* Borrows `folder`. Call lock_close whether or not this succeeds. */
annvil_status lock_from_jammi_cache(lock *l, const char *folder, task *t);

/* ---- explain_command.c ---- */

/* The command that explains a floor's `k` and `search`, as a shell takes it; NULL if memory runs
 * out. */
const char *explain_command_line(annvil_audit_options inputs, const recall_floor *floor, arena *a);
