/* What a report says, in the order that it says it. */
#include "report/page.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BAR_CELLS 20
/* In units of the fourth decimal: what keeping twelve digits in a record may have changed. */
#define SAVING_ERROR 1e-7

static void write_server_fact(page *p, const json_t *server) {
    const json_t *connection = json_object_get(server, "connection");
    const double nulls = json_number_at(server, "null_rows");
    if (json_string_at(server, "key"))
        page_fact(p, "server", "the key %s, without a snapshot%s", json_string_at(server, "key"),
                  is_set(server, "changed") ? "; it changed meanwhile" : "");
    else
        page_fact(p, "server",
                  "the index %s on %s (%s), as the plans confirm%s; the connection has %s",
                  text_at(server, "index", "?"), text_at(server, "table", "?"),
                  text_at(server, "column", "?"),
                  nulls > 0 ? label_of("; %s null vector%s left out", count_label(nulls).text,
                                       plural(nulls))
                                  .text
                            : "",
                  setting_label(connection).text);
}

static void write_searcher_fact(page *p, const json_t *record, double threads) {
    const json_t *index = json_object_get(record, "index");
    const char *library = json_string_at(index, "library");
    const char *isa = json_string_at(json_object_get(record, "machine"), "isa");
    if (json_object_get(index, "server"))
        page_fact(p, "search", "by %s %s; each latency is a round trip (%.0f connection%s)",
                  library, text_at(index, "searcher_version", "of an unknown version"), threads,
                  plural(threads));
    else if (strcmp(json_string_at(index, "searcher"), "library") == 0)
        page_fact(p, "search", "by %s %s itself (%.0f thread%s)", library,
                  text_at(index, "searcher_version", "of an unknown version"), threads,
                  plural(threads));
    else if (strcmp(library, "annvil") == 0)
        page_fact(p, "search", "by annvil (%s, %.0f thread%s)", isa, threads, plural(threads));
    else
        page_fact(
            p, "search",
            "by annvil's reader, not by %s: the same ids at annvil's speed (%s, %.0f thread%s)",
            library, isa, threads, plural(threads));
}

static void write_agreement_fact(page *p, const json_t *points) {
    double least = INFINITY;
    size_t i;
    json_t *point;
    json_array_foreach(points, i, point) {
        if (json_is_number(json_object_get(point, "reader_agreement")))
            least = fmin(least, json_number_at(point, "reader_agreement"));
    }
    /* Rounded down, so that 100% means all. */
    if (least <= 1)
        page_fact(p, "reader", "annvil's reader returns %s%.2f%% of the library's results",
                  least < 1 ? "at least " : "", floor(least * 1e4 + SAVING_ERROR) / 100);
}

