/* Results go to standard output; progress, warnings and errors to standard error. */
#include "cli.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define BAR_WIDTH 30
#define MAX_MESSAGE (2 * PATH_MAX)
#define MAX_STEP_BACK 0.05
#define SECONDS_FOR_A_PACE 2.0
#define SECONDS_BETWEEN_BARS 0.2
#define SECONDS_BETWEEN_LOG_LINES 5.0

static volatile sig_atomic_t caught_signal;
static struct {
    bool is_terminal, bar_showing;
    double start, last_shown;
    /* Where the current stage was first seen, from which its pace is taken. */
    double stage_start, stage_start_fraction, last_fraction;
} progress;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool is_capable_terminal(int descriptor) {
    const char *term = getenv("TERM");
    return isatty(descriptor) && !(term && strcmp(term, "dumb") == 0);
}

static void clear_bar(void) {
    if (progress.bar_showing)
        fputs("\r\033[K", stderr);
    progress.bar_showing = false;
}

/* A new stage starts its count again. A benchmark's engines are stages that share one count. */
static void follow_stage(double fraction) {
    if (fraction == 0 || fraction < progress.last_fraction - MAX_STEP_BACK) {
        progress.stage_start = now();
        progress.stage_start_fraction = fraction;
    }
    progress.last_fraction = fraction;
}

/* Empty until the stage has shown its pace. */
static void describe_time_left(double fraction, char *text, size_t size) {
    const double taken = now() - progress.stage_start,
                 done = fraction - progress.stage_start_fraction;
    *text = '\0';
    if (taken < SECONDS_FOR_A_PACE || done <= 0)
        return;
    const double left = taken * (1 - fraction) / done;
    if (left < 90)
        snprintf(text, size, ", about %.0f s left", left + 0.5);
    else if (left < 90 * 60)
        snprintf(text, size, ", about %.0f min left", left / 60);
    else
        snprintf(text, size, ", about %.1f h left", left / 3600);
}

static int show_progress(void *user, const char *stage, uint64_t done, uint64_t total) {
    const arguments *args = user;
    const double wait = progress.is_terminal ? SECONDS_BETWEEN_BARS : SECONDS_BETWEEN_LOG_LINES;
    const double fraction = total ? (double)done / (double)total : 0;
    follow_stage(fraction);
    if (args->values[OPT_QUIET] || now() < progress.last_shown + wait)
        return caught_signal;
    progress.last_shown = now();
    char left[40];
    describe_time_left(fraction, left, sizeof left);
    if (progress.is_terminal) {
        char bar[BAR_WIDTH + 1] = "";
        for (int i = 0; i < BAR_WIDTH; i++)
            bar[i] = i < fraction * BAR_WIDTH ? '#' : '.';
        fprintf(stderr, "\r%-14.20s [%s] %3.0f%%%s\033[K", stage, bar, 100 * fraction, left);
        progress.bar_showing = true;
    } else if (done == 0) { /* a worker answers a batch in one piece, and "0%" would look stuck */
        print_message("annvil: %s, %.0f s after the start", stage, now() - progress.start);
    } else {
        print_message("annvil: %s, %.0f%%%s", stage, 100 * fraction, left);
    }
    return caught_signal;
}

/* A command in quotes counts as one word if it fits on a line, so that it can be copied. */
static size_t word_length(const char *text, size_t room) {
    static const char opening[] = "'annvil ";
    const size_t quoted =
        strncmp(text, opening, strlen(opening)) == 0 ? 1 + strcspn(text + 1, "'\n") : 0;
    const size_t whole = quoted + strcspn(text + quoted, " \n");
    return whole <= room ? whole : strcspn(text, " \n");
}

void print_folded(FILE *out, const char *text, size_t column, size_t indent, size_t width) {
    for (char before = '\0'; *text;) {
        const size_t length = word_length(text, width - indent);
        if (before == '\n' || (before && column + 1 + length > width)) {
            column = before == '\n' || indent + length > width ? 0 : indent;
            fprintf(out, "\n%*s", (int)column, "");
        } else if (before) {
            column += (size_t)fprintf(out, " ");
        }
        column += fwrite(text, 1, length, out);
        before = text[length];
        text += length + (before != '\0');
    }
    fputc('\n', out);
}

void print_message(const char *format, ...) {
    va_list list;
    va_start(list, format);
    char text[MAX_MESSAGE];
    vsnprintf(text, sizeof text, format, list);
    va_end(list);
    clear_bar();
    print_folded(stderr, text, 0, 2, annvil_line_width());
}

static void show_warning(void *user, const char *sentence) {
    (void)user;
    print_message("annvil: warning: %s", sentence);
}

static void show_note(void *args, const char *sentence) {
    note(args, "annvil: %s", sentence);
}

/* The run stops at its next progress report, so no output is ever cut short. */
static void remember_signal(int number) {
    caught_signal = number;
}

