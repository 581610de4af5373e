/* A parallel loop over items 0 to count - 1. The task's threads take them in chunks. */
#pragma once

#include "base/task.h"

typedef struct work_chunk {
    unsigned thread;
    uint64_t first, end;
} work_chunk;

typedef annvil_status chunk_step(void *state, work_chunk s, annvil_error *err);

typedef struct parallel_loop {
    const char *stage; /* NULL for a loop too short to report its progress */
    uint64_t count, chunk_size;
    uint64_t done_before, total; /* for the progress report; a total of 0 means `count` */
    chunk_step *in_order;        /* runs before `work`, one chunk at a time; may be NULL */
    chunk_step *work;
    void *state;
} parallel_loop;

/* If several chunks fail, returns the error of the earliest, so that every run reports the same. */
annvil_status parallel_for(const parallel_loop *work, task *t);