void write_index_facts(page *p, const json_t *record) {
    const json_t *index = json_object_get(record, "index"), *data = json_object_get(record, "data");
    const json_t *first = json_array_get(json_object_get(record, "points"), 0);
    const char *library = json_string_at(index, "library"),
               *corpus = json_string_at(data, "corpus");
    const char *version = json_string_at(index, "library_version");
    const double removed = json_number_at(index, "removed"),
                 threads = json_number_at(first, "threads");
    const double deleted = json_number_at(data, "deleted_rows");
    const json_t *build = json_object_get(first, "build");
    const bool is_builtin = strcmp(library, "annvil") == 0;
    page_fact(p, "index", "%s: %s %s, %s %s, %s%s%s live%s%s%s", json_string_at(index, "path"),
              library,
              !version || is_builtin          ? text_at(index, "kind", "?")
              : strcmp(version, "0.0.0") != 0 ? version
                                              : "(no version stored)",
              text_at(index, "stored_type", "?"), text_at(index, "metric", "?"),
              json_object_size(build) ? setting_label(build).text : "",
              json_object_size(build) ? ", " : "", count_label(json_number_at(index, "live")).text,
              removed > 0 ? ", " : "", removed > 0 ? count_label(removed).text : "",
              removed > 0 ? " removed" : "");
    page_fact(p, "truth", "exact %s for %s queries over %s x %.0f from %s%s%s%s",
              json_string_at(data, "metric"), count_label(json_number_at(data, "queries")).text,
              count_label(json_number_at(data, "rows")).text, json_number_at(data, "dim"),
              corpus ? corpus : "the index's own vectors", deleted > 0 ? ", less " : "",
              deleted > 0 ? count_label(deleted).text : "", deleted > 0 ? " deleted" : "");
    size_t i;
    json_t *input;
    json_array_foreach(json_object_get(record, "inputs"), i, input) {
        if (strcmp(json_string_at(input, "role"), "truth") == 0)
            page_fact(p, "given", "the truth is from %s, and was checked in part",
                      json_string_at(input, "path"));
    }
    write_filter_fact(p, data);
    if (json_object_get(index, "server"))
        write_server_fact(p, json_object_get(index, "server"));
    write_searcher_fact(p, record, threads);
    write_agreement_fact(p, json_object_get(record, "points"));
    const json_t *incomplete = json_object_get(record, "incomplete");
    if (incomplete)
        page_fact(p, "INCOMPLETE", "%zu of %.0f points were measured: %s",
                  json_array_size(json_object_get(record, "points")),
                  json_number_at(incomplete, "planned_points"), text_at(incomplete, "reason", "?"));
}

static void setting_cell(page *p, const json_t *point) {
    const json_t *asked = json_object_get(point, "search");
    json_t *raised = json_copy(json_object_get(point, "effective")), *value;
    const char *name;
    json_object_foreach((json_t *)asked, name, value) {
        if (json_equal(value, json_object_get(raised, name)))
            json_object_del(raised, name);
    }
    if (json_object_size(raised))
        page_cell(p, "%s (runs as %s)", setting_label(asked).text, setting_label(raised).text);
    else
        page_cell(p, "%s", setting_label(asked).text);
    json_decref(raised);
}

static void bar_cell(page *p, double recall) {
    static const char block[] = "\xe2\x96\x88";
    char bar[BAR_CELLS * sizeof block] = "", *end = bar;
    for (long i = 0; i < lround(recall * BAR_CELLS); i++)
        end = stpcpy(end, block);
    page_cell(p, "%s", bar);
}

/* Rounded outwards, so that the printed interval still covers. */
label interval_label(const json_t *point) {
    return label_of("%.4f-%.4f",
                    floor(pair_item(point, "recall_interval", 0) * 1e4 + SAVING_ERROR) / 1e4,
                    fabs(ceil(pair_item(point, "recall_interval", 1) * 1e4 - SAVING_ERROR)) / 1e4);
}

void recall_cells(page *p, const json_t *point) {
    page_cell(p, "%.0f", json_number_at(point, "k"));
    page_cell(p, "%.4f", json_number_at(point, "recall"));
    page_cell(p, "%s", interval_label(point).text);
}

static void write_point(page *p, const json_t *point, bool with_ties, bool with_short,
                        bool with_agreement) {
    const double qps = json_number_at(point, "qps");
    setting_cell(p, point);
    recall_cells(p, point);
    if (with_ties)
        page_cell(p, "%.4f", json_number_at(point, "recall_with_ties"));
    page_cell(p, "%.1f%%", 100 * json_number_at(point, "share_below_half"));
    if (with_short)
        page_cell(p, "%.1f%%", 100 * json_number_at(point, "short_lists"));
    page_cell(p, "%s", count_label(qps).text);
    page_cell(p, "%.0f%%",
              100 * (pair_item(point, "qps_range", 1) - pair_item(point, "qps_range", 0)) / qps);
    page_cell(p, "%.3f", json_number_at(json_object_get(point, "latency_ms"), "p99"));
    if (with_agreement)
        figure_cell(p, point, "reader_agreement", 1, 4);
    if (p->format == ANNVIL_REPORT_TERMINAL)
        bar_cell(p, json_number_at(point, "recall"));
}

