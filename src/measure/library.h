/* A frozen file, searched by the library that wrote it. */
#pragma once

#include "engines/worker/worker.h"
#include "measure/key_lookup.h"
#include "measure/pass.h"

typedef struct library_searcher {
    worker_command command;
    worker worker;
    worker_progress progress;
    json_t *hello, *queries;
    char *folder;
    key_lookup keys;
} library_searcher;

/* Loads the library, but not yet the file. Close `*searcher` whether or not this succeeds. */
annvil_status library_start(const annvil_index *index, const char *python, task *t,
                            library_searcher **searcher);
annvil_status library_load(library_searcher *searcher, const annvil_index *index,
                           const query_rows *queries, task *t);
const char *library_version(const library_searcher *searcher);
/* Does what run_pass does. */
annvil_status library_run_pass(library_searcher *searcher, search_pass *pass, task *t);
void library_close(library_searcher *searcher);
