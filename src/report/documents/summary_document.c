/* The standings of the engines on one or several data sets, as tables that suit a paper too. */
#include "report/plots/bars.h"

/* An engine's ratios to the best, over the data sets on which it reaches the leading target. */
typedef struct standing {
    const char *engine;
    size_t entered, data_sets, wins;
    double log_ratios, lowest_ratio;
} standing;

typedef LIST_OF(standing) standing_list;

/* NULL where speeds do not compare. */
static const point_group *compared_group(const view *v) {
    return v->record->protocol->several_machines ? NULL : main_group(&v->ranked);
}

static label speed_interval_label(const timed_point *e) {
    const interval range = qps_interval_of(e);
    return label_of("%s to %s", amount_label(range.low).text, amount_label(range.high).text);
}

static void write_row(page *p, const view *v, const timed_point *e, const timed_point *best) {
    page_cells(p, "%s", engine_label(v->record, e->measured->engine).text);
    recall_cell(p, e->recall);
    page_cells(p, "%s|%s", amount_label(e->qps).text, speed_interval_label(e).text);
    if (compared_group(v))
        page_cells(p, "%.2f%s", e->qps / best->qps,
                   e != best && are_level(e, best) ? " (level)" : "");
    else
        page_cells(p, "-");
    amount_cell(p, e->measured->distance_computations, 1);
    amount_cell(p, e->measured->build_seconds, 1);
    size_cell(p, e->measured);
}

static void write_group(page *p, const view *v, const point_group *g) {
    if (!fastest_at(g, ANY_ENGINE, recall_targets[0])) {
        page_line(p, TONE_PLAIN, "%s: no engine reaches a recall@%u of %g.",
                  data_label(v->record).text, g->under.k, recall_targets[0]);
        return;
    }
    page_line(p, TONE_HEADING, "%s: the fastest setting for each recall@%u%s, %s",
              data_label(v->record).text, g->under.k, p->recall_remark,
              timing_label(g->under).text);
    page_columns(p, "<target|<engine|recall|QPS|95% interval|ratio|distances|build s|MB");
    for (const double *target = recall_targets; target < recall_targets + RECALL_TARGETS;
         target++) {
        const size_t count = rank_engines(&v->ranked, g, *target, v->by_speed);
        for (size_t i = 0; i < count; i++) {
            page_cells(p, "%s", i ? "" : label_of("%g", *target).text);
            write_row(p, v, v->by_speed[i], v->by_speed[0]);
        }
    }
    page_end_table(p);
}

static void write_care_line(page *p, const view *v) {
    const label warning = caveats_label(v);
    if (*warning.text)
        page_line(p, TONE_PLAIN, "Read %s with care: %s.", data_label(v->record).text,
                  warning.text);
}

void write_standings(page *p, const view *v) {
    const ranked_points *s = &v->ranked;
    for (const point_group *g = s->groups; g < s->groups + s->group_count; g++)
        if (suits_a_paper(s, g))
            write_group(p, v, g);
    write_care_line(p, v);
}

static standing *standing_of(page *p, standing_list *all, const char *engine) {
    FOR_EACH (known, *all)
        if (text_equal(known->engine, engine))
            return known;
    return LIST_ADD(&p->arena, *all, NULL, (standing){engine, .lowest_ratio = 1})
               ? NULL
               : &all->items[all->count - 1];
}

static standing_list find_standings(page *p, view_list views) {
    standing_list all = {0};
    FOR_EACH (v, views) {
        const point_group *g = compared_group(v);
        FOR_EACH (engine, v->record->engines) {
            standing *own = standing_of(p, &all, engine->name);
            if (own)
                own->entered++;
        }
        const size_t count = g ? rank_engines(&v->ranked, g, leading_target(g), v->by_speed) : 0;
        for (size_t i = 0; i < count; i++) {
            const double ratio = v->by_speed[i]->qps / v->by_speed[0]->qps;
            standing *own = standing_of(p, &all, v->by_speed[i]->measured->engine);
            if (!own)
                return all;
            own->data_sets++;
            own->wins += i == 0 && v->ranked.engine_count > 1 &&
                         !level_rival(&v->ranked, g, *v->by_speed, leading_target(g));
            own->log_ratios += log(ratio);
            own->lowest_ratio = fmin(own->lowest_ratio, ratio);
        }
    }
    return all;
}

static double mean_ratio(const standing *s) {
    return s->data_sets ? exp(s->log_ratios / (double)s->data_sets) : 0;
}

void write_ratios(page *p, view_list views) {
    page_line(p, TONE_HEADING,
              "Each engine's speed as a ratio to the best, at a recall of 0.95, or of 0.9 where no "
              "engine reaches that, and at k = 10 or else the smallest k");
    page_columns(p, "<engine|data sets reached|clear wins|geometric mean|lowest");
    const standing_list all = find_standings(p, views);
    FOR_EACH (s, all) {
        page_cells(p, "%s|%zu of %zu|%zu", s->engine, s->data_sets, s->entered, s->wins);
        figure_cell(p, figure_if(s->data_sets, mean_ratio(s)), 1, 2);
        figure_cell(p, figure_if(s->data_sets, s->lowest_ratio), 1, 2);
    }
    page_end_table(p);
}

void write_win_bars(page *p, view_list views) {
    bar_list bars = {0};
    const standing_list all = find_standings(p, views);
    FOR_EACH (s, all) {
        const double ratio = mean_ratio(s);
        add_bar(p, &bars,
                (bar){label_of("%s%s", label_cut(s->engine, 64).text,
                               s->wins ? label_of(", fastest on %zu", s->wins).text : ""),
                      s->data_sets ? label_of("%.2f", ratio) : (label){"-"},
                      s->wins        ? BAR_CHOSEN
                      : s->data_sets ? BAR_PLAIN
                                     : BAR_FAINT,
                      .to = ratio});
    }
    page_line(p, TONE_HEADING, "Speed as a ratio to the best, over the data sets reached");
    write_bars(p, bars);
}

void write_summary_answer(page *p, view_list views) {
    label winners = {""};
    size_t won = 0;
    const standing_list all = find_standings(p, views);
    FOR_EACH (s, all) {
        won += s->wins;
        if (s->wins)
            text_list_add(winners.text, sizeof winners.text,
                          label_of("%s%s on %zu", label_cut(s->engine, 64).text,
                                   won == s->wins ? " is fastest" : "", s->wins)
                              .text);
    }
    const label rest = label_of("%zu ha%s no clear winner", views.count - won,
                                views.count - won == 1 ? "s" : "ve");
    page_line(p, TONE_ANSWER, "Of %zu data set%s, %s%s%s.", views.count, plural(views.count),
              winners.text, won && won < views.count ? ", and " : "",
              won < views.count ? rest.text : "");
}

void write_data_sets(page *p, view_list views) {
    const bool is_markdown = p->format == ANNVIL_REPORT_MARKDOWN;
    fputs(is_markdown ? "## annvil summary\n" : "", p->out);
    if (is_markdown || p->is_brief)
        write_summary_answer(p, views);
    FOR_EACH (v, views)
        (p->is_brief ? write_care_line : write_standings)(p, v);
    if (views.count > 1 || p->is_brief)
        write_ratios(p, views);
    if (!is_markdown && !p->is_brief)
        write_summary_answer(p, views);
}