static int by_k_then_setting(const void *left, const void *right) {
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    double difference = json_number_at(a, "k") - json_number_at(b, "k");
    static const char *const factors[] = {"postfilter", "rerank"};
    for (size_t i = 0; i < 2 && difference == 0; i++)
        difference = json_number_at(json_object_get(a, "search"), factors[i]) -
                     json_number_at(json_object_get(b, "search"), factors[i]);
    const char *name;
    json_t *value;
    /* Each mode, such as an iterative scan, has a curve of its own. */
    if (difference == 0)
        difference = (double)json_object_size(json_object_get(a, "search")) -
                     (double)json_object_size(json_object_get(b, "search"));
    json_object_foreach(json_object_get(a, "search"), name, value) {
        const char *other = text_at(json_object_get(b, "search"), name, "");
        const int order = json_is_string(value) ? strcmp(json_string_value(value), other) : 0;
        difference = difference == 0 ? order : difference;
    }
    json_object_foreach(json_object_get(a, "search"), name, value) {
        if (difference == 0)
            difference =
                json_number_value(value) - json_number_at(json_object_get(b, "search"), name);
    }
    return (difference > 0) - (difference < 0);
}

void write_worst_queries(page *p, const json_t *point) {
    char list[400] = "", item[80];
    size_t i;
    json_t *query;
    json_array_foreach(json_object_get(point, "worst_queries"), i, query) {
        const char *id = json_string_at(query, "id");
        if (id && strlen(id) <= 64)
            snprintf(item, sizeof item, "%s (%.2f)", id, json_number_at(query, "recall"));
        else
            snprintf(item, sizeof item, "row %.0f (%.2f)", json_number_at(query, "row"),
                     json_number_at(query, "recall"));
        text_list_add(list, sizeof list, item);
    }
    const json_t *search = json_object_get(point, "search");
    const label setting = json_object_size(search) ? setting_label(search) : (label){""};
    if (*list)
        page_line(p, TONE_PLAIN, "Worst queries at k=%.0f%s%s: %s", json_number_at(point, "k"),
                  *setting.text ? ", " : "", setting.text, list);
}

/* Returns the point to name the worst queries of: the last with k = 10, or else the last. */
static const json_t *write_points(page *p, const json_t *points, const char *flag,
                                  const char *title) {
    const json_t **chosen = (const json_t **)calloc(json_array_size(points) + 1, sizeof(json_t *));
    p->failed |= !chosen;
    size_t count = 0;
    bool with_ties = false, with_short = false, with_agreement = false;
    for (size_t i = 0; chosen && i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        if (is_set(point, flag)) {
            chosen[count++] = point;
            with_short |= json_number_at(point, "short_lists") > 0;
            with_agreement |= json_is_number(json_object_get(point, "reader_agreement"));
            with_ties |=
                json_number_at(point, "recall_with_ties") != json_number_at(point, "recall");
        }
    }
    const json_t *typical = NULL;
    if (count > 0) {
        qsort((void *)chosen, count, sizeof(json_t *), by_k_then_setting);
        page_line(p, TONE_HEADING, "%s", title);
        static const char *const columns[] = {
            "setting",    "k",           "recall", "95% interval", "with ties",
            "below half", "short lists", "QPS",    "spread",       "p99 ms"};
        for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
            if ((with_ties || strcmp(columns[i], "with ties") != 0) &&
                (with_short || strcmp(columns[i], "short lists") != 0))
                page_column(p, i == 0, "%s", columns[i]);
        if (with_agreement)
            page_column(p, false, "reader agrees");
        if (p->format == ANNVIL_REPORT_TERMINAL)
            page_column(p, true, "%s", "");
        for (size_t i = 0; i < count; i++) {
            write_point(p, chosen[i], with_ties, with_short, with_agreement);
            if (json_number_at(typical, "k") != 10 || json_number_at(chosen[i], "k") == 10)
                typical = chosen[i];
        }
        page_end_table(p);
    }
    free((void *)chosen);
    return typical;
}

