/* The report of `explain`: the losses, what to do about them, and the evidence. */
#include "report/plots/bars.h"

#define MAX_GROUPS_SHOWN 50

static const struct {
    const char *meaning, *remedy;
} causes[CAUSES] = {
    [CAUSE_TIES] = {"an equally close row came in its place", "nothing is lost but the tie-break"},
    [CAUSE_MISSING] = {"it is in the corpus, and not in the index",
                       "add those rows, or list them in --deleted"},
    [CAUSE_STALE] = {"its stored vector is wrong, or a wrong or extra one displaced it",
                     "the entries or the id map must be brought in line with this corpus"},
    [CAUSE_FILTER] = {"the filter left too few of the rows that the search reached",
                      "filter before the search, or during it"},
    [CAUSE_UNREACHABLE] = {"no path leads to it from where the query enters",
                           "no setting reaches those rows"},
    [CAUSE_COMPRESSION] = {"even a scan of all that is stored ranks it too low",
                           "re-rank more candidates, or store finer codes"},
    [CAUSE_EFFORT] = {"a wider search would find it", "search with more effort"},
    [CAUSE_UNKNOWN] = {"annvil cannot look inside this engine",
                       "save the index to a file, and explain that"},
};

const char *cause_meaning(const char *name) {
    for (int which = 0; which < CAUSES; which++)
        if (strcmp(name, cause_name(which)) == 0)
            return causes[which].meaning;
    return name;
}

static double loss_of(const measurement *m, int which) {
    return m->loss ? m->loss->to[which] : 0;
}

static int chief_cause(const measurement *m) {
    int chief = 0;
    for (int which = 1; which < CAUSES; which++)
        chief = loss_of(m, which) > loss_of(m, chief) ? which : chief;
    return chief;
}

static bool is_futile(const measurement *remedy) {
    return text_equal(remedy->remedy, REMEDY_FUTILE_REBUILD) ||
           text_equal(remedy->remedy, REMEDY_FUTILE_RETRAIN);
}

static bool retrains(const measurement *remedy) {
    return text_equal(remedy->remedy, REMEDY_RETRAIN) ||
           text_equal(remedy->remedy, REMEDY_FUTILE_RETRAIN);
}

static bool builds_anew(const measurement *remedy) {
    return text_equal(remedy->remedy, REMEDY_REBUILD) || retrains(remedy) || is_futile(remedy);
}

static label action_label(const measurement *remedy, const measurement *m) {
    if (retrains(remedy))
        return (label){"retraining it on the current rows"};
    if (builds_anew(remedy)) {
        const params other = params_difference(&remedy->build, &m->build);
        return other.count ? label_of("rebuilding it with %s", setting_label(&other).text)
                           : (label){"rebuilding it from the same rows"};
    }
    if (params_find(&m->search, "postfilter") && !params_find(&remedy->search, "postfilter"))
        return (label){"running the filter during the search"};
    params changed = params_difference(&remedy->search, &m->search);
    const double fetched = params_number(&changed, "postfilter");
    if (fetched > 0)
        return label_of("raising the fetch before filtering to %.0f times k", fetched);
    const bool reranks = params_remove(&changed, "rerank");
    const label effort = changed.count ? setting_label(&changed) : (label){""};
    if (text_equal(remedy->remedy, REMEDY_PREFILTER) && !reranks)
        return label_of("running the filter before the search, at %s,", effort.text);
    return reranks ? label_of("re-ranking %s candidates%s%s", count_label(remedy->candidates).text,
                              *effort.text ? " at " : "", effort.text)
                   : label_of("raising the effort to %s", effort.text);
}

/* "re-ranking 100 candidates at nprobe=8 gives 0.9612, at 3,400 QPS (2.1 times the time ...)" */
static label remedy_label(const measurement *remedy, const measurement *m) {
    const label cost = remedy->noisy || m->noisy ? (label){TOO_BUSY}
                                                 : label_of("%.1f times the time for a query",
                                                            m->qps.value / remedy->qps.value);
    return label_of("%s gives %s%.4f, at %s QPS (%s)", action_label(remedy, m).text,
                    remedy->upper_bound ? "at most " : "", remedy->recall,
                    amount_label(remedy->qps.value).text, cost.text);
}

