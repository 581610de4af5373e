/* The report of `tune` when it has searched over builds. */
#include "report/plots/bars.h"

#define BRIEF_TRIALS 8

static label megabytes_label(double bytes) {
    return label_of("%s MB", amount_label(bytes * 1e-6).text);
}

static label superlative(const tune_info *tune) {
    return label_of("%s build", text_equal(tune->minimize, "memory")    ? "smallest"
                                : text_equal(tune->minimize, "latency") ? "fastest"
                                                                        : "quickest");
}

static label choice_label(const annvil_record *r) {
    const measurement *m = r->choice;
    return label_of("%s %s, at %s", text_or(m->engine, "?"), build_label(m).text,
                    setting_label(&m->search).text);
}

static label costs_label(const measurement *m) {
    label list = {""};
    if (m->index_bytes.known)
        text_list_add(list.text, sizeof list.text, megabytes_label(m->index_bytes.value).text);
    text_list_add(list.text, sizeof list.text,
                  label_of("%s QPS", amount_label(m->qps.value).text).text);
    if (m->build_seconds.known)
        text_list_add(list.text, sizeof list.text,
                      label_of("built in %s s", amount_label(m->build_seconds.value).text).text);
    return list;
}

static label range_of(interval range, double scale) {
    return label_of("%s to %s", amount_label(range.low * scale).text,
                    amount_label(range.high * scale).text);
}

static const char *projection_answer(const annvil_record *r, arena *a) {
    const projection_info *p = r->tune->projection;
    const double target = r->tune->target.value;
    const label effort = p->effort.high > 0
                             ? label_of(" with %s=%.0f to %.0f", text_or(p->effort_name, "?"),
                                        floor(p->effort.low), ceil(p->effort.high))
                             : (label){""};
    const label outlook =
        p->max_recall.high < target  ? label_of("it is unlikely to reach %g", target)
        : p->max_recall.low < target ? label_of("it may or may not reach %g", target)
                                     : label_of("it should reach %g%s", target, effort.text);
    return arena_format(
        a,
        "A projection, and no measurement: at %s rows, %s would have a recall@%u of "
        "%.3f to %.3f, and %s%s%s%s.",
        count_label(p->rows).text, choice_label(r).text, r->tune->k, p->recall.low, p->recall.high,
        outlook.text, p->index_bytes.high > 0 ? ", in " : "",
        p->index_bytes.high > 0 ? range_of(p->index_bytes, 1e-6).text : "",
        p->index_bytes.high > 0 ? " MB" : "");
}

static const char *failure_answer(const annvil_record *r, arena *a) {
    const tune_info *tune = r->tune;
    const label goal = goal_label(tune);
    const label best =
        tune->ceiling
            ? label_of(" The best had a recall of %.4f (95%% interval %s).", tune->ceiling->recall,
                       interval_label(tune->ceiling->recall_interval).text)
            : (label){""};
    if (!tune->cause)
        return arena_format(
            a, "Undecided: no build was shown to give %s, and more queries might show it.%s",
            goal.text, best.text);
    const label limit =
        text_equal(tune->cause, "latency")
            ? label_of(" within a p99 latency of %g ms", tune->max_p99_ms.value)
        : text_equal(tune->cause, "memory")
            ? label_of(" within %s", megabytes_label(tune->max_memory_bytes.value).text)
            : (label){""};
    return arena_format(a, "Not reachable: no build %sgives %s%s.%s",
                        tune->builds.count ? "that was tried " : "", goal.text, limit.text,
                        best.text);
}

const char *builds_answer(const annvil_record *r, arena *a) {
    const measurement *m = r->choice;
    if (!m)
        return failure_answer(r, a);
    if (r->tune->projection)
        return projection_answer(r, a);
    return arena_format(
        a,
        "Met: the %s found for %s is %s: %s. Its recall is %.4f (95%% interval %s), "
        "on queries that the search never saw.%s",
        superlative(r->tune).text, goal_label(r->tune).text, choice_label(r).text,
        costs_label(m).text, m->recall, interval_label(m->recall_interval).text,
        relevance_sentence(m).text);
}

void write_builds_fact(page *p, const annvil_record *r) {
    page_fact(p, "data", "%s: %s x %" PRIu64 ", %s; %s queries choose the build, and %s confirm it",
              text_or(r->data.corpus, "?"), count_label(r->data.rows).text, r->data.dim,
              text_or(r->data.metric, "?"), count_label(r->tune->search_queries).text,
              count_label(r->data.queries).text);
    write_model_fact(p, &r->data);
}

