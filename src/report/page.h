/* Lines and tables, written as plain text, for a terminal, as Markdown, HTML or LaTeX. Everything
 * that goes through here is escaped for its format, so users' names stay text. */
#pragma once

#include "report/labels.h"

#define MAX_COLUMNS 12
#define SCREEN_WIDTH 100
/* In units of the fourth decimal: what keeping twelve digits in a record may have changed. */
#define SAVING_ERROR 1e-7

typedef struct page {
    FILE *out;
    annvil_report_format format;
    bool is_brief; /* one screen of text */
    size_t width;  /* at which plain text is folded; 0 in other formats */
    bool has_text;
    arena arena; /* for whatever the report needs; `failed` tells that memory ran out */
    const char *recall_remark; /* of the record, for each heading over recall figures */
    const char *recall_bound, *sample_caveat; /* likewise, as in labels.h */
    /* The table being collected: its header first, then row by row. */
    text_list cells;
    size_t columns;
    bool left_aligned[MAX_COLUMNS];
    bool shows_growth;   /* of memory, in place of some index's size */
    const char *caption; /* in LaTeX, the heading that came before it */
} page;

typedef enum tone { TONE_PLAIN, TONE_HEADING, TONE_GOOD, TONE_BAD, TONE_ANSWER } tone;

/* Part of a line. */
void page_text(const page *p, const char *text);
void page_line(page *p, tone t, const char *format, ...) PRINTF_LIKE(3);
/* An item of a list. */
void page_item(page *p, const char *text);
/* A line to copy. */
void page_code(page *p, const char *text);
/* The same for several lines. */
void page_program(page *p, const char *text);
/* A labelled fact. */
void page_fact(page *p, const char *label, const char *format, ...) PRINTF_LIKE(3);

/* Warnings are on standard error already, so a terminal does not get them again. */
void page_warnings(page *p, text_list warnings);

/* A table is its columns, then its cells in reading order, then its end. A | parts the titles, as
 * in "<name|count", where < aligns to the left. It also parts cells, but only in the format. */
void page_columns(page *p, const char *titles);
void page_cells(page *p, const char *format, ...) PRINTF_LIKE(2);
void page_end_table(page *p);

/* ---- screen.c: plain text, folded to the page's width ---- */

/* The text starts at `column`, and so do its further lines. */
void put_folded(page *p, const char *text, size_t column);
/* A whole line of a command or a program, folded only where it still runs when it is copied. */
void put_folded_code(page *p, const char *code);
void write_text_table(page *p);

/* ---- Parts that documents share ---- */

/* A record, with its points ranked. */
typedef struct view {
    const annvil_record *record;
    ranked_points ranked;
    const timed_point **by_speed; /* room for rank_engines */
} view;

typedef LIST_OF(view) view_list;

/* One for each data set of a summary, and otherwise one. Close them whether or not this succeeds.
 */
annvil_status views_open(const annvil_record *r, arena *a, view_list *views, annvil_error *err);
void views_close(view_list views);

/* A dash where the figure is unknown. */
void figure_cell(page *p, figure f, double scale, int decimals);
void amount_cell(page *p, figure f, double scale);
/* In MB. Where the index's size is unknown, the growth of memory is marked as such. */
void size_cell(page *p, const measurement *m);
/* To so many `units` in 1, so that the printed interval still covers. */
interval rounded_outwards(interval range, double units);
/* "0.9258-0.9408" */
label interval_label(interval range);
/* Said beside a noisy speed, or in place of a ratio of one. */
#define TOO_BUSY "the machine was too busy to time it well"
/* The range of the runs, as a share of the QPS: "3%" or "noisy 41%". */
label spread_label(const measurement *m);
/* "0.9333", or "at most 0.9333". */
label recall_label(const char *bound, double recall);
void recall_cell(page *p, double recall);
/* Three cells: k, recall and its interval. */
void recall_cells(page *p, const measurement *m);
/* A table of the points at the default setting, or else of those on the curve. Returns the one to
 * name the worst queries of: the last with k = 10, or else the last. */