/* Every action starts with an r. */
static label remedy_sentence(const measurement *remedy, const measurement *m) {
    label sentence =
        is_futile(remedy)
            ? label_of("%s does not help: it gives %s%.4f.", action_label(remedy, m).text,
                       remedy->upper_bound ? "at most " : "", remedy->recall)
            : label_of("%s.", remedy_label(remedy, m).text);
    sentence.text[0] = 'R';
    return sentence;
}

/* The best setting that can mend that cause, or NULL. */
static const measurement *setting_for(const explain_info *x, int which) {
    FOR_EACH (remedy, x->remedies)
        if (!builds_anew(remedy) && (which >= CAUSE_COMPRESSION || which == CAUSE_FILTER))
            return remedy;
    return NULL;
}

static const char *sentence_of(const explain_info *x, const char *kind) {
    FOR_EACH (found, x->findings)
        if (text_equal(found->kind, kind))
            return found->sentence;
    return NULL;
}

/* Whether a finding of that kind accounts for losses to that cause. */
static bool accounts_for(const char *kind, int which) {
    static const struct {
        const char *kind;
        unsigned causes;
    } kinds[] = {{"duplicate_rows", 1U << CAUSE_UNREACHABLE | 1U << CAUSE_TIES},
                 {"hubs", 1U << CAUSE_UNREACHABLE},
                 {"ef_below_k", 1U << CAUSE_EFFORT},
                 {"training", 1U << CAUSE_COMPRESSION | 1U << CAUSE_EFFORT | 1U << CAUSE_UNKNOWN},
                 {"quantiser_metric", 1U << CAUSE_COMPRESSION | 1U << CAUSE_EFFORT},
                 {"repeated_entries", 1U << CAUSE_STALE | 1U << CAUSE_UNKNOWN},
                 {"lost_rows", 0},
                 {"signed_bits", 0},
                 {"rebuild_untried", 0}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_equal(kind, kinds[i].kind))
            return kinds[i].causes >> which & 1;
    return which == CAUSE_STALE || which == CAUSE_COMPRESSION;
}

/* What came of building it anew, as sentences that each follow a space. It may be empty. */
static const char *rebuild_outcome(const explain_info *x, const measurement *m, arena *a) {
    const char *untried = sentence_of(x, "rebuild_untried"), *helpful = "", *futile = "";
    FOR_EACH (remedy, x->remedies) {
        const char **sentence = is_futile(remedy) ? &futile : &helpful;
        if (builds_anew(remedy))
            *sentence =
                text_or(arena_format(a, "%s %s", *sentence, remedy_sentence(remedy, m).text), "");
    }
    return text_or(
        untried ? arena_format(a, " %s", untried) : arena_format(a, "%s%s", futile, helpful), "");
}

/* A rebuild that helps only with other parameters shows that those are the cause. */
static bool is_too_sparse(const explain_info *x, const measurement *m) {
    FOR_EACH (remedy, x->remedies)
        if (text_equal(remedy->remedy, REMEDY_REBUILD) && !params_find(&remedy->build, "metric") &&
            !params_equal(&remedy->build, &m->build))
            return true;
    return false;
}

static const char *advice_for(const explain_info *x, const measurement *m, int which) {
    return which == CAUSE_UNREACHABLE && is_too_sparse(x, m)
               ? "it was built too sparse for these rows, and no setting reaches them"
               : causes[which].remedy;
}

const char *explain_answer(const annvil_record *r, arena *a) {
    const explain_info *x = r->explain;
    const measurement *m = point_at(r, x->point);
    const label opening = label_of("Recall@%u is %s%.4f (%s)", m->k, recall_bound(r), m->recall,
                                   setting_label(&m->search).text);
    const int chief = chief_cause(m);
    if (loss_of(m, chief) == 0) {
        const char *hidden =
            text_or(sentence_of(x, "lost_rows"), sentence_of(x, "quantiser_metric"));
        return hidden ? arena_format(a, "%s. %s", opening.text, hidden)
                      : arena_format(a, "%s: nothing is lost.", opening.text);
    }
    const measurement *remedy = setting_for(x, chief);
    FOR_EACH (found, x->findings) {
        if (!accounts_for(found->kind, chief))
            continue;
        if (remedy && text_equal(found->kind, "ef_below_k"))
            return arena_format(a, "%s. %s %s", opening.text, found->sentence,
                                remedy_sentence(remedy, m).text);
        return arena_format(a, "%s. %s%s", opening.text, found->sentence, rebuild_outcome(x, m, a));
    }
    const bool needs_rebuild = chief == CAUSE_STALE || chief == CAUSE_UNREACHABLE;
    return arena_format(a, "%s, and the main cause is %s (%.4f of the %.4f lost); %s.%s",
                        opening.text, cause_name(chief), loss_of(m, chief), 1 - m->recall,
                        remedy ? remedy_label(remedy, m).text : advice_for(x, m, chief),
                        needs_rebuild ? rebuild_outcome(x, m, a) : "");
}

