/* The reports of `freeze` and `check`. */
#include "record/lock.h"
#include "report/plots/bars.h"

#define ACCEPT_HINT "pass --accept if you want this gate all the same"

size_t count_missed_floors(const gate_info *gate) {
    size_t missed = 0;
    FOR_EACH (f, gate->floors)
        missed += !f->passed;
    return missed;
}

size_t count_missed_limits(const gate_info *gate) {
    size_t missed = 0;
    FOR_EACH (limit, gate->limits)
        missed += !limit->passed;
    return missed;
}

const row_limit *limit_named(limit_list limits, const char *name) {
    FOR_EACH (limit, limits)
        if (text_equal(limit->name, name))
            return limit;
    return NULL;
}

label limit_sentence(const row_limit *limit) {
    const label observed = count_label(limit->observed), allowed = count_label(limit->limit);
    if (text_equal(limit->name, LIMIT_ROWS))
        return label_of("%s rows are live, and there must be %s or more", observed.text,
                        allowed.text);
    return label_of("%s of %s %s, and the limit is %s", observed.text,
                    count_label(limit->among).text,
                    text_equal(limit->name, LIMIT_MISSING)  ? "live rows are missing from the index"
                    : text_equal(limit->name, LIMIT_COPIES) ? "sampled rows repeat another's vector"
                    : text_equal(limit->name, LIMIT_LEAKED)
                        ? "queries are corpus rows"
                        : "checked rows cannot be found by their own vector",
                    allowed.text);
}

label ndcg_limit_label(const recall_floor *f) {
    return f->ndcg_loss.known ? label_of("it loses %.4f of nDCG@%u, and may lose %g",
                                         f->ndcg_loss.value, f->k, f->max_ndcg_loss.value)
                              : (label){""};
}

static void write_limits(page *p, limit_list limits) {
    if (limits.count && !p->is_brief)
        page_line(p, TONE_HEADING, "Rows, which may change under this lock");
    FOR_EACH (limit, limits)
        if (!p->is_brief || !limit->passed || text_equal(limit->name, LIMIT_ROWS))
            page_item(
                p, label_of("%s: %s.", limit->passed ? "OK" : "FAILED", limit_sentence(limit).text)
                       .text);
}

static void write_freeze_verdict(page *p, const gate_info *gate) {
    if (gate->passed)
        page_line(p, TONE_GOOD, "Froze %zu floor%s%s in %s", gate->floors.count,
                  plural(gate->floors.count), p->recall_remark, gate->lock);
    else
        page_line(p, TONE_BAD, "Did not write %s%s", gate->lock,
                  p->is_brief ? "" : "; " ACCEPT_HINT);
}

static void write_objections(page *p, const gate_info *gate) {
    if (gate->lowered.count) {
        page_line(p, TONE_HEADING, "Floors that go down");
        page_columns(p, "<setting|k|old floor|new floor");
        FOR_EACH (f, gate->lowered) {
            page_cells(p, "%s|%u|%.5f|%s", setting_label(&f->search).text, f->k, f->old_floor,
                       f->floor.known ? label_of("%.5f", f->floor.value).text : "dropped");
        }
        page_end_table(p);
    }
    FOR_EACH (objection, gate->objections)
        page_line(p, TONE_HEADING, "%s", *objection);
}

void write_freeze(page *p, const gate_info *gate) {
    write_limits(p, gate->limits);
    write_objections(p, gate);
    if (p->format != ANNVIL_REPORT_HTML)
        write_sample_caveat(p);
    write_freeze_verdict(p, gate);
}

static void write_frozen_floors(page *p, const annvil_record *r) {
    fputc('\n', p->out);
    page_columns(p, "<setting|k|recall|floor");
    FOR_EACH (f, r->gate->floors)
        page_cells(p, "%s%s|%u|%s%.4f|%.4f", setting_label(&f->search).text,
                   f->at_default ? ", its own" : "", f->k, p->recall_bound, f->measured.value,
                   f->floor);
    page_end_table(p);
}

void write_brief_freeze(page *p, const annvil_record *r) {
    write_freeze_verdict(p, r->gate);
    if (p->sample_caveat)
        page_line(p, TONE_PLAIN, "%s", p->sample_caveat);
    write_brief_index_facts(p, r);
    write_objections(p, r->gate);
    if (!r->gate->lowered.count)
        write_frozen_floors(p, r);
    write_limits(p, r->gate->limits);
    if (!r->gate->passed)
        page_line(p, TONE_HEADING, "Mend the cause and freeze again, or " ACCEPT_HINT ".");
}

static void write_reference(page *p, const reference_info *reference) {
    static const char *const ks[] = {"1", "10", "100", NULL};
    if (reference->qps.known)
        page_line(p, TONE_PLAIN, "Recorded with the cache, on another machine: %s QPS (not gated)",
                  rounded_label(reference->qps.value).text);
    if (!reference->builds.count)
        return;
    page_line(p, TONE_HEADING, "Recorded build sweep (a reference: not measured here, not gated)");
    page_columns(p, "<build|seconds|MB|recall@1|recall@10|recall@100|QPS");
    FOR_EACH (b, reference->builds) {
        page_cells(p, "%s", setting_label(&b->build).text);
        figure_cell(p, b->build_seconds, 1, 1);
        figure_cell(p, b->index_bytes, 1e-6, 1);
        for (const char *const *k = ks; *k; k++) {
            const param_value *recall = params_find(&b->recall, *k);
            figure_cell(
                p, figure_if(recall && recall->type != PARAM_OTHER, params_number(&b->recall, *k)),
                1, 4);
        }
        figure_cell(p, b->qps, 1, 0);
    }
    page_end_table(p);
}

