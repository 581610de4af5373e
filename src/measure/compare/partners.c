/* Which old point stands against which new one. An engine, a build or a load tells points apart
 * only where a record has several: otherwise it is the very thing that was changed. */
#include "measure/compare/compare.h"

static bool same_load(const json_t *a, const json_t *b) {
    const conditions ours = conditions_of(a), theirs = conditions_of(b);
    /* A number of clients was asked for, while "all threads" depends on the machine. */
    return ours.load == theirs.load && ours.rate == theirs.rate &&
           (ours.load != LOAD_CLIENTS || ours.threads == theirs.threads);
}

void survey_side(side *s) {
    const json_t *first = json_array_get(s->points, 0);
    size_t i;
    json_t *entry;
    /* An engine that failed throughout has no points, and must not leave its place to another. */
    s->several_engines = json_array_size(json_object_get(s->record, "engines")) > 1;
    json_array_foreach(s->points, i, entry) {
        s->several_engines |= !same_member(first, entry, "engine");
        s->several_loads |= !same_load(first, entry);
    }
}

bool same_series(const record_pair *c, const json_t *old, const json_t *new) {
    return same_member(old, new, "k") &&
           (!(c->old.several_engines || c->new.several_engines) ||
            same_member(old, new, "engine")) &&
           (!(c->old.several_loads || c->new.several_loads) || same_load(old, new));
}

/* Whether the point's engine was also measured with another `key`, at the same k. */
static bool has_other(const side *s, const json_t *entry, const char *key) {
    size_t i;
    json_t *other;
    json_array_foreach(s->points, i, other) {
        if (same_member(entry, other, "engine") && same_member(entry, other, "k") &&
            !same_member(entry, other, key))
            return true;
    }
    return false;
}

static bool is_default(const json_t *entry) {
    return json_is_true(json_object_get(entry, "at_default"));
}

/* The results that `score` rated have no setting that annvil knows. */
static bool is_scored(const json_t *entry) {
    return !json_string_at(entry, "engine");
}

static bool stands_for_record(const side *s, const json_t *entry) {
    return is_default(entry) || !has_other(s, entry, "search");
}

bool are_partners(const record_pair *c, const json_t *old, const json_t *new) {
    if (!same_series(c, old, new))
        return false;
    /* Defaults pair even if they differ, since they are what users of the two indexes get. */
    const bool settings_pair = same_member(old, new, "search") ||
                               (is_default(old) && is_default(new)) ||
                               (is_scored(old) && stands_for_record(&c->new, new)) ||
                               (is_scored(new) && stands_for_record(&c->old, old));
    return settings_pair && (same_member(old, new, "build") || !(has_other(&c->old, old, "build") ||
                                                                 has_other(&c->new, new, "build")));
}

json_t *describe_series(const json_t *entry) {
    return json_pack("{sO? sO ss sO? sO?}", "engine", json_object_get(entry, "engine"), "k",
                     json_object_get(entry, "k"), "load", load_names[conditions_of(entry).load],
                     "threads", json_object_get(entry, "threads"), "rate",
                     json_object_get(entry, "rate"));
}
