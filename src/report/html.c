/* One page that needs nothing else. The text and tables are written here, and so is a plain plot,
 * which the script replaces with its own where it runs. */
#include "report/escape.h"
#include "report/page.h"
#include "report/plots/svg.h"

static const unsigned char style[] = {
#include "web/report.css.inc"
};

static const unsigned char script[] = {
#include "web/elements.js.inc"

#include "web/charts.js.inc"

#include "web/cards.js.inc"

#include "web/table.js.inc"

#include "web/page.js.inc"
};

static void write_head(page *p, const annvil_record *r) {
    const label subject = r->kind == OF_SCORE ? label_of("%s", r->results->path) : data_label(r);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>annvil ",
          p->out);
    page_text(p, label_of("%s%s%s", r->command, *subject.text ? ": " : "", subject.text).text);
    fputs("</title>\n<style>\n", p->out);
    fwrite(style, 1, sizeof style, p->out);
    fputs("</style>\n</head>\n", p->out);
}

static void write_header(page *p, const view *v) {
    const data_info *data = &v->record->data;
    const label warning = caveats_label(v);
    const size_t warnings = v->record->warnings.count;
    fputs("<header>\n<p class=\"eyebrow\"><b>annvil</b> ", p->out);
    page_text(p, v->record->command);
    fputs("</p>\n", p->out);
    write_answer(p, v);
    if (data->dim)
        page_line(p, TONE_PLAIN, "%s: %s vectors of %" PRIu64 " dimensions, %s, %s",
                  data_label(v->record).text, count_label(data->rows).text, data->dim,
                  text_or(data->metric, "?"), queries_label(data).text);
    if (v->record->kind & OF_INDEX && searched_by_reader(v->record, ""))
        page_line(p, TONE_PLAIN, "Speeds are those of annvil's reader, not of %s.",
                  v->record->index->library);
    write_sample_caveat(p);
    if (*warning.text)
        fprintf(p->out, "<a class=\"notice\" href=\"#details\">Read with care: %s</a>\n",
                warning.text);
    else if (warnings)
        fprintf(p->out, "<a class=\"notice\" href=\"#warnings\">%zu warning%s</a>\n", warnings,
                plural(warnings));
    fputs("<div class=\"next\">", p->out);
    if (v->record->kind == OF_TUNE && !v->record->tune->minimize && v->record->tune->apply &&
        !is_applied_already(v->record)) {
        page_line(p, TONE_PLAIN, "To apply it:");
        page_code(p, v->record->tune->apply);
    }
    write_next_step(p, v);
    fputs("</div>\n</header>\n", p->out);
}

/* The plot that supports the answer, for the kinds that have bars and no curve of their own. */
static void write_leading_bars(page *p, const annvil_record *r) {
    if (r->kind == OF_CHECK)
        write_floor_bars(p, r);
    else if (r->kind == OF_SCORE)
        write_score_bars(p, r);
    else if (r->kind == OF_TUNE)
        (r->tune->minimize ? write_build_bars : write_trial_bars)(p, r);
}

/* Always on one line, so that the style can hide a section that stays empty. */
static void write_details(page *p, const view *v) {
    fputs("<section id=\"details\" class=\"card\">", p->out);
    write_leading_bars(p, v->record);
    if (v->record->kind == OF_BENCH)
        write_bench_details(p, v);
    else if (v->record->kind == OF_HISTORY)
        write_history(p, v->record);
    else if (v->record->kind == OF_COMPRESS)
        write_compression(p, v->record);
    else if (v->record->kind == OF_SCORE)
        write_score(p, v->record);
    else
        write_index_details(p, v);
    fputs("</section>\n", p->out);
}

static void write_warnings(page *p, text_list warnings) {
    if (!warnings.count)
        return;
    fputs("<section id=\"warnings\" class=\"card\">\n<h2>Warnings</h2>\n", p->out);
    FOR_EACH (warning, warnings)
        page_item(p, *warning);
    fputs("</section>\n", p->out);
}

