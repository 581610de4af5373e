/* The sentence that a report opens with. */
#include "report/page.h"

#define MIN_GAIN_TO_MENTION 0.002
#define MIN_SPEEDUP_TO_MENTION 1.2

static label name_of(const view *v, const timed_point *e) {
    return label_of("%s%s", engine_label(v->record, e->measured->engine).text,
                    codes_label(e->measured).text);
}

static double empty_call_of(const view *v, const timed_point *e) {
    return e && e->under.calls == CALLS_SINGLE
               ? record_engine(v->record, e->measured->engine).empty_call_us.value
               : 0;
}

/* `runner_up` may be NULL. */
static label empty_call_sentence(const view *v, const timed_point *best,
                                 const timed_point *runner_up) {
    const double own = empty_call_of(v, best), other = empty_call_of(v, runner_up);
    const char *const *names = v->ranked.engines;
    if (own > 0 && (own == other || !runner_up))
        return label_of(" An empty call costs %s µs.", amount_label(own).text);
    label l = {""};
    if (own > 0)
        l = label_of("%s µs for %s", amount_label(own).text,
                     label_cut(names[best->engine], 64).text);
    if (runner_up && other > 0)
        l = label_of("%s%s%s µs for %s", l.text, *l.text ? " and " : "", amount_label(other).text,
                     label_cut(names[runner_up->engine], 64).text);
    return *l.text ? label_of(" An empty call costs %s.", l.text) : l;
}

static label runner_up_clause(const view *v, const point_group *g, const timed_point *best,
                              double target) {
    const timed_point *runner_up = runner_up_at(g, best->engine, target);
    if (!runner_up || g->under.load == LOAD_RATE)
        return (label){""};
    const double ratio = best->qps / runner_up->qps;
    return label_of(", %.*f times as fast as %s", ratio < 1.1 ? 2 : 1, ratio,
                    name_of(v, runner_up).text);
}

static const char *bench_answer(const view *v, const point_group *g, arena *a) {
    const timed_point *top = most_accurate(g, ANY_ENGINE);
    if (v->record->protocol->several_machines)
        return arena_format(a,
                            "These runs come from different machines, so no engine is called the "
                            "fastest. %s has the highest recall@%u, %s%.4f.",
                            name_of(v, top).text, g->under.k, recall_bound(v->record), top->recall);
    const double target = leading_target(g);
    const timed_point *best = fastest_at(g, ANY_ENGINE, target);
    const label load = timing_label(g->under);
    const char *scope = g->under.calls == CALLS_SINGLE && has_batch_only_engine(&v->ranked, g)
                            ? " Engines that were timed only in batches are ranked apart."
                            : "";
    if (!best)
        return arena_format(
            a,
            "No engine%s reaches a recall@%u of %g; %s comes closest, with %s%.4f at "
            "%s QPS on %s.%s%s",
            *scope ? " in this ranking" : "", g->under.k, target, name_of(v, top).text,
            recall_bound(v->record), top->recall, amount_label(top->qps).text, load.text,
            empty_call_sentence(v, top, NULL).text, scope);
    const timed_point *runner_up = runner_up_at(g, best->engine, target);
    const timed_point *rival = level_rival(&v->ranked, g, best, target);
    if (rival && g->under.load != LOAD_RATE)
        return arena_format(a,
                            "%s and %s are level at a recall@%u of %g or more%s: the intervals of "
                            "their %s and %s QPS on %s overlap.%s%s%s",
                            name_of(v, best).text, name_of(v, rival).text, g->under.k, target,
                            *recall_bound(v->record) ? ", by their upper bounds" : "",
                            amount_label(best->qps).text, amount_label(rival->qps).text, load.text,
                            empty_call_sentence(v, best, rival).text, scope,
                            relevance_sentence(best->measured).text);
    const char *claim = runner_up                               ? "is fastest at"
                        : v->ranked.engine_count > 1 && !*scope ? "alone reaches"
                                                                : "reaches";
    return arena_format(
        a, "%s %s a recall@%u of %g or more%s: %s QPS on %s%s.%s%s%s", name_of(v, best).text, claim,
        g->under.k, target, *recall_bound(v->record) ? ", by its upper bound" : "",
        amount_label(best->qps).text, load.text, runner_up_clause(v, g, best, target).text,
        empty_call_sentence(v, best, runner_up).text, scope,
        relevance_sentence(best->measured).text);
}