void console_begin(arguments *args, const char *command_line) {
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof stopping / sizeof *stopping; i++) {
        struct sigaction old, action = {.sa_handler = remember_signal};
        if (sigaction(stopping[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(stopping[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* a write past the size limit then fails, and is cleaned up */
    progress.is_terminal = is_capable_terminal(STDERR_FILENO);
    progress.start = progress.last_shown = progress.stage_start = now();
    args->context = (annvil_context){.size = sizeof args->context,
                                     .threads = (uint32_t)args->numbers[OPT_THREADS],
                                     .progress = show_progress,
                                     .warn = show_warning,
                                     .note = show_note,
                                     .user = args,
                                     .outputs = args->outputs,
                                     .command = command_line};
}

int console_end(int exit_code) {
    clear_bar();
    const bool was_flushed = fflush(stdout) == 0;
    if (!was_flushed || ferror(stdout)) {
        print_message("annvil: standard output cannot be written: %s",
                      strerror(was_flushed ? EIO : errno));
        exit_code = EXIT_CANNOT_MEASURE;
    }
    if (caught_signal) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
    return exit_code;
}

void declare_output(arguments *args, const char *path) {
    const char **slot = args->outputs;
    while (*slot)
        slot++;
    *slot = path;
}

void note(const arguments *args, const char *format, ...) {
    if (args->values[OPT_QUIET])
        return;
    va_list list;
    va_start(list, format);
    char line[MAX_MESSAGE];
    vsnprintf(line, sizeof line, format, list);
    va_end(list);
    annvil_hide_passwords(line);
    print_message("%s", line);
}

int exit_code_of(annvil_status status, const annvil_error *err) {
    if (status == ANNVIL_OK)
        return EXIT_SUCCESS;
    print_message("annvil: %s", err->message);
    return status == ANNVIL_E_USAGE ? EXIT_USAGE : EXIT_CANNOT_MEASURE;
}

/* Outputs are checked as files, so this declares a file inside the folder, or the folder's own path
 * if it does not exist yet. */
static void declare_output_folder(arguments *args, const char *folder, char probe_path[PATH_MAX]) {
    if (!folder)
        return;
    int length = (int)strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    snprintf(probe_path, PATH_MAX, "%.*s%s", length, folder,
             access(folder, F_OK) == 0 ? "/results.hdf5" : "");
    declare_output(args, probe_path);
}

void declare_reports(arguments *args, const char *record_path) {
    args->record_path = record_path;
    declare_output(args, record_path);
    declare_output(args, args->values[OPT_JUNIT]);
    declare_output(args, args->values[OPT_MARKDOWN]);
    declare_output(args, args->values[OPT_HTML]);
    declare_output(args, args->values[OPT_CSV]);
    declare_output(args, args->values[OPT_SVG]);
    declare_output(args, args->values[OPT_LATEX]);
    declare_output(args, args->values[OPT_PLAN]);
    static char probe_paths[2][PATH_MAX];
    declare_output_folder(args, args->values[OPT_ANN_BENCHMARKS], probe_paths[0]);
    declare_output_folder(args, args->values[OPT_FIGURES], probe_paths[1]);
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value;
}

static annvil_report_format report_for_stdout(const arguments *args) {
    if (args->values[OPT_JSON])
        return ANNVIL_REPORT_JSON;
    const bool has_colour = is_capable_terminal(STDOUT_FILENO) && !is_set("NO_COLOR");
    if (args->values[OPT_VERBOSE] || is_set("ANNVIL_VERBOSE"))
        return has_colour ? ANNVIL_REPORT_TERMINAL : ANNVIL_REPORT_TEXT;
    return has_colour ? ANNVIL_REPORT_BRIEF_TERMINAL : ANNVIL_REPORT_BRIEF;
}

static bool is_regular_file(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

int report_record(arguments *args, annvil_status status, bool prints) {
    annvil_record *record = args->record;
    annvil_error *err = &args->error;
    const char *paths[] = {[ANNVIL_REPORT_JSON] = args->record_path,
                           [ANNVIL_REPORT_MARKDOWN] = args->values[OPT_MARKDOWN],
                           [ANNVIL_REPORT_JUNIT] = args->values[OPT_JUNIT],
                           [ANNVIL_REPORT_HTML] = args->values[OPT_HTML],
                           [ANNVIL_REPORT_CSV] = args->values[OPT_CSV],
                           [ANNVIL_REPORT_SVG] = args->values[OPT_SVG],
                           [ANNVIL_REPORT_LATEX] = args->values[OPT_LATEX],
                           [ANNVIL_REPORT_PLAN] = args->values[OPT_PLAN]};
    char *text = NULL;
    clear_bar();
    /* The points that were finished before a database failed are reported as usual. */
    const int failure = status && record ? exit_code_of(status, err) : EXIT_SUCCESS;
    status = record ? ANNVIL_OK : status;
    const bool unmeasured = status && status != ANNVIL_E_USAGE && status != ANNVIL_E_CANCELLED;
    const bool is_dry = args->values[OPT_DRY_RUN] != NULL;
    for (annvil_report_format format = 0; format < sizeof paths / sizeof *paths; format++) {
        const bool shows_failure =
            format == ANNVIL_REPORT_MARKDOWN || format == ANNVIL_REPORT_JUNIT;
        if (!paths[format])
            continue;
        if ((is_dry || (unmeasured && !shows_failure)) && is_regular_file(paths[format]))
            note(args, "annvil: %s is from an earlier run, and stays as it is", paths[format]);
        else if (is_dry)
            note(args, "annvil: a dry run does not write %s", paths[format]);
        else if (unmeasured && shows_failure)
            annvil_report_failure(err->message, format, paths[format], NULL);
        else if (!status)
            status = annvil_record_save(record, format, paths[format], err);
    }
    if (!status && !is_dry && args->values[OPT_ANN_BENCHMARKS])
        status = annvil_record_save_ann_benchmarks(record, args->values[OPT_ANN_BENCHMARKS], err);
    if (!status && !is_dry && args->values[OPT_FIGURES])
        status = annvil_record_save_figures(record, args->values[OPT_FIGURES], err);
    if (!status && prints)
        status = annvil_record_render(record, report_for_stdout(args), &text, err);
    if (!status && prints)
        fputs(text, stdout);
    const bool missed = !status && !failure && !annvil_record_passed(record);
    free(text);
    return missed ? EXIT_MISSED : status ? exit_code_of(status, err) : failure;
}

int finish_record(arguments *args, annvil_status status) {
    const int exit_code = report_record(args, status, true);
    annvil_record_close(args->record);
    args->record = NULL;
    return exit_code;
}