const measurement *write_points(page *p, measurement_list points, bool at_default,
                                const char *title);
void write_worst_queries(page *p, const measurement *m);
/* Adds to a table of queries and what they missed, or begins it. Does nothing without texts. */
void quote_cells(page *p, label query, double recall, const query_quotes *quotes);
/* Nothing, unless a model made the queries. */
void write_model_fact(page *p, const data_info *data);

void write_answer(page *p, const view *v);
/* The command to run next, on the same inputs. Nothing if there is no plain choice. */
void write_next_step(page *p, const view *v);
/* The point that an audit's answer is about: the index's own setting, or else its best. */
const timed_point *audited_point(const point_group *g);
/* The lowest usual target that the point does not reach, or 0. */
double next_target(const timed_point *e);
/* Nothing, unless the queries were sampled. */
void write_sample_caveat(page *p);

void write_best(page *p, const view *v, const point_group *g);
void write_text_plot(page *p, const view *v, const point_group *g);
/* Those two, the front and the latencies, as each group needs them. */
void write_rankings(page *p, const view *v);
/* Each engine's fastest point at the leading target, or else its most accurate. */
void write_brief_ranking(page *p, const view *v, const point_group *g);
void write_build_costs(page *p, const view *v);
/* "2 failed configurations, 1 noisy point", or empty. */
label caveats_label(const view *v);
void write_caveats(page *p, const view *v);

void write_machine_fact(page *p, const annvil_record *r);
void write_bench_facts(page *p, const annvil_record *r);
void write_index_facts(page *p, const annvil_record *r);
/* Only those that change what the figures mean. */
void write_brief_index_facts(page *p, const annvil_record *r);
/* What follows the rankings. */
void write_bench_details(page *p, const view *v);
void write_index_details(page *p, const view *v);

/* ---- explain and tune. The answers are in the arena, or NULL. ---- */

const char *cause_meaning(const char *name);
const char *explain_answer(const annvil_record *r, arena *a);
const char *tune_answer(const annvil_record *r, arena *a);
void write_losses(page *p, const measurement *m);
void write_explanation(page *p, const annvil_record *r);
void write_trial_bars(page *p, const annvil_record *r);
void write_tuning(page *p, const annvil_record *r);
/* "a recall@10 of 0.95" */
label goal_label(const tune_info *tune);
/* Whether tune chose the setting that a Chroma collection has, and could try none below it. */
bool is_applied_already(const annvil_record *r);
void write_how_to_apply(page *p, const annvil_record *r);
/* These four are of a search over builds. */
const char *builds_answer(const annvil_record *r, arena *a);
void write_builds_fact(page *p, const annvil_record *r);
void write_build_bars(page *p, const annvil_record *r);
void write_builds(page *p, const annvil_record *r);

/* ---- compress ---- */

const char *compress_answer(const annvil_record *r, arena *a);
void write_compression(page *p, const annvil_record *r);
void write_compression_svg(page *p, const annvil_record *r, bool is_narrow);
/* "int8", or "pq48 of the first 192 dimensions" */
label encoding_label(const annvil_record *r, const measurement *m);
label faiss_recipe(const measurement *m);
/* How to ask each library for the point's encoding. Nothing if it is NULL. */
void write_recipes(page *p, const annvil_record *r, const measurement *m);

/* ---- For a paper, and over several data sets ---- */

typedef enum figure_kind {
    FIGURE_SPEED,
    FIGURE_WORK,
    FIGURE_BUILD_TIME,
    FIGURE_MEMORY,
    FIGURE_KINDS
} figure_kind;

extern const char *const figure_names[FIGURE_KINDS];

/* One group for each k: on one thread, and one query a call if anything was timed that way. */
static inline bool suits_a_paper(const ranked_points *s, const point_group *g) {
    return g->under.load == LOAD_SERIAL && (g == s->groups || g[-1].under.k != g->under.k);
}

