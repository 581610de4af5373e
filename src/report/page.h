/* Lines and tables, written as plain text, for a terminal or as Markdown. Everything that goes
 * through here is escaped for its format, so users' names stay text. */
#pragma once

#include "base/json.h"

#define MAX_COLUMNS 12

typedef struct page {
    FILE *out;
    annvil_report format;
    bool failed; /* ran out of memory */
    /* The table being collected: its header first, then row by row. */
    char **cells;
    size_t cell_count, cell_capacity, columns;
    bool left_aligned[MAX_COLUMNS];
} page;

typedef enum tone { TONE_PLAIN, TONE_HEADING, TONE_GOOD, TONE_BAD } tone;

void page_line(page *p, tone t, const char *format, ...) PRINTF_LIKE(3);
/* A labelled fact. */
void page_fact(page *p, const char *label, const char *format, ...) PRINTF_LIKE(3);

/* A table is its columns, then its cells in reading order, then its end. */
void page_column(page *p, bool left_aligned, const char *format, ...) PRINTF_LIKE(3);
void page_cell(page *p, const char *format, ...) PRINTF_LIKE(2);
void page_end_table(page *p);

/* Room for any text that the two functions below make. */
typedef struct label {
    char text[160];
} label;

/* "ef=64 rerank=4" */
label setting_label(const json_t *setting);
/* "168,343" */
label count_label(double count);

/* ---- Parts that documents share ---- */

bool is_set(const json_t *object, const char *key);
/* A dash where the figure is null. */
void figure_cell(page *p, const json_t *object, const char *key, double scale, int decimals);
/* Three cells: k, recall and its interval. */
void recall_cells(page *p, const json_t *point);
void write_worst_queries(page *p, const json_t *point);

/* ---- Documents ---- */

void write_document(page *p, const json_t *record);
void write_score(page *p, const json_t *record);
void write_verify(page *p, const json_t *record);
void write_junit(FILE *out, const json_t *record);
void write_junit_error(FILE *out, const char *message);
