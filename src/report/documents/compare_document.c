/* What a comparison says. Markdown is for a pull-request comment: the verdict leads, and the tables
 * are folded. Text is for a terminal, where the last lines are the ones in view. */
#include "report/documents/compare.h"

/* GitHub refuses a comment of more than 65,536 characters. */
#define COMMENT_ROWS 40
#define SHOWN_QUERIES 10
#define WORD_JOINER "\xe2\x81\xa0"

/* From worst to best, which is the order of the tables. */
static const char *const verdicts[] = {"worse", "undecided", "better", "held", "not judged", NULL};

static bool is_comment(const page *p) {
    return p->format == ANNVIL_REPORT_MARKDOWN;
}

/* No escape keeps @name from notifying someone, or an address from becoming a link. An invisible
 * character after the sign does. */
static label without_links(const page *p, const char *text) {
    char copy[sizeof(label) + 8], *end = copy;
    for (const char *c = text; *c && end < copy + sizeof(label); c++) {
        *end++ = *c;
        const bool in_www = *c == 'w' && c > text && c[-1] == 'w' && c[1] == '.';
        if (is_comment(p) && (*c == '@' || *c == '#' || (*c == ':' && c[1] == '/') || in_www))
            end = stpcpy(end, WORD_JOINER);
    }
    *end = '\0';
    return label_of("%s", copy);
}

static void begin_section(page *p, const char *title) {
    if (is_comment(p))
        fprintf(p->out, "\n<details><summary>%s</summary>\n", title);
    else
        page_line(p, TONE_HEADING, "%s", title);
}

static bool has_room(const page *p, size_t rows) {
    return !is_comment(p) || rows < COMMENT_ROWS;
}

static void end_section(page *p, size_t rows) {
    page_end_table(p);
    if (is_comment(p) && rows > COMMENT_ROWS)
        page_line(p, TONE_PLAIN, "%zu more are in the JSON record.", rows - COMMENT_ROWS);
    if (is_comment(p))
        fputs("\n</details>\n", p->out);
}

/* The record's two lists of verdicts: `pairs` and `speeds`. */
typedef enum subject { RECALLS, SPEEDS } subject;

static size_t count_of(const annvil_record *r, subject s) {
    return s == SPEEDS ? r->speeds.count : r->pairs.count;
}

static bool has_verdict(const annvil_record *r, subject s, size_t i, const char *verdict) {
    const char *given = s == SPEEDS ? r->speeds.items[i].verdict : r->pairs.items[i].verdict;
    return text_equal(text_or(given, "not judged"), verdict);
}

static size_t count_verdicts(const annvil_record *r, subject s, const char *verdict) {
    size_t count = 0;
    for (size_t i = 0; i < count_of(r, s); i++)
        count += has_verdict(r, s, i, verdict);
    return count;
}

/* The place of the regression with the lowest change, or else of the lowest change of any. SIZE_MAX
 * if none has a change. */
static size_t worst_of(const annvil_record *r, subject s) {
    const bool regressed = count_verdicts(r, s, "worse") > 0;
    size_t worst = SIZE_MAX;
    double lowest = INFINITY;
    for (size_t i = 0; i < count_of(r, s); i++) {
        const figure change =
            s == SPEEDS ? r->speeds.items[i].change : figure_of(r->pairs.items[i].change);
        if (change.known && change.value < lowest && has_verdict(r, s, i, "worse") == regressed) {
            worst = i;
            lowest = change.value;
        }
    }
    return worst;
}

static void write_verdict(page *p, const annvil_record *r) {
    const size_t open =
        count_verdicts(r, RECALLS, "undecided") + count_verdicts(r, SPEEDS, "undecided");
    label found = {""};
    list_count(&found, r->gate->recall_regressions, "recall regression", "");
    list_count(&found, r->gate->ndcg_regressions, "nDCG regression", "");
    list_count(&found, r->gate->speed_regressions, "speed regression", "");
    list_count(&found, r->gate->failed_points, "newly failing point", "");
    list_count(&found, r->gate->missing_points, "missing point", "");
    if (!r->gate->passed)
        page_line(p, TONE_BAD, "FAIL: %s", found.text);
    else if (open)
        page_line(p, TONE_GOOD,
                  "PASS: no regression shown, though noise leaves room for one in %zu comparison%s",
                  open, plural(open));
    else
        page_line(p, TONE_GOOD, "PASS: no regression");
}

