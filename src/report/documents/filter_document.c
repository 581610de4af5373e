/* What a report says about a filter, and about a sweep of them. */
#include "report/page.h"
#include "report/plots/svg.h"

void write_filter_fact(page *p, const filter_info *filter) {
    const char *where = filter->where, *column = filter->label;
    const bool has_range = filter->matching_rows.count == 2;
    const uint64_t min = has_range ? filter->matching_rows.items[0] : 0,
                   max = has_range ? filter->matching_rows.items[1] : 0,
                   none = filter->queries_without_a_match;
    const label shared =
        column ? label_of("%sthe query's %s", where ? ", and " : "", column) : (label){""};
    const label range = min < max ? label_of("%s to ", count_label(min).text) : (label){""};
    const label left_out =
        none ? label_of("; %s queries with none are left out", count_label(none).text)
             : (label){""};
    page_fact(p, "filter", "%s%s%s%s: %s%s rows match (%.3g%%)%s", text_or(where, ""), shared.text,
              filter->tags && (where || column) ? ", and " : "",
              filter->tags ? "the query's tags" : "", range.text, count_label(max).text,
              100 * filter->selectivity, left_out.text);
}

label filtering_label(const measurement *m) {
    return label_of("%s: %s", params_find(&m->search, "postfilter") ? "after" : "during",
                    setting_label(&m->search).text);
}

void write_selectivities(page *p, const annvil_record *r) {
    if (!r->selectivity.count)
        return;
    page_line(p, TONE_HEADING, "Under random filters, applied during the search or after it%s",
              p->recall_remark);
    page_columns(p, "selectivity|rows|<filtering|k|recall|95% interval|short lists|QPS");
    FOR_EACH (m, r->selectivity) {
        page_cells(p, "%.3g%%|%s|%s", 100 * m->selectivity.value,
                   rounded_label(m->matching_rows.value).text, filtering_label(m).text);
        recall_cells(p, m);
        page_cells(p, "%.1f%%", 100 * m->short_lists.value);
        amount_cell(p, m->qps, 1);
    }
    page_end_table(p);
    if (p->format != ANNVIL_REPORT_HTML)
        return;
    fputs("<div class=\"picture\">", p->out);
    write_selectivity_svg(p->out, r);
    fputs("</div>\n", p->out);
}