static void write_provenance(page *p, const annvil_record *r) {
    fputs("<section id=\"protocol\" class=\"card\">\n<h2>Protocol and machine</h2>\n", p->out);
    if (r->kind & OF_INDEX)
        write_index_facts(p, r);
    (r->kind == OF_BENCH ? write_bench_facts : write_machine_fact)(p, r);
    if (r->command_line)
        page_fact(p, "command", "%s", r->command_line);
    page_fact(p, "run", "%s, by annvil %s", text_or(r->created, "undated"), r->annvil_version);
    FOR_EACH (input, r->inputs)
        page_fact(p, "input", "%s: %s, SHA-256 %s", input->role, input->path,
                  label_cut(text_or(input->sha256, "unknown"), 19).text);
    fputs("</section>\n", p->out);
}

static void write_script(page *p, const view *v) {
    fputs("<script type=\"application/json\" id=\"data\">", p->out);
    /* Without a "<", no name can end the element or start a comment in it. */
    for (const char *c = html_data(v, &p->arena); c && *c; c++)
        fprintf(p->out, *c == '<' ? "\\u%04x" : "%c", *c);
    fputs("</script>\n<script type=\"module\">\n", p->out);
    fwrite(script, 1, sizeof script, p->out);
    fputs("</script>\n", p->out);
}

static void write_figures(page *p, const view *v, figure_kind first, figure_kind last) {
    const point_group *g = main_group(&v->ranked);
    fputs("<div class=\"figures\">\n", p->out);
    for (figure_kind kind = first; g && kind <= last; kind++)
        if (has_figure(g, kind))
            write_figure(p->out, v, g, kind);
    fputs("</div>\n", p->out);
}

static void write_work(page *p, const view *v) {
    if (v->record->kind != OF_BENCH || !has_figure(main_group(&v->ranked), FIGURE_WORK))
        return;
    fputs("<section id=\"work\" class=\"card\">\n", p->out);
    page_line(p, TONE_HEADING, "Work done, which is the same on every machine");
    write_figures(p, v, FIGURE_WORK, FIGURE_WORK);
    fputs("</section>\n", p->out);
}

void write_summary_html(page *p, const annvil_record *r, view_list views) {
    write_head(p, r);
    fputs("<body>\n<header>\n<p class=\"eyebrow\"><b>annvil</b> summary</p>\n", p->out);
    write_summary_answer(p, views);
    fputs("</header>\n<main>\n<section class=\"card\">\n", p->out);
    write_win_bars(p, views);
    write_ratios(p, views);
    FOR_EACH (v, views) {
        fputs("</section>\n<section class=\"card\">\n", p->out);
        write_standings(p, v);
        write_figures(p, v, FIGURE_SPEED, FIGURE_MEMORY);
        write_bench_facts(p, v->record);
        write_caveats(p, v);
    }
    fputs("</section>\n</main>\n</body>\n</html>\n", p->out);
}

void write_html(page *p, const view *v) {
    /* The points of these make no curve of speed against recall. */
    const bool is_timed =
        v->ranked.group_count > 0 && !(v->record->kind & (OF_EXPLAIN | OF_TUNE | OF_CHURN));
    const bool verdict_first = v->record->kind == OF_CHECK;
    write_head(p, v->record);
    fputs("<body>\n", p->out);
    write_header(p, v);
    fputs("<main>\n", p->out);
    if (verdict_first)
        write_details(p, v);
    if (is_timed) {
        fputs("<section id=\"plain\" class=\"card\">\n", p->out);
        write_svg(p, v);
        write_rankings(p, v);
        fputs("</section>\n", p->out);
        write_work(p, v);
    }
    if (v->record->kind & (OF_CHURN | OF_HISTORY | OF_COMPRESS)) {
        fputs("<section id=\"plain\" class=\"card\"><div class=\"wide\">\n", p->out);
        write_line_plots(p, v->record, false);
        fputs("</div><div class=\"narrow\">\n", p->out);
        write_line_plots(p, v->record, true);
        fputs("</div></section>\n", p->out);
    }
    if (!verdict_first)
        write_details(p, v);
    write_warnings(p, v->record->warnings);
    if (v->record->kind != OF_HISTORY) /* whose runs were on other days */
        write_provenance(p, v->record);
    fputs("</main>\n", p->out);
    if (is_timed)
        write_script(p, v);
    fputs("</body>\n</html>\n", p->out);
}