/* From 1 down to the recall. */
static void write_waterfall(page *p, const measurement *m) {
    bar_list bars = {0};
    double level = 1;
    add_bar(p, &bars, (bar){{"exact search"}, {"1.0000"}, .to = 1});
    for (int which = 0; which < CAUSES; which++) {
        const double lost = loss_of(m, which);
        if (lost != 0)
            add_bar(p, &bars,
                    (bar){label_of("%s", cause_name(which)), label_of("−%.4f", fabs(lost)), BAR_BAD,
                          .from = figure_of(level - lost), .to = level});
        level -= lost;
    }
    add_bar(p, &bars, (bar){{"recall"}, recall_label(p->recall_bound, m->recall), .to = m->recall});
    write_recall_bars(p, bars);
}

void write_losses(page *p, const measurement *m) {
    const double recall = m->recall;
    page_line(p, TONE_HEADING, "Where recall@%u%s goes (%s): %s%.4f is left", m->k,
              p->recall_remark, setting_label(&m->search).text, p->recall_bound, recall);
    if (p->format == ANNVIL_REPORT_HTML)
        write_waterfall(p, m);
    if (recall == 1)
        return;
    page_columns(p, "<cause|lost|share|<a true neighbour was missed because");
    for (int which = 0; which < CAUSES; which++) {
        if (loss_of(m, which) == 0)
            continue;
        page_cells(p, "%s|%.4f|%.0f%%|%s", cause_name(which), loss_of(m, which),
                   100 * loss_of(m, which) / (1 - recall), causes[which].meaning);
    }
    page_end_table(p);
}

/* Writes the heading before the first item under it. */
static void write_item(page *p, const char **heading, const char *item) {
    if (*heading)
        page_line(p, TONE_HEADING, "%s", *heading);
    *heading = NULL;
    page_item(p, item);
}

static void write_advice(page *p, const explain_info *x, const measurement *m) {
    const char *heading = "Mistakes found", *untried = sentence_of(x, "rebuild_untried");
    FOR_EACH (found, x->findings)
        if (found->sentence != untried)
            write_item(p, &heading, found->sentence);
    const label remedies = label_of("Measured remedies, best first; now it answers %s QPS",
                                    amount_label(m->qps.value).text);
    heading = remedies.text;
    /* The answer names the best remedy, unless a finding takes its place. */
    const bool is_told = p->is_brief && x->remedies.count == 1 && x->findings.count == 0 &&
                         setting_for(x, chief_cause(m));
    FOR_EACH (remedy, x->remedies)
        if (!is_futile(remedy) && !is_told)
            write_item(p, &heading, remedy_sentence(remedy, m).text);
    heading = "Measured, and no remedy";
    FOR_EACH (remedy, x->remedies)
        if (is_futile(remedy))
            write_item(p, &heading, remedy_sentence(remedy, m).text);
    heading = "Not measured";
    if (untried)
        write_item(p, &heading, untried);
    heading = "What no setting recovers";
    for (int which = CAUSE_MISSING; which <= CAUSE_UNREACHABLE; which++)
        if (loss_of(m, which) > 0 && which != CAUSE_FILTER)
            write_item(p, &heading,
                       label_of("For %s (%.4f), %s.", cause_name(which), loss_of(m, which),
                                advice_for(x, m, which))
                           .text);
}