static void write_trial(page *p, const annvil_record *r, const build_trial *trial) {
    page_cells(p, "%s %s|%s|%s", trial->engine, setting_label(&trial->build).text,
               count_label(trial->rows).text,
               trial->search.count ? setting_label(&trial->search).text : "-");
    figure_cell(p, r->tune->max_ndcg_loss.known ? trial->ndcg_loss : trial->recall, 1, 4);
    amount_cell(p, trial->index_bytes, 1e-6);
    amount_cell(p, trial->build_seconds, 1);
    if (text_equal(r->tune->minimize, "latency"))
        amount_cell(p, trial->qps, 1);
    page_cells(p, "%s%s%s", trial->outcome, trial->reason ? ": " : "",
               label_cut(text_or(trial->reason, ""), 80).text);
}

/* As the winner is, on the other queries. */
static bool is_tried_again(trial_list trials, const build_trial *trial) {
    FOR_EACH (other, trials)
        if (other > trial && other->rows == trial->rows &&
            text_equal(other->engine, trial->engine) && params_equal(&other->build, &trial->build))
            return true;
    return false;
}

static void write_trials(page *p, const annvil_record *r) {
    size_t pilots = 0, whole = 0;
    FOR_EACH (trial, r->tune->builds) {
        pilots += trial->rows < r->data.rows;
        whole += trial->rows == r->data.rows;
    }
    page_line(p, TONE_HEADING, "Trials among %s build%s%s", count_label(r->tune->candidates).text,
              plural(r->tune->candidates),
              pilots && whole ? label_of(", besides %zu on a part of the rows", pilots).text : "");
    page_columns(p, label_of("<build|rows|<search|%s|MB|build s|%s<outcome",
                             r->tune->max_ndcg_loss.known ? "nDCG loss" : "recall",
                             text_equal(r->tune->minimize, "latency") ? "QPS|" : "")
                        .text);
    size_t left = whole ? whole : pilots, hidden = 0;
    FOR_EACH (trial, r->tune->builds) {
        if (whole && trial->rows != r->data.rows)
            continue;
        if (left-- <= BRIEF_TRIALS || !p->is_brief || is_tried_again(r->tune->builds, trial))
            write_trial(p, r, trial);
        else
            hidden++;
    }
    page_end_table(p);
    if (hidden)
        page_line(p, TONE_PLAIN, "--verbose adds %zu earlier trial%s.", hidden, plural(hidden));
}

static void range_cell(page *p, interval range, double scale) {
    page_cells(p, "%s", range.high > 0 ? range_of(range, scale).text : "-");
}

static void write_projection(page *p, const annvil_record *r) {
    const projection_info *to = r->tune->projection;
    page_line(p, TONE_HEADING, "Measured sizes, and a projection to %s",
              setting_label(&to->build).text);
    page_columns(p, label_of("rows|recall|with more effort|%s for %g|p50 ms|MB|build s",
                             text_or(to->effort_name, "effort"), r->tune->target.value)
                        .text);
    FOR_EACH (size, to->sizes) {
        page_cells(p, "%s|%.3f|%.3f", count_label(size->rows).text, size->recall, size->max_recall);
        figure_cell(p, size->effort, 1, 0);
        amount_cell(p, size->p50_ms, 1);
        amount_cell(p, size->index_bytes, 1e-6);
        amount_cell(p, size->build_seconds, 1);
    }
    page_cells(p, "%s, projected|%.3f to %.3f|%.3f to %.3f", count_label(to->rows).text,
               to->recall.low, to->recall.high, to->max_recall.low, to->max_recall.high);
    page_cells(p, "%s",
               to->effort.high > 0
                   ? label_of("%.0f to %.0f", floor(to->effort.low), ceil(to->effort.high)).text
                   : "-");
    range_cell(p, to->p50_ms, 1);
    range_cell(p, to->index_bytes, 1e-6);
    range_cell(p, to->build_seconds, 1);
    page_end_table(p);
}

static void write_projection_bars(page *p, const annvil_record *r) {
    const projection_info *to = r->tune->projection;
    bar_list bars = {0};
    FOR_EACH (size, to->sizes)
        add_bar(p, &bars,
                (bar){label_of("%s rows", count_label(size->rows).text),
                      label_of("%.3f", size->recall), .to = size->recall,
                      .limit = r->tune->target});
    add_bar(p, &bars,
            (bar){label_of("%s, projected", count_label(to->rows).text),
                  label_of("%.3f to %.3f", to->recall.low, to->recall.high), BAR_FAINT,
                  figure_of(to->recall.low), to->recall.high, r->tune->target});
    page_line(p, TONE_HEADING, "Recall as the rows grow; the line is the target");
    write_recall_bars(p, bars);
}