/* Only a check's floors name their points. */
static label floor_setting_label(const annvil_record *r, const recall_floor *f) {
    const measurement *m = point_at(r, f->point);
    return label_of("%s%s%s", setting_label(&m->search).text, runs_as_label(m).text,
                    f->at_default ? ", its own" : "");
}

static void write_floors(page *p, const annvil_record *r) {
    const gate_info *gate = r->gate;
    const bool named = gate->floors.count && gate->floors.items->name;
    page_line(p, TONE_HEADING, "Recall against its floors%s", p->recall_remark);
    page_columns(p, named ? "<name" : "");
    /* This QPS is batched, unlike audit's, and only the full report has the room to say so. */
    page_columns(p, p->is_brief ? "<setting|k|observed|floor|frozen|<result"
                                : "<setting|k|observed|floor|frozen|QPS (not gated)|<result");
    FOR_EACH (f, gate->floors) {
        const measurement *m = point_at(r, f->point);
        if (named)
            page_cells(p, "%s", text_or(f->name, ""));
        page_cells(p, "%s|%u|%s%.5f|%.5f", floor_setting_label(r, f).text, f->k, p->recall_bound,
                   f->observed, f->floor);
        page_cells(p, "%s%.5f", p->recall_bound, f->measured.value);
        if (!p->is_brief)
            page_cells(p, "%s", rounded_label(m->qps.value).text);
        page_cells(p, "%s", f->passed ? "ok" : floor_holds_ndcg(f) ? "BELOW FLOOR" : "LOSES nDCG");
    }
    page_end_table(p);
}

/* Missed floors come first, so that none of them is left out for one that held. */
void write_floor_bars(page *p, const annvil_record *r) {
    bar_list bars = {0};
    for (int held = 0; held <= 1; held++)
        FOR_EACH (f, r->gate->floors)
            if (f->passed == held && bars.count < MAX_BARS)
                add_bar(p, &bars,
                        (bar){label_of("k=%u, %s: floor %.4f%s", f->k,
                                       floor_setting_label(r, f).text, f->floor,
                                       held                  ? ""
                                       : floor_holds_ndcg(f) ? ", missed"
                                                             : ", loses nDCG"),
                              recall_label(p->recall_bound, f->observed),
                              held ? BAR_PLAIN : BAR_BAD, .to = f->observed,
                              .limit = figure_of(f->floor)});
    page_line(p, TONE_HEADING, "Measured recall%s; the line is its floor", p->recall_remark);
    write_recall_bars(p, bars);
    if (bars.count < r->gate->floors.count)
        page_line(p, TONE_PLAIN, "The table has all %zu floors.", r->gate->floors.count);
}

static void write_other_limits(page *p, const gate_info *gate) {
    FOR_EACH (f, gate->floors)
        if (f->ndcg_loss.known)
            page_item(p, label_of("%sAt %s %s.", floor_holds_ndcg(f) ? "" : "FAILED: ",
                                  setting_label(&f->search).text, ndcg_limit_label(f).text)
                             .text);
    write_limits(p, gate->limits);
}

void write_brief_check(page *p, const annvil_record *r) {
    write_floors(p, r);
    write_other_limits(p, r->gate);
    const row_limit *rows = limit_named(r->gate->limits, LIMIT_ROWS);
    if (rows && !rows->passed)
        page_line(p, TONE_HEADING,
                  "If the rows were removed on purpose, freeze again with --accept.");
}

void write_check_verdict(page *p, const gate_info *gate) {
    const size_t count = gate->floors.count, missed = count_missed_floors(gate);
    if (count_missed_limits(gate))
        page_line(p, TONE_BAD, "FAIL: %zu of %zu limits on rows missed, and %zu of %zu floors%s",
                  count_missed_limits(gate), gate->limits.count, missed, count, p->recall_remark);
    else if (missed)
        page_line(p, TONE_BAD, "FAIL: %zu of %zu floors missed%s", missed, count, p->recall_remark);
    else
        page_line(p, TONE_GOOD, "PASS: %zu of %zu floors held%s", count, count, p->recall_remark);
}

void write_check(page *p, const annvil_record *r) {
    const gate_info *gate = r->gate;
    page_fact(p, "lock", "%s: %" PRIu64 " hash%s verified%s", gate->lock, gate->hashes_verified,
              gate->hashes_verified == 1 ? "" : "es",
              gate->rebuilt_index ? "; the index is a rebuilt one" : "");
    write_floors(p, r);
    const uint32_t threads = point_at(r, 0)->threads;
    page_line(
        p, TONE_PLAIN,
        "QPS is rough: one run on %u thread%s, batched where the index allows. 'annvil audit' "
        "times single calls with care.",
        threads, plural(threads));
    write_relevance(p, r);
    write_other_limits(p, gate);
    if (r->reference)
        write_reference(p, r->reference);
    if (gate->explain_command && p->format != ANNVIL_REPORT_HTML) {
        page_line(p, TONE_HEADING, "To see why, run");
        page_code(p, gate->explain_command);
    }
    if (p->format != ANNVIL_REPORT_HTML)
        write_sample_caveat(p);
    if (p->format != ANNVIL_REPORT_MARKDOWN) /* a comment on a pull request leads with it */
        write_check_verdict(p, gate);
}