static void write_health(page *p, const index_health *health) {
    const lists_health *lists = health->lists;
    page_line(p, TONE_HEADING, "Health of the index");
    page_fact(p, "entries", "%s, of which %.1f%% are deleted", count_label(health->entries).text,
              100 * health->deleted_share);
    if (health->checked_entries)
        page_fact(p, "vectors", "%s of %s checked are stale; %s rows of the corpus are missing",
                  rounded_label(health->stale_entries.value).text,
                  count_label(health->checked_entries).text,
                  rounded_label(health->missing_rows.value).text);
    else
        page_fact(p, "vectors", "not checked: missing and stale rows show only with --corpus");
    if (lists)
        page_fact(
            p, "lists",
            "%s, of which %s are empty; %s entries on average and %s at most, an imbalance of %.2f",
            count_label(lists->count).text, count_label(lists->empty).text,
            amount_label(lists->mean).text, count_label(lists->largest).text, lists->imbalance);
    if (!health->levels.count)
        return;
    page_columns(p, "level|nodes|reachable from the entry|fewest links|mean|most");
    FOR_EACH (level, health->levels) {
        page_cells(p, "%s|%s|%s", count_label(level->level).text, count_label(level->nodes).text,
                   count_label(level->reachable).text);
        page_cells(p, "%s|%.1f|%s", count_label(level->degree.min).text, level->degree.mean,
                   count_label(level->degree.max).text);
    }
    page_end_table(p);
}

static void write_hardest(page *p, const explain_info *x) {
    page_line(p, TONE_HEADING,
              "Hardest queries; low contrast and high dimension make one hard for any index");
    page_columns(p, "<query|recall|<main cause|relative contrast|intrinsic dimension");
    FOR_EACH (query, x->hardest) {
        page_cells(p, "%s|%s%.2f|%s", query_label(query->id, query->row).text, p->recall_bound,
                   query->recall, text_or(query->cause, "?"));
        figure_cell(p, query->relative_contrast, 1, 2);
        figure_cell(p, query->intrinsic_dimension, 1, 1);
    }
    page_cells(p, "(the median)||");
    figure_cell(p, x->median_query.relative_contrast, 1, 2);
    figure_cell(p, x->median_query.intrinsic_dimension, 1, 1);
    page_end_table(p);
    const query_quotes *first = &x->hardest.items->quotes;
    if (first->text || first->missed.count)
        page_line(p, TONE_HEADING, "What they missed");
    FOR_EACH (query, x->hardest)
        quote_cells(p, query_label(query->id, query->row), query->recall, &query->quotes);
    if (p->columns)
        page_end_table(p);
}

static label group_label(param_value value) {
    return value.type == PARAM_INTEGER ? label_of("%" PRId64, value.integer)
           : value.type == PARAM_REAL  ? label_of("%g", value.real)
           : value.type == PARAM_OTHER ? (label){"(null)"}
                                       : label_cut(value_label(value).text, 64);
}

static void write_groups(page *p, const query_groups *by) {
    page_line(p, TONE_HEADING, "Recall by %s%s", text_or(by->column, "?"), p->recall_remark);
    page_columns(p, "<value|queries|recall|95% interval");
    for (size_t i = 0; i < by->groups.count && i < MAX_GROUPS_SHOWN; i++) {
        const query_group *group = &by->groups.items[i];
        page_cells(p, "%s%s%s|%s|%s%.4f|%s", group_label(group->value).text,
                   group->up_to ? " to " : "", group->up_to ? group_label(*group->up_to).text : "",
                   count_label(group->queries).text, p->recall_bound, group->recall,
                   interval_label(group->recall_interval).text);
    }
    page_end_table(p);
    if (by->groups.count > MAX_GROUPS_SHOWN)
        page_line(p, TONE_PLAIN, "The record has all %zu values.", by->groups.count);
}

void write_explanation(page *p, const annvil_record *r) {
    const explain_info *x = r->explain;
    const measurement *explained = point_at(r, x->point);
    /* A page's first screen needs the plot of the point that its answer is about. */
    const bool leads = p->format == ANNVIL_REPORT_HTML || p->is_brief;
    if (leads) {
        write_losses(p, explained);
        write_advice(p, x, explained);
    }
    FOR_EACH (m, r->points) {
        if (p->is_brief || (leads && m == explained))
            continue;
        write_losses(p, m);
        if (m == explained)
            write_advice(p, x, m);
    }
    if (x->health && !p->is_brief)
        write_health(p, x->health);
    if (x->hardest.count && !p->is_brief)
        write_hardest(p, x);
    if (x->by && x->by->groups.count)
        write_groups(p, x->by);
}
