/* What a reader must know before trusting a benchmark's figures. */
#include "report/page.h"

static fault_counts faults_of(const timed_point *e) {
    return e->measured->faults ? *e->measured->faults : (fault_counts){0};
}

static bool has_wrong_ids(const timed_point *e) {
    return faults_of(e).repeated_ids > 0 || faults_of(e).unknown_ids.value > 0;
}

static bool has_faults(const timed_point *e) {
    return has_wrong_ids(e) || faults_of(e).short_lists > 0;
}

/* A sweep starts where an engine looks at fewer than k rows, and nobody would pick that setting. */
static bool is_short_by_low_effort(const ranked_points *s, const timed_point *e) {
    if (reaches(e, recall_targets[0]) || has_wrong_ids(e))
        return false;
    for (const timed_point *other = s->points; other < s->points + s->point_count; other++)
        if (other->engine == e->engine && other->recall > e->recall && !has_faults(other))
            return true;
    return false;
}

typedef struct caveats {
    size_t failures, faulty, gravely_faulty, noisy, departures;
} caveats;

static caveats count_caveats(const view *v) {
    const protocol_info *protocol = v->record->protocol;
    caveats count = {.failures = v->record->failures.count,
                     .departures = protocol ? protocol->departures.count : 0};
    for (size_t i = 0; i < v->ranked.point_count; i++) {
        const timed_point *e = &v->ranked.points[i];
        count.faulty += has_faults(e);
        count.gravely_faulty += has_faults(e) && !is_short_by_low_effort(&v->ranked, e);
        count.noisy += e->measured->noisy;
    }
    return count;
}

label caveats_label(const view *v) {
    const caveats count = count_caveats(v);
    label list = {""};
    list_count(&list, count.failures, "failed configuration", "");
    list_count(&list, count.gravely_faulty, "point", " with faulty answers");
    /* Other reports are about recall, and mark a noisy speed in its own cell. */
    list_count(&list, v->record->kind == OF_BENCH ? count.noisy : 0, "noisy point", "");
    list_count(&list, count.departures, "departure", " from the protocol");
    return list;
}

static label stage_label(const measurement *m) {
    return !m->k ? (label){"build"}
           : m->load == LOAD_ANY
               ? label_of("search, k=%u", m->k)
               : label_of("search, k=%u, %s", m->k, load_label(conditions_of(m)).text);
}

static void write_failures(page *p, const annvil_record *r) {
    page_line(p, TONE_HEADING, "Failed configurations");
    page_columns(p, "<engine|<setting|<during|<kind|<reason");
    FOR_EACH (failure, r->failures) {
        const measurement tried = failed_point(failure);
        page_cells(p, "%s|%s|%s|%s|%s", engine_label(r, failure->engine).text,
                   configuration_label(&tried).text, stage_label(&tried).text, failure->kind,
                   failure->reason);
    }
    page_end_table(p);
}

static void write_engine_faults(page *p, const view *v, size_t engine) {
    const ranked_points *s = &v->ranked;
    fault_counts max = {0};
    size_t points = 0, faulty = 0;
    for (const timed_point *e = s->points; e < s->points + s->point_count; e++) {
        if (e->engine != engine)
            continue;
        points++;
        faulty += has_faults(e);
        max.repeated_ids = max_u64(max.repeated_ids, faults_of(e).repeated_ids);
        max.short_lists = max_u64(max.short_lists, faults_of(e).short_lists);
        max.unknown_ids.value = fmax(max.unknown_ids.value, faults_of(e).unknown_ids.value);
    }
    if (!faulty)
        return;
    page_cells(p, "%s|%zu of %zu|%s|%s|%s", engine_label(v->record, s->engines[engine]).text,
               faulty, points, count_label(max.repeated_ids).text,
               count_label(max.short_lists).text, rounded_label(max.unknown_ids.value).text);
}

void write_caveats(page *p, const view *v) {
    const caveats count = count_caveats(v);
    if (count.failures)
        write_failures(p, v->record);
    if (p->is_brief ? count.gravely_faulty : count.faulty) {
        page_line(p, TONE_HEADING, "Faults in the answers");
        page_columns(p, "<engine|points|repeated ids|short lists|unknown ids");
        for (size_t engine = 0; engine < v->ranked.engine_count; engine++)
            write_engine_faults(p, v, engine);
        page_end_table(p);
        page_line(p, TONE_PLAIN, "Each figure is the most at any one point. All count as misses.");
    }
    if (count.noisy && !p->is_brief) { /* the answer counts them */
        page_line(p, TONE_HEADING, "Noise");
        page_line(p, TONE_PLAIN,
                  "The machine was noisy during %zu of %zu points. Their recall stands; for their "
                  "speed, measure again on an idle machine.",
                  count.noisy, v->ranked.point_count);
    }
    if (count.departures) {
        page_line(p, TONE_HEADING, "Departures from the protocol");
        FOR_EACH (departure, v->record->protocol->departures)
            page_item(p, *departure);
    }
}