/* "2 worse, 5 held" */
static label tally(const annvil_record *r, subject s) {
    label l = {""};
    for (const char *const *verdict = verdicts; *verdict; verdict++) {
        const size_t count = count_verdicts(r, s, *verdict);
        if (count)
            l = label_of("%s%s%zu %s", l.text, *l.text ? ", " : "", count, *verdict);
    }
    return *l.text ? l : (label){"none to compare"};
}

static void write_summary(page *p, const annvil_record *r, const recall_pair *pair,
                          const speed_pair *speed) {
    const gate_info *gate = r->gate;
    page_fact(p, "recall", "%s%s, with a tolerance of %g", tally(r, RECALLS).text, p->recall_remark,
              pair ? pair->tolerance : gate->tolerance);
    if (pair)
        page_fact(p, "lowest", "%+.4f (%s), from %s%.4f, at %s", pair->change,
                  change_interval_label(pair).text, p->recall_bound, pair->old.recall.value,
                  without_links(p, pair_label(pair).text).text);
    if (pair && pair->change < -pair->tolerance && gate->significance > 0)
        page_fact(p, "chance", "p = %s for that drop; it is a regression at %.2g or less",
                  p_value_label(pair).text, gate->significance);
    const char *reason = NULL;
    FOR_EACH (other, r->speeds)
        reason = text_or(reason, other->not_judged);
    page_fact(p, "speed", "%s%s, with a tolerance of %g%%", tally(r, SPEEDS).text,
              reason ? label_of(" (%s)", reason).text : "", 100 * gate->speed_tolerance);
    if (speed)
        page_fact(p, "lowest", "%+.1f%% QPS at equal recall (%s), for %s",
                  100 * speed->change.value, range_label(speed).text,
                  without_links(p, front_label(speed).text).text);
    if (r->unpaired.count)
        page_fact(p, "alone", "%zu point%s without a partner", r->unpaired.count,
                  plural(r->unpaired.count));
}

static void write_source(page *p, const char *title, const record_origin *side,
                         const data_info *data) {
    const label source =
        label_of("%s: %s%s%s", text_or(side->path, "?"), text_or(side->command, "?"),
                 side->measured ? " of " : "", text_or(side->measured, ""));
    page_fact(p, title, "%s, %s", without_links(p, source.text).text, queries_label(data).text);
}

static void pair_row(page *p, const recall_pair *pair) {
    page_cells(p, "%s", without_links(p, pair_label(pair).text).text);
    recall_cell(p, pair->old.recall.value);
    recall_cell(p, pair->new.recall.value);
    if (p->is_brief) {
        page_cells(p, "%+.4f|%s", pair->change, text_or(pair->verdict, "?"));
        return;
    }
    page_cells(p, "%+.4f|%s|%s", pair->change, change_interval_label(pair).text,
               p_value_label(pair).text);
    page_cells(p, "%" PRIu64 "|%" PRIu64 "|%s", pair->queries_worse, pair->queries_better,
               text_or(pair->verdict, "?"));
}

static void speed_row(page *p, const speed_pair *speed) {
    const size_t count = speed->levels.count;
    const label reason = label_of("not judged: %s", text_or(speed->not_judged, "?"));
    page_cells(p, "%s", without_links(p, front_label(speed).text).text);
    if (count)
        page_cells(p, "%s%.4f|%s%.4f|%+.1f%%", p->recall_bound,
                   speed->levels.items[count - 1].recall, p->recall_bound,
                   speed->levels.items[0].recall, 100 * speed->change.value);
    else
        page_cells(p, "-|-|-");
    page_cells(p, "%s|%s", range_label(speed).text, text_or(speed->verdict, reason.text));
}

static void write_by_verdict(page *p, const annvil_record *r, subject s, const char *title,
                             const char *columns) {
    size_t rows = 0;
    if (!count_of(r, s))
        return;
    begin_section(p, label_of("%s%s", title, p->recall_remark).text);
    page_columns(p, columns);
    for (const char *const *verdict = verdicts; *verdict; verdict++)
        for (size_t i = 0; i < count_of(r, s); i++) {
            if (!has_verdict(r, s, i, *verdict) || !has_room(p, rows++))
                continue;
            if (s == SPEEDS)
                speed_row(p, &r->speeds.items[i]);
            else
                pair_row(p, &r->pairs.items[i]);
        }
    end_section(p, rows);
}

