/* What the reports of `score` and of `truth --verify` say. */
#include "report/plots/bars.h"

#define WRONG_QUERIES_SHOWN 20

static const char *entries_label(const char *entries) {
    if (!entries)
        return "entries, taken as the truth's kind";
    return text_equal(entries, "rows") ? "row numbers" : "ids";
}

static void write_search_fact(page *p, const char *name, const data_info *data) {
    page_fact(p, name, "exact %s for %s over %s x %" PRIu64 " from %s", text_or(data->metric, "?"),
              queries_label(data).text, count_label(data->rows).text, data->dim,
              text_or(data->corpus, "?"));
}

static void write_score_facts(page *p, const results_info *results, const data_info *data) {
    page_fact(p, "results", "%s: %s lists of up to %" PRIu64 " %s; queries matched by %s",
              results->path, count_label(data->queries).text, results->longest_list,
              entries_label(results->entries), results->queries_by_id ? "id" : "position");
    if (data->truth)
        page_fact(p, "truth", "%s, %s", data->truth,
                  data->searched ? "which the vectors confirm" : "not checked against vectors");
    if (data->searched)
        write_search_fact(p, data->truth ? "vectors" : "truth", data);
}

static void write_figures(page *p, measurement_list points) {
    page_line(p, TONE_HEADING, "Recall");
    page_columns(p, "k|recall|95% interval|with ties|ann-benchmarks|% below "
                    "half|1-recall@k|MRR|distance ratio");
    FOR_EACH (m, points) {
        recall_cells(p, m);
        figure_cell(p, m->recall_with_ties, 1, 4);
        figure_cell(p, m->recall_ann_benchmarks, 1, 4);
        figure_cell(p, m->share_below_half, 100, 1);
        figure_cell(p, m->one_recall_at_k, 1, 4);
        figure_cell(p, m->mrr, 1, 4);
        figure_cell(p, m->distance_ratio, 1, 4);
    }
    page_end_table(p);
}

void write_score_bars(page *p, const annvil_record *r) {
    const floor_list floors = r->gate ? r->gate->floors : (floor_list){0};
    bar_list bars = {0};
    FOR_EACH (m, r->points) {
        bar b = {label_of("recall@%u", m->k), recall_label(p->recall_bound, m->recall),
                 .to = m->recall};
        FOR_EACH (f, floors)
            if (f->k == m->k) {
                b.limit = figure_of(f->floor);
                b.style = f->passed ? BAR_PLAIN : BAR_BAD;
            }
        add_bar(p, &bars, b);
    }
    page_line(p, TONE_HEADING, "Recall at each k%s%s", p->recall_remark,
              floors.count ? "; the line is its floor" : "");
    write_recall_bars(p, bars);
}

static void write_faults(page *p, uint32_t k, const fault_counts *faults) {
    const figure unknown = faults->unknown_ids;
    page_line(p, TONE_PLAIN, "At k=%u: %s repeated ids, %s padding, %s short lists%s", k,
              count_label(faults->repeated_ids).text, count_label(faults->padding).text,
              count_label(faults->short_lists).text,
              unknown.known ? label_of(", %s unknown ids", rounded_label(unknown.value).text).text
                            : "");
}

void write_score(page *p, const annvil_record *r) {
    const measurement *deepest = point_at(r, 0);
    if (!p->is_brief)
        write_score_facts(p, r->results, &r->data);
    write_figures(p, r->points);
    FOR_EACH (m, r->points)
        deepest = m->k > deepest->k ? m : deepest;
    const fault_counts *faults = deepest->faults;
    if (faults && (!p->is_brief || faults->repeated_ids || faults->short_lists ||
                   faults->unknown_ids.value > 0))
        write_faults(p, deepest->k, faults);
    if (!p->is_brief) {
        write_worst_queries(p, deepest);
        write_relevance(p, r);
    }
    if (deepest->relevance && p->format != ANNVIL_REPORT_HTML && !p->is_brief)
        page_line(p, TONE_PLAIN, "%s", relevance_sentence(deepest).text + 1);
    if (!r->gate)
        return;
    FOR_EACH (f, r->gate->floors)
        page_line(p, f->passed ? TONE_GOOD : TONE_BAD,
                  "%s: recall@%u is %.6g, %s the floor of %.6g", f->passed ? "PASS" : "FAIL", f->k,
                  f->observed, f->passed ? "which holds" : "below", f->floor);
}

static void neighbour_cell(page *p, figure row, figure distance) {
    if (distance.known)
        page_cells(p, "%.0f at %.7g", row.value, distance.value);
    else
        figure_cell(p, row, 1, 0);
}

static void write_wrong_queries(page *p, const verify_info *verify) {
    const size_t count = verify->wrong_queries.count;
    page_line(p, TONE_HEADING, "Wrong queries, each at its first fault");
    page_columns(p, "query|<id|<problem|rank|listed row|exact row");
    for (size_t i = 0; i < count && i < WRONG_QUERIES_SHOWN; i++) {
        const wrong_query *query = &verify->wrong_queries.items[i];
        page_cells(p, "%" PRIu64 "|%s|%s|%" PRIu64, query->row, text_or(query->id, "-"),
                   query->problem, query->rank);
        neighbour_cell(p, query->listed_row, query->listed_distance);
        neighbour_cell(p, figure_of((double)query->exact_row), query->exact_distance);
    }
    page_end_table(p);
    if (count > WRONG_QUERIES_SHOWN)
        page_line(p, TONE_PLAIN, "and %s more, which --json lists",
                  count_label(count - WRONG_QUERIES_SHOWN).text);
}

static void write_verify_verdict(page *p, const annvil_record *r) {
    const verify_info *verify = r->verify;
    const char *fits = verify->fits ? verify->fits->sentence : NULL;
    if (!verify->wrong)
        page_line(p, TONE_GOOD, "PASS: every query agrees with exact search, up to ties");
    else
        page_line(p, TONE_BAD, "FAIL: %s is wrong for %s of %s queries%s%s", verify->path,
                  count_label(verify->wrong).text, count_label(r->data.queries).text,
                  fits ? ": " : "", text_or(fits, ""));
}

void write_verify(page *p, const annvil_record *r) {
    const verify_info *verify = r->verify;
    if (p->is_brief) {
        write_verify_verdict(p, r);
    } else {
        page_fact(p, "truth", "%s: %u %s for each query", verify->path, verify->k,
                  entries_label(verify->entries));
        write_search_fact(p, "vectors", &r->data);
    }
    page_fact(p, "queries",
              "%s identical, %s differ in exact ties, %s in float32 near-ties (tolerance %g)",
              count_label(verify->identical).text, count_label(verify->ties).text,
              count_label(verify->near_ties).text, verify->tolerance);
    if (verify->wrong)
        write_wrong_queries(p, verify);
    if (!p->is_brief)
        write_verify_verdict(p, r);
}