static void write_audit(page *p, const json_t *points) {
    const json_t *typical = write_points(p, points, "at_default", "Recall at the default setting");
    if (typical)
        write_worst_queries(p, typical);
    const json_t *last = write_points(p, points, "on_curve", "Recall against speed");
    if (last && !typical)
        write_worst_queries(p, last);
}

static void write_freeze(page *p, const json_t *gate) {
    const json_t *lowered = json_object_get(gate, "lowered");
    const size_t count = json_array_size(json_object_get(gate, "floors"));
    size_t i;
    json_t *item;
    if (json_array_size(lowered)) {
        page_line(p, TONE_HEADING, "Floors that go down");
        page_column(p, true, "setting");
        page_column(p, false, "k");
        page_column(p, false, "old floor");
        page_column(p, false, "new floor");
        json_array_foreach(lowered, i, item) {
            page_cell(p, "%s", setting_label(json_object_get(item, "search")).text);
            page_cell(p, "%.0f", json_number_at(item, "k"));
            page_cell(p, "%.5f", json_number_at(item, "old_floor"));
            if (json_is_null(json_object_get(item, "floor")))
                page_cell(p, "dropped");
            else
                page_cell(p, "%.5f", json_number_at(item, "floor"));
        }
        page_end_table(p);
    }
    json_array_foreach(json_object_get(gate, "objections"), i, item) {
        page_line(p, TONE_HEADING, "%s", json_string_value(item));
    }
    if (is_set(gate, "passed"))
        page_line(p, TONE_GOOD, "Froze %zu floor%s in %s", count, plural((double)count),
                  json_string_at(gate, "lock"));
    else
        page_line(p, TONE_BAD, "Did not write %s; pass --accept if this weaker gate is meant",
                  json_string_at(gate, "lock"));
}

void figure_cell(page *p, const json_t *object, const char *key, double scale, int decimals) {
    if (json_is_number(json_object_get(object, key)))
        page_cell(p, "%.*f", decimals, json_number_at(object, key) * scale);
    else
        page_cell(p, "-");
}

void amount_cell(page *p, const json_t *object, const char *key, double scale) {
    if (json_is_number(json_object_get(object, key)))
        page_cell(p, "%s", amount_label(json_number_at(object, key) * scale).text);
    else
        page_cell(p, "-");
}

static void write_reference(page *p, const json_t *reference) {
    static const char *const ks[] = {"1", "10", "100"};
    const json_t *builds = json_object_get(reference, "builds");
    if (json_is_number(json_object_get(reference, "qps")))
        page_line(p, TONE_PLAIN, "Recorded with the cache, on another machine: %s QPS (not gated)",
                  count_label(json_number_at(reference, "qps")).text);
    if (json_array_size(builds) == 0)
        return;
    page_line(p, TONE_HEADING, "Recorded build sweep (a reference: not measured here, not gated)");
    page_column(p, true, "build");
    page_column(p, false, "seconds");
    page_column(p, false, "MB");
    for (size_t k = 0; k < 3; k++)
        page_column(p, false, "recall@%s", ks[k]);
    page_column(p, false, "QPS");
    size_t i;
    json_t *build;
    json_array_foreach(builds, i, build) {
        page_cell(p, "%s", setting_label(json_object_get(build, "build")).text);
        figure_cell(p, build, "build_seconds", 1, 1);
        figure_cell(p, build, "index_bytes", 1e-6, 1);
        for (size_t k = 0; k < 3; k++)
            figure_cell(p, json_object_get(build, "recall"), ks[k], 1, 4);
        figure_cell(p, build, "qps", 1, 0);
    }
    page_end_table(p);
}