bool has_figure(const point_group *g, figure_kind kind);
void write_figure(FILE *out, const view *v, const point_group *g, figure_kind kind);
void write_standings(page *p, const view *v);
void write_win_bars(page *p, view_list views);
void write_ratios(page *p, view_list views);
void write_summary_answer(page *p, view_list views);
void write_data_sets(page *p, view_list views);
void write_summary_html(page *p, const annvil_record *r, view_list views);
void write_plan_yaml(page *p, view_list views);

/* ---- Over time ---- */

const char *churn_answer(const annvil_record *r, arena *a);
void write_churn_fact(page *p, const churn_info *churn);
void write_churn(page *p, const annvil_record *r);
const char *history_answer(const annvil_record *r, arena *a);
void write_history(page *p, const annvil_record *r);
/* The floors that a history shows, from 0: the last measured run's, and only those of the default
 * setting if it has any. NULL past the end. */
const recall_floor *shown_floor(run_list runs, size_t place);
/* The run's own floor that goes with that one, or NULL. */
const recall_floor *floor_like(const check_run *run, const recall_floor *shown);
/* "recall@10", or "recall@10 ef=64" if it is not the default's. */
label floor_label(const recall_floor *f);
const row_limit *limit_named(limit_list limits, const char *name); /* or NULL */
/* "12 of 2,000 checked rows cannot be found by their own vector, and the limit is 4" */
label limit_sentence(const row_limit *limit);
size_t count_missed_limits(const gate_info *gate);

/* ---- Relevance labels ---- */

/* "-0.0031 to 0.0120", rounded outwards. */
label loss_interval_label(interval loss);
/* A space and what the point's recall costs; empty if it is NULL or has no labels. */
label relevance_sentence(const measurement *m);
/* "it loses 0.0123 of nDCG@10, and may lose 0.01", or empty. */
label ndcg_limit_label(const recall_floor *f);
void write_labels_fact(page *p, const qrels_info *labels);
/* Nothing, unless the record has labels. */
void write_relevance(page *p, const annvil_record *r);

/* ---- Filters ---- */

void write_filter_fact(page *p, const filter_info *filter);
void write_selectivities(page *p, const annvil_record *r);

/* ---- Documents ---- */

void write_document(page *p, const view *v);
void write_brief(page *p, const view *v);
/* One table of the points at that k. */
void write_brief_points(page *p, measurement_list points, uint32_t k);
void write_audit(page *p, measurement_list points);
size_t count_missed_floors(const gate_info *gate);
void write_freeze(page *p, const gate_info *gate);
void write_brief_freeze(page *p, const annvil_record *r);
void write_brief_check(page *p, const annvil_record *r);
void write_check_verdict(page *p, const gate_info *gate);
void write_floor_bars(page *p, const annvil_record *r);
void write_check(page *p, const annvil_record *r);
void write_bench(page *p, const view *v);
void write_score_bars(page *p, const annvil_record *r);
void write_score(page *p, const annvil_record *r);
void write_verify(page *p, const annvil_record *r);
/* The record of `build` or a `data` command: each section as a table of names and values. */
void write_fact_sheet(page *p, const annvil_record *r);
void write_set_list(page *p, const annvil_record *r);
void write_fetched_set(page *p, const annvil_record *r);
void write_html(page *p, const view *v);
/* The JSON that the page's script draws, or NULL. It holds every ranking, so the script makes none.
 */
const char *html_data(const view *v, arena *a);
void write_csv(page *p, view_list views);
void write_svg(page *p, const view *v);
/* Of a churn, a history or compress. A narrow one has its plots one below another. */
void write_line_plots(page *p, const annvil_record *r, bool is_narrow);
/* Of a check or a comparison. */
void write_junit(FILE *out, const annvil_record *r);
void write_junit_error(FILE *out, const char *message);
