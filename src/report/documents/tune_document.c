/* The report of `tune`: the verdict, and how to act on it. */
#include "report/plots/bars.h"

label goal_label(const tune_info *tune) {
    return tune->target.known
               ? label_of("a recall@%u of %g", tune->k, tune->target.value)
               : label_of("a loss of nDCG@%u within %g", tune->k, tune->max_ndcg_loss.value);
}

static const char *met_answer(const measurement *choice, const label *goal, arena *a) {
    return arena_format(
        a, "Met: the cheapest setting for %s is %s, with %s%.4f (95%% interval %s) at %s QPS%s.%s",
        goal->text, setting_label(&choice->search).text, choice->relevance ? "a recall of " : "",
        choice->recall, interval_label(choice->recall_interval).text,
        amount_label(choice->qps.value).text, choice->noisy ? ", though " TOO_BUSY : "",
        relevance_sentence(choice).text);
}

bool is_applied_already(const annvil_record *r) {
    return r->choice && r->choice->at_default && keeps_its_setting(r->index) &&
           r->tune->trials.count &&
           params_equal(&r->choice->search, &r->tune->trials.items->search) &&
           params_number(&r->choice->search, "ef") > r->tune->k;
}

static const char *met_already_answer(const annvil_record *r, const label *goal, arena *a) {
    return arena_format(a,
                        "%s: the collection's own setting, %s, gives %s%.4f (95%% interval %s) "
                        "against %s. A cheaper one may do, but this collection cannot be searched "
                        "below its ef_search; lower that, and tune again.%s",
                        *recall_bound(r) ? "Not ruled out" : "Met",
                        setting_label(&r->choice->search).text, recall_bound(r), r->choice->recall,
                        interval_label(r->choice->recall_interval).text, goal->text,
                        relevance_sentence(r->choice).text);
}

static const char *not_ruled_out_answer(const measurement *choice, const label *goal, arena *a) {
    return arena_format(a,
                        "Not ruled out: the cheapest setting that could give %s is %s, with at "
                        "most %.4f at %s QPS. Only held-out queries can show that it does.",
                        goal->text, setting_label(&choice->search).text, choice->recall,
                        amount_label(choice->qps.value).text);
}

static const char *too_slow_answer(const annvil_record *r, const label *goal, arena *a) {
    double min = INFINITY;
    FOR_EACH (m, r->points)
        min = fmin(min, m->latency_ms.p99.value);
    return arena_format(a,
                        "Not reachable: %s takes a p99 latency of %s ms, and the limit is %g ms.",
                        goal->text, amount_label(min).text, r->tune->max_p99_ms.value);
}

/* To two digits, since it is an estimate. */
static label rough_count(double count) {
    const double unit = pow(10, fmax(floor(log10(count)) - 1, 0));
    return rounded_label(ceil(count / unit) * unit);
}

const char *tune_answer(const annvil_record *r, arena *a) {
    const tune_ceiling top = r->tune->ceiling ? *r->tune->ceiling : (tune_ceiling){0};
    const label goal = goal_label(r->tune);
    const char *cause = r->tune->cause;
    const double more = r->tune->more_queries.value;
    if (r->tune->minimize)
        return builds_answer(r, a);
    if (is_applied_already(r))
        return met_already_answer(r, &goal, a);
    if (r->choice)
        return (*recall_bound(r) ? not_ruled_out_answer : met_answer)(r->choice, &goal, a);
    if (text_equal(cause, "latency"))
        return too_slow_answer(r, &goal, a);
    const relevance_figures *lost = r->tune->target.known ? NULL : point_at(r, 0)->relevance;
    const label best =
        lost ? label_of("the best setting loses %.4f (95%% interval %s)", lost->ndcg_loss,
                        loss_interval_label(lost->ndcg_loss_interval).text)
             : label_of("the best possible is %s%.4f (95%% interval %s)", recall_bound(r),
                        top.recall, interval_label(top.recall_interval).text);
    if (cause)
        return arena_format(a, "Not reachable: %s, short of %s. The main cause is %s: %s.",
                            best.text, goal.text, cause, cause_meaning(cause));
    if (more < 1)
        return arena_format(
            a, "Undecided: %s, so close to %s that no number of queries is likely to decide it.",
            best.text, goal.text);
    if (*recall_bound(r))
        return arena_format(a, "Undecided: %s, against %s. Only held-out queries can decide it.",
                            best.text, goal.text);
    return arena_format(a, "Undecided: %s, against %s. About %s more queries would decide it.",
                        best.text, goal.text, rough_count(more).text);
}