static const char *index_name(const index_info *index) {
    const char *file = path_name(index->path);
    if (index->store)
        return text_or(index->store->table, file);
    const params *facts = index->server ? &index->server->values : NULL;
    return facts
               ? text_or(params_string(facts, "table"), text_or(params_string(facts, "key"), file))
               : file;
}

const timed_point *audited_point(const point_group *g) {
    const timed_point *shown = most_accurate(g, ANY_ENGINE);
    for (size_t i = 0; i < g->count; i++)
        shown = g->points[i].measured->at_default ? &g->points[i] : shown;
    return shown;
}

double next_target(const timed_point *e) {
    return !reaches(e, 0.95) ? 0.95 : !reaches(e, 0.99) ? 0.99 : 0;
}

/* Rounded down, so that it claims no target that was missed; a bound is rounded up. */
static label percent_label(const annvil_record *r, double recall) {
    const double tenths =
        *recall_bound(r) ? ceil(1000 * recall - 1e-6) : floor(1000 * recall + 1e-6);
    return label_of("%s%g%%", recall_bound(r), tenths / 10);
}

/* The setting to weigh against that one: the fastest that reaches the next target, or else the most
 * accurate; or, where little is left to gain, the fastest that still reaches 0.95. */
static label alternative_clause(const annvil_record *r, const point_group *g,
                                const timed_point *own) {
    const double target = next_target(own);
    const timed_point *other = fastest_at(g, ANY_ENGINE, target > 0 ? target : 0.95);
    other = other ? other : most_accurate(g, ANY_ENGINE);
    const bool is_better = target > 0 && other->recall >= own->recall + MIN_GAIN_TO_MENTION;
    if (!is_better && (target > 0 || other->recall >= own->recall ||
                       other->qps < MIN_SPEEDUP_TO_MENTION * own->qps))
        return (label){""};
    const double ratio = own->qps / other->qps;
    const bool is_noisy = own->measured->noisy || other->measured->noisy;
    if (is_noisy && !is_better)
        return (label){""};
    const label cost = is_noisy ? (label){", though " TOO_BUSY}
                                : label_of(" at %.*f times the latency", ratio < 1 ? 2 : 1, ratio);
    return label_of("; %s %sgives %s%s",
                    label_cut(setting_label(&other->measured->search).text, 128).text,
                    is_better ? "" : "still ", percent_label(r, other->recall).text, cost.text);
}

static const char *audit_answer(const annvil_record *r, const point_group *g, arena *a) {
    const timed_point *own = audited_point(g);
    const params *search = &own->measured->search;
    const label opening =
        !search->count ? (label){""}
        : own->measured->at_default
            ? label_of("At its own setting (%s), ", setting_label(search).text)
        : g->count > 1 ? label_of("At the best setting measured (%s), ", setting_label(search).text)
                       : label_of("At %s, ", setting_label(search).text);
    return arena_format(a, "%s%s finds %s of the true %s%s.%s", opening.text, index_name(r->index),
                        percent_label(r, own->recall).text,
                        g->under.k == 1 ? "nearest neighbours"
                                        : label_of("%u nearest", g->under.k).text,
                        alternative_clause(r, g, own).text, relevance_sentence(own->measured).text);
}