/* What the search minimised, or the recall if it found no build. */
static bar trial_bar(const annvil_record *r, const build_trial *trial) {
    const bool is_chosen = r->choice && text_equal(trial->outcome, TRIAL_CONFIRMED);
    bar b = {label_of("%s %s, %s", trial->engine, setting_label(&trial->build).text,
                      is_chosen ? "chosen" : trial->outcome),
             .style = is_chosen                                  ? BAR_CHOSEN
                      : text_equal(trial->outcome, TRIAL_PASSED) ? BAR_PLAIN
                                                                 : BAR_FAINT};
    figure shown = trial->build_seconds;
    b.value = label_of("%s s", amount_label(shown.value).text);
    if (!r->choice) {
        shown = trial->recall;
        b.value = recall_label("", shown.value);
        b.limit = r->tune->target;
    } else if (text_equal(r->tune->minimize, "memory")) {
        shown = figure_if(trial->index_bytes.known, trial->index_bytes.value * 1e-6);
        b.value = megabytes_label(trial->index_bytes.value);
    } else if (text_equal(r->tune->minimize, "latency")) {
        shown = trial->qps;
        b.value = label_of("%s QPS", amount_label(shown.value).text);
    }
    b.to = shown.known ? shown.value : NAN;
    return b;
}

static int by_rising_length(const void *left, const void *right) {
    return compare_double(&((const bar *)left)->to, &((const bar *)right)->to);
}

static int by_falling_length(const void *left, const void *right) {
    return -by_rising_length(left, right);
}

/* Where a limit is why no build was chosen, the builds that came nearest to it. False if there are
 * none. */
static bool write_limit_bars(page *p, const annvil_record *r) {
    const tune_info *tune = r->tune;
    const bool is_size = text_equal(tune->cause, "memory");
    if (r->choice || !(is_size || text_equal(tune->cause, "latency")))
        return false;
    const double scale = is_size ? 1e-6 : 1;
    const figure limit = is_size ? tune->max_memory_bytes : tune->max_p99_ms;
    bar_list bars = {0};
    FOR_EACH (trial, tune->builds) {
        const figure shown = is_size ? trial->index_bytes : trial->p99_ms;
        if (shown.known && text_equal(trial->outcome, is_size ? TRIAL_LARGE : TRIAL_SLOW))
            add_bar(p, &bars,
                    (bar){label_of("%s %s", trial->engine, setting_label(&trial->build).text),
                          is_size ? megabytes_label(shown.value)
                                  : label_of("%s ms", amount_label(shown.value).text),
                          BAR_BAD, .to = scale * shown.value,
                          .limit = figure_if(limit.known, scale * limit.value)});
    }
    if (!bars.count)
        return false;
    qsort(bars.items, bars.count, sizeof(bar), by_rising_length);
    bars.count = min_u64(bars.count, MAX_BARS / 2);
    page_line(p, TONE_HEADING, "%s of the builds that came nearest; the line is the limit",
              is_size ? "Size" : "p99 latency");
    write_bars(p, bars);
    return true;
}

void write_build_bars(page *p, const annvil_record *r) {
    if (r->tune->projection) {
        write_projection_bars(p, r);
        return;
    }
    if (write_limit_bars(p, r))
        return;
    uint64_t rows = 0;
    FOR_EACH (trial, r->tune->builds)
        rows = max_u64(rows, trial->rows);
    bar_list bars = {0};
    for (size_t i = r->tune->builds.count; i-- > 0;) {
        const build_trial *trial = &r->tune->builds.items[i];
        const bar b = trial_bar(r, trial);
        if (trial->rows == rows && !isnan(b.to) && !is_tried_again(r->tune->builds, trial))
            add_bar(p, &bars, b);
    }
    if (!r->choice && bars.count)
        qsort(bars.items, bars.count, sizeof(bar), by_falling_length);
    bars.count = min_u64(bars.count, MAX_BARS / 2); /* to leave room for the lines to copy */
    if (!bars.count)
        return;
    page_line(p, TONE_HEADING, "%s of the %s builds tried%s",
              !r->choice                                 ? "Recall"
              : text_equal(r->tune->minimize, "memory")  ? "Size"
              : text_equal(r->tune->minimize, "latency") ? "Speed"
                                                         : "Build time",
              r->choice ? "last" : "best",
              bars.items->limit.known ? "; the line is the target" : "");
    (r->choice ? write_bars : write_recall_bars)(p, bars);
}

static void write_build_code(page *p, const annvil_record *r) {
    if (!r->choice)
        return;
    page_line(p, TONE_HEADING, "To build it");
    page_program(p, text_or(r->tune->build_code, build_label(r->choice).text));
}

void write_builds(page *p, const annvil_record *r) {
    const tune_info *tune = r->tune;
    if (p->format == ANNVIL_REPORT_HTML) /* on the first screen */
        write_build_code(p, r);
    if (tune->builds.count && !(p->is_brief && tune->projection))
        write_trials(p, r);
    if (!p->is_brief) {
        write_points(p, r->points, false, "The winner, on the other queries");
        write_relevance(p, r);
    }
    if (tune->projection)
        write_projection(p, r);
    if (p->format != ANNVIL_REPORT_HTML)
        write_build_code(p, r);
    write_how_to_apply(p, r);
    if (tune->saved_index)
        page_line(p, TONE_PLAIN, "It is saved as %s, with the corpus's row numbers as keys.",
                  tune->saved_index);
}