static void write_ndcg(page *p, const annvil_record *r) {
    size_t rows = 0;
    begin_section(p, "Change in nDCG");
    page_columns(p, "<point|old|new|exact|change|95% interval|<verdict");
    FOR_EACH (pair, r->pairs) {
        const ndcg_pair *n = pair->ndcg;
        if (n && has_room(p, rows++))
            page_cells(p, "%s|%.4f|%.4f|%.4f|%+.4f|%s|%s",
                       without_links(p, pair_label(pair).text).text, n->old, n->new, n->exact,
                       n->change, loss_interval_label(n->change_interval).text,
                       text_or(n->verdict, "?"));
    }
    end_section(p, rows);
}

static void write_worse_queries(page *p, const recall_pair *pair) {
    begin_section(p, "Queries that got worse");
    page_line(p, TONE_PLAIN, "%s at %s, worst first:", count_label(pair->queries_worse).text,
              without_links(p, pair_label(pair).text).text);
    page_columns(p, "<query|old recall|new recall");
    for (size_t i = 0; i < pair->worse_queries.count && i < SHOWN_QUERIES; i++) {
        const worse_query *query = &pair->worse_queries.items[i];
        page_cells(p, "%s|%s%.2f|%s%.2f",
                   without_links(p, query_label(query->id, query->row).text).text, p->recall_bound,
                   query->old, p->recall_bound, query->new);
    }
    end_section(p, 0);
}

static void write_levels(page *p, const speed_pair *speed) {
    begin_section(p, "QPS at each recall");
    page_line(p, TONE_PLAIN, "For %s, read between measured points:",
              without_links(p, front_label(speed).text).text);
    page_columns(p, "recall|old QPS|new QPS|<");
    for (size_t i = 0; i < speed->levels.count && has_room(p, i); i++) {
        const speed_level *level = &speed->levels.items[i];
        page_cells(p, "%s%.4f|%s|%s|%s", p->recall_bound, level->recall,
                   amount_label(level->old_qps).text, amount_label(level->new_qps).text,
                   level->noisy ? "noisy" : "");
    }
    end_section(p, speed->levels.count);
}

static void write_unpaired(page *p, const annvil_record *r) {
    size_t rows = 0;
    begin_section(p, "Points without a partner");
    page_columns(p, "<point|<only in|recall|<");
    for (int failed = 1; failed >= 0; failed--)
        FOR_EACH (lone, r->unpaired) {
            if ((lone->failure || lone->missing) != failed || !has_room(p, rows++))
                continue;
            page_cells(p, "%s|%s", without_links(p, point_label(lone).text).text,
                       text_or(lone->only_in, "?"));
            if (lone->recall.known)
                recall_cell(p, lone->recall.value);
            else
                page_cells(p, "-");
            if (lone->failure)
                page_cells(p, "now fails: %s",
                           without_links(p, label_cut(lone->failure, 100).text).text);
            else
                page_cells(p, "%s", lone->missing ? "missing" : "");
        }
    end_section(p, rows);
}

void write_comparison(page *p, const annvil_record *r) {
    const size_t worst_pair = worst_of(r, RECALLS), worst_speed = worst_of(r, SPEEDS);
    const recall_pair *pair = worst_pair < r->pairs.count ? &r->pairs.items[worst_pair] : NULL;
    const speed_pair *speed = worst_speed < r->speeds.count ? &r->speeds.items[worst_speed] : NULL;
    if (is_comment(p) || p->is_brief) {
        fputs(p->is_brief ? "" : "## annvil compare\n", p->out);
        write_verdict(p, r);
        fputc('\n', p->out);
        write_summary(p, r, pair, speed);
    }
    if (!p->is_brief) {
        write_source(p, "old", &r->old, &r->data);
        write_source(p, "new", &r->new, &r->data);
    }
    write_by_verdict(p, r, RECALLS, "Change in recall",
                     p->is_brief
                         ? "<point|old|new|change|<verdict"
                         : "<point|old|new|change|95% interval|p|queries worse|better|<verdict");
    if (p->is_brief) {
        write_sample_caveat(p);
        return;
    }
    if (pair && pair->ndcg)
        write_ndcg(p, r);
    if (pair && pair->worse_queries.count)
        write_worse_queries(p, pair);
    write_by_verdict(p, r, SPEEDS, "Change in speed at equal recall",
                     "<front|from recall|to|QPS|over the runs|<verdict");
    if (speed)
        write_levels(p, speed);
    if (r->unpaired.count)
        write_unpaired(p, r);
    write_sample_caveat(p);
    page_warnings(p, r->warnings);
    if (!is_comment(p)) {
        fputc('\n', p->out);
        write_summary(p, r, pair, speed);
        write_verdict(p, r);
    }
}