static const char *check_answer(const annvil_record *r, arena *a) {
    const size_t count = r->gate->floors.count, missed = count_missed_floors(r->gate);
    FOR_EACH (limit, r->gate->limits)
        if (!limit->passed)
            return arena_format(a, "%s fails: %s.", index_name(r->index),
                                limit_sentence(limit).text);
    label change = {""};
    FOR_EACH (f, r->gate->floors)
        if (!f->passed && f->at_default && r->gate->former_default)
            change = label_of(" Its own setting was %s when it was frozen, and is now %s.",
                              r->gate->former_default,
                              setting_label(&point_at(r, f->point)->search).text);
    if (count == 1)
        return arena_format(a, "%s %s its recall floor%s.%s", index_name(r->index),
                            missed ? "misses" : "holds",
                            *recall_bound(r) ? ", by an upper bound" : "", change.text);
    return arena_format(a, "%s %s %zu of its %zu recall floors%s.%s", index_name(r->index),
                        missed ? "misses" : "holds", missed ? missed : count, count,
                        *recall_bound(r) ? ", by upper bounds" : "", change.text);
}

static const char *score_answer(const annvil_record *r, arena *a) {
    const char *name = path_name(r->results->path);
    const floor_list floors = r->gate ? r->gate->floors : (floor_list){0};
    FOR_EACH (f, floors)
        if (!f->passed)
            return arena_format(a, "%s has a recall@%u of %.6g, below the floor of %.6g.", name,
                                f->k, f->observed, f->floor);
    const measurement *m = r->points.items;
    return arena_format(a, "%s has a recall@%u of %.4f.%s", name, m->k, m->recall,
                        relevance_sentence(m).text);
}

static const char *plain_answer(const view *v, arena *a) {
    const annvil_record *r = v->record;
    const point_group *g = main_group(&v->ranked);
    if (r->kind == OF_CHECK && r->gate)
        return check_answer(r, a);
    if (r->kind == OF_EXPLAIN)
        return explain_answer(r, a);
    if (r->kind == OF_COMPRESS)
        return compress_answer(r, a);
    if (r->kind == OF_TUNE)
        return tune_answer(r, a);
    if (r->kind & (OF_CHURN | OF_HISTORY))
        return r->kind == OF_CHURN ? churn_answer(r, a) : history_answer(r, a);
    if (r->kind == OF_SCORE && r->points.count)
        return score_answer(r, a);
    if (r->dry_run)
        return "This was a dry run: nothing was measured.";
    if (!g)
        return "No configuration could be measured.";
    return r->kind == OF_BENCH ? bench_answer(v, g, a) : audit_answer(r, g, a);
}

void write_sample_caveat(page *p) {
    if (!p->sample_caveat)
        return;
    if (p->format == ANNVIL_REPORT_TEXT || p->format == ANNVIL_REPORT_TERMINAL)
        fputc('\n', p->out);
    page_line(p, TONE_PLAIN, "%s", p->sample_caveat);
}

void write_answer(page *p, const view *v) {
    const char *remark = " Recall is against stored codes, and leaves out what quantising lost.";
    if (p->format != ANNVIL_REPORT_HTML && !p->is_brief)
        write_sample_caveat(p);
    const bool is_html = p->format == ANNVIL_REPORT_HTML;
    const gate_info *gate = (p->is_brief || is_html) && v->record->kind & (OF_CHECK | OF_SCORE)
                                ? v->record->gate
                                : NULL;
    page_line(p,
              !gate || is_html ? TONE_ANSWER
              : gate->passed   ? TONE_GOOD
                               : TONE_BAD,
              "%s%s%s",
              !gate          ? ""
              : gate->passed ? "PASS: "
                             : "FAIL: ",
              text_or(plain_answer(v, &p->arena), ""),
              v->record->data.against_stored ? remark : "");
    const label warning = caveats_label(v);
    if (*warning.text && p->format != ANNVIL_REPORT_HTML)
        page_line(p, TONE_PLAIN, "Read with care: %s.", warning.text);
    if (p->is_brief && p->sample_caveat)
        page_line(p, TONE_PLAIN, "%s", p->sample_caveat);
}