static void write_check(page *p, const json_t *record, const json_t *gate) {
    static const char *const columns[] = {"setting", "k",      "observed",
                                          "floor",   "frozen", "QPS (not gated)"};
    const json_t *floors = json_object_get(gate, "floors");
    const bool named = json_string_at(json_array_get(floors, 0), "name") != NULL;
    page_fact(p, "lock", "%s: %.0f hashes verified%s", json_string_at(gate, "lock"),
              json_number_at(gate, "hashes_verified"),
              is_set(gate, "rebuilt_index") ? "; the index is a rebuilt one" : "");
    page_line(p, TONE_HEADING, "Recall against its floors");
    if (named)
        page_column(p, true, "name");
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        page_column(p, i == 0, "%s", columns[i]);
    page_column(p, true, "result");
    size_t i, missed = 0;
    json_t *item;
    json_array_foreach(floors, i, item) {
        const json_t *point = json_array_get(json_object_get(record, "points"),
                                             (size_t)json_number_at(item, "point"));
        if (named)
            page_cell(p, "%s", json_string_at(item, "name") ? json_string_at(item, "name") : "");
        setting_cell(p, point);
        page_cell(p, "%.0f", json_number_at(item, "k"));
        page_cell(p, "%.5f", json_number_at(item, "observed"));
        page_cell(p, "%.5f", json_number_at(item, "floor"));
        page_cell(p, "%.5f", json_number_at(item, "measured"));
        page_cell(p, "%s", count_label(json_number_at(point, "qps")).text);
        page_cell(p, "%s", is_set(item, "passed") ? "ok" : "BELOW FLOOR");
        missed += !is_set(item, "passed");
    }
    page_end_table(p);
    write_reference(p, json_object_get(record, "reference"));
    if (json_string_at(gate, "explain_command")) {
        page_line(p, TONE_HEADING, "To see why, run");
        page_code(p, json_string_at(gate, "explain_command"));
    }
    if (missed)
        page_line(p, TONE_BAD, "FAIL: %zu of %zu floors missed", missed, json_array_size(floors));
    else
        page_line(p, TONE_GOOD, "PASS: %zu of %zu floors held", i, i);
}

/* Only where there is a choice of settings. A page of HTML has its own plots. */
static void write_curves(page *p, const view *v) {
    const standings *s = &v->standings;
    for (const contest *c = s->contests; c < s->contests + s->contest_count; c++)
        if (c->count > 2 && p->format != ANNVIL_REPORT_HTML) {
            write_best(p, v, c);
            write_text_plot(p, v, c);
        }
}

void write_index_details(page *p, const view *v) {
    const json_t *gate = json_object_get(v->record, "gate");
    if (is_command(v->record, "check")) {
        write_check(p, v->record, gate);
        return;
    }
    const json_t *points = json_object_get(v->record, "points");
    if (is_command(v->record, "explain")) {
        write_explanation(p, v->record);
    } else if (is_command(v->record, "tune")) {
        write_points(p, points, "on_curve", "Settings that were timed");
        write_tuning(p, v->record);
    } else {
        write_audit(p, points);
        write_curves(p, v);
        write_selectivities(p, v->record);
    }
    if (is_command(v->record, "freeze"))
        write_freeze(p, gate);
    else if (p->format != ANNVIL_REPORT_HTML)
        write_answer(p, v);
}

void write_document(page *p, const view *v) {
    const json_t *record = v->record;
    if (p->format == ANNVIL_REPORT_MARKDOWN)
        fprintf(p->out, "## annvil %s\n%s", json_string_at(record, "command"),
                is_command(record, "bench") ? "" : "\n");
    if (is_command(record, "score")) {
        write_score(p, record);
    } else if (is_command(record, "verify")) {
        write_verify(p, record);
    } else if (is_command(record, "bench")) {
        write_bench(p, v);
    } else {
        write_index_facts(p, record);
        write_index_details(p, v);
    }
    /* In a terminal they have been on standard error already. */
    size_t i;
    json_t *warning;
    json_array_foreach(json_object_get(record, "warnings"), i, warning) {
        if (p->format == ANNVIL_REPORT_MARKDOWN)
            page_line(p, TONE_PLAIN, "Warning: %s", json_string_value(warning));
    }
}
