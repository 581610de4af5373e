/* The tables of an index's points. */
#include "report/page.h"

#define BAR_CELLS 20
#define MIN_TIES_TO_SHOW 0.005

static void bar_cell(page *p, double recall) {
    static const char block[] = "\xe2\x96\x88";
    char bar[BAR_CELLS * sizeof block] = "", *end = bar;
    for (long i = 0; i < lround(recall * BAR_CELLS); i++)
        end = stpcpy(end, block);
    page_cells(p, "%s", bar);
}

/* The columns that a table has only if some point needs them. */
typedef struct extra_columns {
    bool ties, short_lists, agreement;
} extra_columns;

static void write_header(page *p, extra_columns with) {
    page_columns(p, "<setting|k|recall|95% interval");
    page_columns(p, with.ties ? "with ties|below half" : "below half");
    page_columns(p, with.short_lists ? "short lists|QPS|spread|p99 ms" : "QPS|spread|p99 ms");
    page_columns(p, with.agreement ? "reader agrees" : "");
    page_columns(p, p->format == ANNVIL_REPORT_TERMINAL ? "<" : "");
}

static void write_point(page *p, const measurement *m, extra_columns with) {
    page_cells(p, "%s%s", setting_label(&m->search).text, runs_as_label(m).text);
    recall_cells(p, m);
    if (with.ties)
        recall_cell(p, m->recall_with_ties.value);
    page_cells(p, "%.1f%%", 100 * m->share_below_half.value);
    if (with.short_lists)
        page_cells(p, "%.1f%%", 100 * m->short_lists.value);
    page_cells(p, "%s|%s", rounded_label(m->qps.value).text, spread_label(m).text);
    figure_cell(p, m->latency_ms.p99, 1, 3);
    if (with.agreement)
        figure_cell(p, m->reader_agreement, 1, 4);
    if (p->format == ANNVIL_REPORT_TERMINAL)
        bar_cell(p, m->recall);
}

static int compare_numbers(const params *a, const params *b, const char *name) {
    const double ours = params_number(a, name), theirs = params_number(b, name);
    return (ours > theirs) - (ours < theirs);
}

static int by_k_then_setting(const void *left, const void *right) {
    const measurement *l = *(const measurement *const *)left,
                      *r = *(const measurement *const *)right;
    const params *a = &l->search, *b = &r->search;
    int order = (l->k > r->k) - (l->k < r->k);
    order = order ? order : compare_numbers(a, b, "postfilter");
    order = order ? order : compare_numbers(a, b, "rerank");
    /* Each mode, such as an iterative scan, has a curve of its own. */
    order = order ? order : (int)a->count - (int)b->count;
    for (const param *item = a->items; item < a->items + a->count && !order; item++)
        if (item->value.type == PARAM_STRING)
            order = strcmp(item->value.string, text_or(params_string(b, item->name), ""));
    for (const param *item = a->items; item < a->items + a->count && !order; item++)
        order = compare_numbers(a, b, item->name);
    return order;
}

void write_worst_queries(page *p, const measurement *m) {
    char list[400] = "";
    FOR_EACH (query, m->worst_queries) {
        const char *id = query->id && strlen(query->id) <= 64 ? query->id : NULL;
        text_list_add(list, sizeof list,
                      label_of("%s (%s%.2f)", query_label(id, query->row).text, p->recall_bound,
                               query->recall)
                          .text);
    }
    if (*list)
        page_line(p, TONE_PLAIN, "Worst queries at k=%u%s%s: %s", m->k, m->search.count ? ", " : "",
                  m->search.count ? setting_label(&m->search).text : "", list);
    FOR_EACH (query, m->worst_queries)
        quote_cells(p, query_label(query->id, query->row), query->recall, &query->quotes);
    if (p->columns)
        page_end_table(p);
}

const measurement *write_points(page *p, measurement_list points, bool at_default,
                                const char *title) {
    const measurement **chosen =
        (const measurement **)arena_alloc(&p->arena, points.count, sizeof(measurement *));
    size_t count = 0;
    extra_columns with = {0};
    uint64_t fewest_timed = UINT64_MAX;
    FOR_EACH (m, points)
        if (chosen && (at_default ? m->at_default : m->on_curve)) {
            chosen[count++] = m;
            with.ties |= m->recall_with_ties.value != m->recall;
            with.short_lists |= m->short_lists.value > 0;
            with.agreement |= m->reader_agreement.known;
            if (m->timed_queries)
                fewest_timed = min_u64(fewest_timed, m->timed_queries);
        }
    const measurement *typical = NULL;
    if (count > 0) {
        qsort((void *)chosen, count, sizeof(measurement *), by_k_then_setting);
        page_line(p, TONE_HEADING, "%s%s", title, p->recall_remark);
        write_header(p, with);
        for (size_t i = 0; i < count; i++) {
            write_point(p, chosen[i], with);
            if (!typical || typical->k != 10 || chosen[i]->k == 10)
                typical = chosen[i];
        }
        page_end_table(p);
    }
    if (fewest_timed < UINT64_MAX)
        page_line(p, TONE_PLAIN,
                  "Recall is of all the queries. Slow settings were timed on the first %" PRIu64
                  " or more.",
                  fewest_timed);
    return typical;
}

void write_brief_points(page *p, measurement_list points, uint32_t k) {
    const measurement **chosen =
        (const measurement **)arena_alloc(&p->arena, points.count, sizeof(measurement *));
    size_t count = 0;
    bool has_short_lists = false, has_ties = false;
    FOR_EACH (m, points)
        if (chosen && m->k == k) {
            chosen[count++] = m;
            has_short_lists |= m->short_lists.value > 0;
            has_ties |= m->recall_with_ties.value > m->recall + MIN_TIES_TO_SHOW;
        }
    if (count == 0)
        return;
    qsort((void *)chosen, count, sizeof(measurement *), by_k_then_setting);
    fputc('\n', p->out);
    page_columns(p, label_of("<setting|recall@%u|95%% interval%s%s|QPS|p99 ms|<", k,
                             has_ties ? "|with ties" : "", has_short_lists ? "|short lists" : "")
                        .text);
    for (const measurement **at = chosen; at < chosen + count; at++) {
        const measurement *m = *at;
        page_cells(p, "%s%s", setting_label(&m->search).text, runs_as_label(m).text);
        recall_cell(p, m->recall);
        page_cells(p, "%s", interval_label(m->recall_interval).text);
        if (has_ties)
            recall_cell(p, m->recall_with_ties.value);
        if (has_short_lists)
            page_cells(p, "%.1f%%", 100 * m->short_lists.value);
        amount_cell(p, m->qps, 1);
        figure_cell(p, m->latency_ms.p99, 1, 3);
        page_cells(p, "%s%s%s", m->at_default ? "its own setting" : "",
                   m->at_default && m->noisy ? ", " : "", m->noisy ? "noisy timing" : "");
    }
    page_end_table(p);
}

void write_audit(page *p, measurement_list points) {
    const measurement *typical = write_points(p, points, true, "Recall at the default setting");
    if (typical)
        write_worst_queries(p, typical);
    const measurement *last = write_points(p, points, false, "Recall against speed");
    if (last && !typical)
        write_worst_queries(p, last);
}
