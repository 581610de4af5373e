/* Renders a record, and nothing else: no report ever asks an engine. */
#include "base/files/output.h"
#include "report/documents/compare.h"
#include "report/plots/svg.h"

#include <sys/stat.h>

static annvil_status add_view(const annvil_record *r, arena *a, view_list *views,
                              annvil_error *err) {
    TRY(LIST_ADD(a, *views, err, (view){.record = r}));
    view *v = &views->items[views->count - 1];
    TRY(ranked_points_open(&v->ranked, r->points, err));
    v->by_speed =
        (const timed_point **)arena_alloc(a, v->ranked.engine_count, sizeof(timed_point *));
    return v->by_speed ? ANNVIL_OK : fail_memory(err);
}

annvil_status views_open(const annvil_record *r, arena *a, view_list *views, annvil_error *err) {
    FOR_EACH (part, r->data_sets)
        TRY(add_view(*part, a, views, err));
    return views->count ? ANNVIL_OK : add_view(r, a, views, err);
}

void views_close(view_list views) {
    FOR_EACH (v, views)
        ranked_points_close(&v->ranked);
}

static annvil_status check_format(const annvil_record *r, annvil_report_format format,
                                  annvil_error *err) {
    const bool has_plot = r->kind & (OF_AUDIT | OF_FREEZE | OF_CHECK | OF_BENCH | OF_CHURN |
                                     OF_HISTORY | OF_COMPRESS);
    if ((unsigned)format > ANNVIL_REPORT_BRIEF_TERMINAL)
        return fail(err, ANNVIL_E_USAGE, "unknown report format %u", (unsigned)format);
    if (format == ANNVIL_REPORT_JUNIT && !(r->kind & (OF_CHECK | OF_COMPARE)))
        return fail(err, ANNVIL_E_USAGE,
                    "only a check or a comparison can be written as JUnit XML");
    if ((format == ANNVIL_REPORT_LATEX || format == ANNVIL_REPORT_PLAN) &&
        !(r->kind & (OF_BENCH | OF_SUMMARY)))
        return fail(err, ANNVIL_E_USAGE, "only a benchmark has a plan, or tables for LaTeX");
    bool has_plan = r->kind == OF_SUMMARY || r->plan.count;
    FOR_EACH (part, r->data_sets)
        has_plan &= (*part)->plan.count > 0;
    if (format == ANNVIL_REPORT_PLAN && !has_plan)
        return fail(err, ANNVIL_E_USAGE,
                    "this record has no plan: it is from annvil 0.1, or merges an audit or runs "
                    "that differ in k, seeds or loads; write the plan of each benchmark alone");
    if (format == ANNVIL_REPORT_SVG && r->kind == OF_SUMMARY)
        return fail(err, ANNVIL_E_USAGE, "several data sets need several plots; use --figures");
    if (format == ANNVIL_REPORT_SVG && !has_plot)
        return fail(err, ANNVIL_E_USAGE, "a record of '%s' has no speeds to plot as SVG",
                    r->command);
    if ((format == ANNVIL_REPORT_HTML || format == ANNVIL_REPORT_CSV) && !has_plot &&
        !(r->kind & (OF_SCORE | OF_EXPLAIN | OF_TUNE | OF_SUMMARY)))
        return fail(err, ANNVIL_E_USAGE,
                    "a record of '%s' has no points for HTML or CSV; write it as Markdown",
                    r->command);
    return ANNVIL_OK;
}

