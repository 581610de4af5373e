/* Work on items 0 to count - 1, which the task's threads take in shares. */
#pragma once

#include "base/task.h"

typedef struct share {
    unsigned worker;
    uint64_t first, end;
} share;

typedef annvil_status share_step(void *state, share s, annvil_error *err);

typedef struct shared_work {
    const char *stage;
    uint64_t count, share_size;
    uint64_t done_before, total; /* for the progress report; a total of 0 means `count` */
    share_step *in_order;        /* runs before `work`, for one share at a time; may be NULL */
    share_step *work;
    void *state;
} shared_work;

/* Of several failures it gives the one of the earliest share, so that every run says the same. */
annvil_status share_out(const shared_work *work, task *t);
