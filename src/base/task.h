/* One library call in progress: its threads, callbacks, warnings and the files that it read. */
#pragma once

#include "base/error.h"

#define MAX_THREADS 1024

typedef struct task_input {
    char *path;
    const char *role;
} task_input;

/* The stretch of a stage that the work in hand is. A share of 0 is all of it. */
typedef struct progress_window {
    double from, share;
} progress_window;

/* Tells whether files have changed, without reading them. */
typedef struct file_marks {
    uint64_t bytes, written; /* the second mixes the times of their last writes */
} file_marks;

typedef struct task {
    annvil_context context;
    annvil_error *err;
    unsigned threads;
    progress_window window;
    const char *role; /* what files opened from now on are, such as "corpus" */
    task_input *inputs;
    size_t input_count, input_capacity;
    char **warnings;
    size_t warning_count, warning_capacity;
} task;

/* Call task_end whether or not this succeeds. */
annvil_status task_begin(task *t, const annvil_context *context, annvil_error *err);
void task_end(task *t);

/* Notes a file as an input, and refuses it if the caller means to write over it. */
annvil_status task_add_input(task *t, const char *path);
annvil_status task_protect_inputs(const task *t, const char *output);
annvil_status refuse_overwrite(const char *input, const char *output, annvil_error *err);

/* For the calling thread only, which is worker 0 of run_workers. */
void task_warn(task *t, const char *format, ...) PRINTF_LIKE(2);
void task_note(const task *t, const char *format, ...) PRINTF_LIKE(2);
annvil_status task_progress(task *t, const char *stage, uint64_t done, uint64_t total);

/* Narrows the window to a stretch of itself, and returns what to restore afterwards. */
progress_window task_narrow(task *t, double from, double share);
/* Of the inputs so far. */
file_marks task_files(const task *t);

/* Calls `work` once for each worker number below `count`, side by side. */
void run_workers(unsigned count, void (*work)(void *shared, unsigned worker), void *shared);

double monotonic_seconds(void);