static annvil_status render_views(const annvil_record *r, view_list views,
                                  annvil_report_format format, char **text, annvil_error *err) {
    const view *v = views.items;
    size_t size;
    page p = {.out = open_memstream(text, &size),
              .format = format == ANNVIL_REPORT_BRIEF            ? ANNVIL_REPORT_TEXT
                        : format == ANNVIL_REPORT_BRIEF_TERMINAL ? ANNVIL_REPORT_TERMINAL
                                                                 : format,
              .is_brief = format >= ANNVIL_REPORT_BRIEF,
              .recall_remark = recall_remark(v->record),
              .recall_bound = recall_bound(v->record),
              .sample_caveat = sample_caveat(v->record)};
    if (!p.out)
        return fail_memory(err);
    if (p.format == ANNVIL_REPORT_TEXT || p.format == ANNVIL_REPORT_TERMINAL)
        p.width = p.is_brief ? SCREEN_WIDTH : annvil_line_width();
    if (format == ANNVIL_REPORT_JUNIT)
        write_junit(p.out, v->record);
    else if (v->record->kind == OF_COMPARE)
        write_comparison(&p, v->record);
    else if (format == ANNVIL_REPORT_CSV)
        write_csv(&p, views);
    else if (format == ANNVIL_REPORT_PLAN)
        write_plan_yaml(&p, views);
    else if (format == ANNVIL_REPORT_HTML && r->kind == OF_SUMMARY)
        write_summary_html(&p, r, views);
    else if (format == ANNVIL_REPORT_LATEX || r->kind == OF_SUMMARY)
        write_data_sets(&p, views);
    else if (format == ANNVIL_REPORT_HTML)
        write_html(&p, v);
    else if (format == ANNVIL_REPORT_SVG && r->kind & (OF_CHURN | OF_HISTORY | OF_COMPRESS))
        write_line_plots(&p, r, false);
    else if (format == ANNVIL_REPORT_SVG && v->record->selectivity.count)
        write_selectivity_svg(p.out, v->record);
    else if (format == ANNVIL_REPORT_SVG)
        write_svg(&p, v);
    else if (p.is_brief)
        write_brief(&p, v);
    else if (v->record->kind & OF_FACTS)
        write_fact_sheet(&p, v->record);
    else
        write_document(&p, v);
    const bool failed = p.arena.failed || ferror(p.out);
    arena_free(&p.arena);
    if (fclose(p.out) != 0 || failed) {
        free(*text);
        *text = NULL;
        return fail_memory(err);
    }
    return ANNVIL_OK;
}

annvil_status annvil_record_render(const annvil_record *record, annvil_report_format format,
                                   char **text, annvil_error *err) {
    *text = NULL;
    TRY(check_format(record, format, err));
    if (format == ANNVIL_REPORT_JSON) {
        *text = record_json_text(record);
        return *text ? ANNVIL_OK : fail_memory(err);
    }
    arena a = {0};
    view_list views = {0};
    annvil_status status = views_open(record, &a, &views, err);
    if (!status)
        status = render_views(record, views, format, text, err);
    views_close(views);
    arena_free(&a);
    return status;
}

annvil_status annvil_record_save(const annvil_record *record, annvil_report_format format,
                                 const char *path, annvil_error *err) {
    if (record->dry_run)
        return fail(err, ANNVIL_E_USAGE, "%s: is not written, since a dry run has no results",
                    path);
    char *text;
    TRY(annvil_record_render(record, format, &text, err));
    const annvil_status status = output_text(path, text, err);
    free(text);
    return status;
}

annvil_status annvil_report_failure(const char *message, annvil_report_format format,
                                    const char *path, annvil_error *err) {
    if (format != ANNVIL_REPORT_JUNIT && format != ANNVIL_REPORT_MARKDOWN)
        return fail(err, ANNVIL_E_USAGE, "a failure can be written as JUnit XML or Markdown");
    const bool is_junit = format == ANNVIL_REPORT_JUNIT;
    struct stat existing;
    if (stat(path, &existing) == 0 && existing.st_size > 0 &&
        !file_head_has(path, is_junit ? "<testsuite name=\"annvil" : "## annvil"))
        return ANNVIL_OK;
    output_file out = {0};
    page p = {.format = format};
    const char *text = arena_adopt(&p.arena, text_as_utf8(message));
    const annvil_status status = text ? output_begin(&out, path, err) : fail_memory(err);
    p.out = out.stream;
    if (!status && is_junit) {
        write_junit_error(p.out, text);
    } else if (!status) {
        fputs("## annvil\n", p.out);
        page_line(&p, TONE_BAD, "Could not measure: %s", text);
    }
    arena_free(&p.arena);
    return output_end(&out, status, err);
}
