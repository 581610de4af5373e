#include "base/task.h"

#include "base/memory.h"
#include "base/output.h"
#include "base/random.h"
#include "base/text.h"

#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define WINDOW_STEPS 1000000

annvil_status task_begin(task *t, const annvil_context *context, annvil_error *err) {
    *t = (task){.err = err, .role = "input"};
    TRY(options_copy(&t->context, sizeof t->context, context, err));
    if (t->context.threads > MAX_THREADS)
        return fail(err, ANNVIL_E_USAGE, "threads must be from 1 to %d", MAX_THREADS);
    t->threads = t->context.threads ? t->context.threads : (unsigned)omp_get_max_threads();
    for (const char *const *path = t->context.outputs; path && *path; path++) {
        TRY(output_check(*path, err));
        for (const char *const *earlier = t->context.outputs; earlier < path; earlier++)
            TRY(output_check_distinct(*earlier, *path, err));
    }
    return ANNVIL_OK;
}

void task_end(task *t) {
    for (size_t i = 0; i < t->input_count; i++)
        free(t->inputs[i].path);
    for (size_t i = 0; i < t->warning_count; i++)
        free(t->warnings[i]);
    free(t->inputs);
    free((void *)t->warnings);
}

annvil_status refuse_overwrite(const char *input, const char *output, annvil_error *err) {
    if (!path_same_file(input, output))
        return ANNVIL_OK;
    return fail(err, ANNVIL_E_USAGE, "%s: is an input, and would be overwritten; write elsewhere",
                output);
}

annvil_status task_add_input(task *t, const char *path) {
    for (const char *const *output = t->context.outputs; output && *output; output++)
        TRY(refuse_overwrite(path, *output, t->err));
    for (size_t i = 0; i < t->input_count; i++)
        if (strcmp(t->inputs[i].path, path) == 0 && strcmp(t->inputs[i].role, t->role) == 0)
            return ANNVIL_OK;
    task_input *inputs =
        alloc_grow(t->inputs, &t->input_capacity, t->input_count + 1, sizeof *inputs);
    if (!inputs)
        return fail_memory(t->err);
    t->inputs = inputs;
    inputs[t->input_count] = (task_input){strdup(path), t->role};
    if (!inputs[t->input_count].path)
        return fail_memory(t->err);
    t->input_count++;
    return ANNVIL_OK;
}

annvil_status task_protect_inputs(const task *t, const char *output) {
    for (size_t i = 0; i < t->input_count; i++)
        TRY(refuse_overwrite(t->inputs[i].path, output, t->err));
    return ANNVIL_OK;
}

static annvil_error sentence_of(const char *format, va_list arguments) {
    annvil_error sentence;
    vsnprintf(sentence.message, sizeof sentence.message, format, arguments);
    error_set(&sentence, "%s", sentence.message);
    return sentence;
}

void task_note(const task *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const annvil_error sentence = sentence_of(format, arguments);
    va_end(arguments);
    if (t->context.note)
        t->context.note(t->context.user, sentence.message);
}

void task_warn(task *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const annvil_error sentence = sentence_of(format, arguments);
    va_end(arguments);
    if (t->context.warn)
        t->context.warn(t->context.user, sentence.message);
    char **warnings = (char **)alloc_grow((void *)t->warnings, &t->warning_capacity,
                                          t->warning_count + 1, sizeof *warnings);
    if (!warnings)
        return;
    t->warnings = warnings;
    warnings[t->warning_count] = strdup(sentence.message);
    t->warning_count += warnings[t->warning_count] != NULL;
}

file_marks task_files(const task *t) {
    file_marks marks = {0};
    struct stat file;
    for (size_t i = 0; i < t->input_count; i++)
        if (stat(t->inputs[i].path, &file) == 0) {
            marks.bytes += (uint64_t)file.st_size;
            marks.written = mix_bits(marks.written + (uint64_t)file.st_mtim.tv_sec) +
                            (uint64_t)file.st_mtim.tv_nsec;
        }
    return marks;
}

progress_window task_narrow(task *t, double from, double share) {
    const progress_window outer = t->window;
    const double scale = outer.share > 0 ? outer.share : 1;
    t->window = (progress_window){outer.from + scale * from, scale * share};
    return outer;
}

annvil_status task_progress(task *t, const char *stage, uint64_t done, uint64_t total) {
    if (t->window.share > 0 && t->window.share < 1) {
        const double share =
            t->window.from + t->window.share * (double)done / (double)max_u64(total, 1);
        total = WINDOW_STEPS;
        done = min_u64((uint64_t)(share * WINDOW_STEPS), total);
    }
    if (t->context.progress && t->context.progress(t->context.user, stage, done, total))
        return fail(t->err, ANNVIL_E_CANCELLED, "interrupted");
    return ANNVIL_OK;
}

void run_workers(unsigned count, void (*work)(void *shared, unsigned worker), void *shared) {
#pragma omp parallel for schedule(static, 1) num_threads(count)
    for (unsigned worker = 0; worker < count; worker++)
        work(shared, worker);
}

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