void write_how_to_apply(page *p, const annvil_record *r) {
    const tune_info *tune = r->tune;
    const double candidates = tune->rerank_candidates.value;
    const char *apply = is_applied_already(r) ? NULL : tune->apply;
    const double postfilter = r->choice ? params_number(&r->choice->search, "postfilter") : 0;
    if (apply || candidates > 0)
        page_line(p, TONE_HEADING, "To apply it");
    if (apply)
        page_code(p, apply);
    if (postfilter > 0)
        page_line(p, TONE_PLAIN, "Fetch %.0f times as many results as you need, and filter those.",
                  postfilter);
    if (candidates > 0)
        page_line(p, TONE_PLAIN,
                  "Ask the index for %.0f results, score those against the original vectors, and "
                  "keep the best %u.",
                  candidates, tune->k);
}

static int by_recall(const void *left, const void *right) {
    return compare_double(&((const tune_trial *)left)->recall,
                          &((const tune_trial *)right)->recall);
}

void write_trial_bars(page *p, const annvil_record *r) {
    const size_t count = r->tune->trials.count;
    tune_trial *sorted = arena_alloc(&p->arena, count, sizeof *sorted);
    if (!sorted || count == 0)
        return;
    qsort(memcpy(sorted, r->tune->trials.items, count * sizeof *sorted), count, sizeof *sorted,
          by_recall);
    page_line(p, TONE_HEADING, "Recall of the settings that were tried%s%s", p->recall_remark,
              r->tune->target.known ? "; the line is the target" : "");
    bar_list bars = {0};
    const size_t stride = divide_up(count, MAX_BARS);
    for (size_t i = 0; i < count; i++) {
        const bool is_chosen = r->choice && params_equal(&r->choice->search, &sorted[i].search);
        if (is_chosen || (count - 1 - i) % stride == 0)
            add_bar(p, &bars,
                    (bar){label_of("%s%s", setting_label(&sorted[i].search).text,
                                   is_chosen ? ", chosen" : ""),
                          recall_label(p->recall_bound, sorted[i].recall),
                          is_chosen ? BAR_CHOSEN : BAR_PLAIN, .to = sorted[i].recall,
                          .limit = r->tune->target});
    }
    write_recall_bars(p, bars);
}

/* The trial just below the choice in its own sweep, or NULL. */
static const tune_trial *next_cheaper_trial(const annvil_record *r) {
    const tune_trial *nearest = NULL;
    FOR_EACH (trial, r->tune->trials) {
        const params changed = params_difference(&trial->search, &r->choice->search);
        if (changed.count != 1 || trial->search.count != r->choice->search.count ||
            text_equal(changed.items->name, "rerank"))
            continue;
        const double effort = params_number(&changed, changed.items->name);
        if (effort < params_number(&r->choice->search, changed.items->name) &&
            (!nearest || effort >= params_number(&nearest->search, changed.items->name)))
            nearest = trial;
    }
    return nearest;
}

static bool tried_several_sweeps(const tune_info *tune) {
    FOR_EACH (trial, tune->trials)
        if (params_number(&trial->search, "rerank") !=
            params_number(&tune->trials.items->search, "rerank"))
            return true;
    return false;
}

void write_tuning(page *p, const annvil_record *r) {
    const tune_info *tune = r->tune;
    if (p->is_brief && !point_at(r, 0)->loss) {
        write_brief_points(p, r->points, tune->k);
    } else if (!p->is_brief) {
        write_points(p, r->points, false, "Settings that were timed");
        write_relevance(p, r);
        page_line(p, TONE_PLAIN, "Chosen for timing from %zu trial%s.", tune->trials.count,
                  plural(tune->trials.count));
    }
    const tune_trial *cheaper = r->choice && tune->target.known ? next_cheaper_trial(r) : NULL;
    if (cheaper)
        page_line(
            p, TONE_PLAIN,
            "The next cheaper setting tried, %s, gave %s%.4f, which is not shown to be enough%s.",
            setting_label(&cheaper->search).text, p->recall_bound, cheaper->recall,
            tried_several_sweeps(tune)
                ? " by the stricter limit that a choice among several depths of re-ranking needs"
                : "");
    if (point_at(r, 0)->loss)
        write_losses(p, point_at(r, 0));
    write_how_to_apply(p, r);
}
