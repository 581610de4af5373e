#include "report/page.h"

#include "base/memory.h"

#include <stdarg.h>
#include <string.h>

static void put_text(const page *p, const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (p->format == ANNVIL_REPORT_MARKDOWN && strchr("\\`*_[]<>|&~$#", *c))
            fputc('\\', p->out);
        fputc(*c < ' ' || *c == 0x7f ? ' ' : *c, p->out);
    }
}

static char *format_text(page *p, const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) >= 0)
        return text;
    p->failed = true;
    return NULL;
}

void page_line(page *p, tone t, const char *format, ...) {
    static const char *const markdown[][2] = {{"", ""}, {"### ", ""}, {"**", "**"}, {"**", "**"}};
    static const char *const terminal[][2] = {
        {"", ""}, {"\033[1m", "\033[0m"}, {"\033[1;32m", "\033[0m"}, {"\033[1;31m", "\033[0m"}};
    const bool is_markdown = p->format == ANNVIL_REPORT_MARKDOWN;
    const char *const *marks =
        is_markdown ? markdown[t] : terminal[p->format == ANNVIL_REPORT_TERMINAL ? t : TONE_PLAIN];
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(p, format, arguments);
    va_end(arguments);
    fprintf(p->out, "%s%s", t != TONE_PLAIN || is_markdown ? "\n" : "", marks[0]);
    put_text(p, text ? text : "");
    fprintf(p->out, "%s\n", marks[1]);
    free(text);
}

void page_fact(page *p, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(p, format, arguments);
    va_end(arguments);
    fprintf(p->out, p->format == ANNVIL_REPORT_MARKDOWN ? "- **%s** " : "%-8s", name);
    put_text(p, text ? text : "");
    fputc('\n', p->out);
    free(text);
}

static void add_cell(page *p, const char *format, va_list arguments) {
    char **cells =
        (char **)alloc_grow((void *)p->cells, &p->cell_capacity, p->cell_count + 1, sizeof *cells);
    p->failed |= !cells;
    if (cells) {
        p->cells = cells;
        cells[p->cell_count++] = format_text(p, format, arguments);
    }
}

void page_column(page *p, bool left_aligned, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_cell(p, format, arguments);
    va_end(arguments);
    p->left_aligned[p->columns++] = left_aligned;
}

void page_cell(page *p, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_cell(p, format, arguments);
    va_end(arguments);
}

static void write_markdown_table(const page *p) {
    fputc('\n', p->out);
    for (size_t i = 0; i < p->cell_count; i++) {
        fputs("| ", p->out);
        put_text(p, p->cells[i]);
        fputs((i + 1) % p->columns ? " " : " |\n", p->out);
        for (size_t column = 0; i + 1 == p->columns && column <= i; column++)
            fprintf(p->out, "|%s%s",
                    p->left_aligned[column] ? ":--" : "--:", column == i ? "|\n" : "");
    }
}

static void write_text_table(const page *p) {
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < p->cell_count; i++)
        widths[i % p->columns] = max_u64(widths[i % p->columns], strlen(p->cells[i]));
    int owed = 0; /* padding is held back until text follows it */
    for (size_t i = 0; i < p->cell_count; i++) {
        const size_t column = i % p->columns;
        const int padding = (int)(widths[column] - strlen(p->cells[i]));
        owed += 2 + (p->left_aligned[column] ? 0 : padding);
        if (*p->cells[i]) {
            fprintf(p->out, "%*s", owed, "");
            put_text(p, p->cells[i]);
            owed = 0;
        }
        owed += p->left_aligned[column] ? padding : 0;
        if (column + 1 == p->columns) {
            fputc('\n', p->out);
            owed = 0;
        }
    }
}

void page_end_table(page *p) {
    if (!p->failed)
        (p->format == ANNVIL_REPORT_MARKDOWN ? write_markdown_table : write_text_table)(p);
    for (size_t i = 0; i < p->cell_count; i++)
        free(p->cells[i]);
    free((void *)p->cells);
    *p = (page){.out = p->out, .format = p->format, .failed = p->failed};
}

label setting_label(const json_t *setting) {
    label l = {""};
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)setting, name, value) {
        const size_t used = strlen(l.text);
        snprintf(l.text + used, sizeof l.text - used, "%s%s=%.0f", used ? " " : "", name,
                 json_number_value(value));
    }
    return *l.text ? l : (label){"as built"};
}

label count_label(double count) {
    char digits[40];
    snprintf(digits, sizeof digits, "%.0f", count);
    label l = {""};
    char *end = l.text;
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return l;
}
