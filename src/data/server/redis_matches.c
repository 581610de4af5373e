/* The truth's side of a filter on Redis. The server could list the matches only by an exact search
 * for all of them, and by rules of its own. */
#include "data/server/redis_filter.h"

#include "base/text.h"

#define READ_AT_ONCE 16384
#define MOST_LISTED_NAMES 100

/* In this order, AND is the least of its parts and OR the greatest. */
typedef enum verdict { FAILS, UNKNOWN, HOLDS } verdict;

typedef struct matching {
    const server_filter *filter;
    row_term *terms;
    uint64_t row;
    json_t *attributes; /* of that row */
    bool lacks_one;     /* of those that the filter names */
    json_t *named;      /* each of those, and whether any element has it */
    json_t *seen;       /* other names, for a message */
    annvil_error mismatch;
    uint64_t hidden; /* matches that lack one */
} matching;

/* A null, also if the attribute is missing or of another type than `wanted`. */
static cell attribute(matching *m, const char *name, cell_type wanted) {
    const json_t *value = json_object_get(m->attributes, name);
    if (value || !json_object_get(m->named, name))
        json_object_set_new_nocheck(m->named, name, json_boolean(value));
    m->lacks_one |= !value;
    if (!value || json_is_null(value))
        return (cell){.type = VALUE_NULL};
    const cell found = {.type = json_is_string(value)    ? VALUE_TEXT
                                : json_is_boolean(value) ? VALUE_BOOLEAN
                                                         : VALUE_REAL,
                        .number = json_is_true(value) ? 1 : json_number_value(value),
                        .text = json_string_value(value)};
    if (wanted == VALUE_NULL || (!json_is_array(value) && !json_is_object(value) &&
                                 found.type == (wanted == VALUE_INTEGER ? VALUE_REAL : wanted)))
        return found;
    error_set(&m->mismatch, "its attribute '%s' cannot be compared with %s", name,
              cell_type_plural(wanted));
    return (cell){.type = VALUE_NULL};
}

static verdict compare(matching *m, const condition *c, const literal *given) {
    const cell value = attribute(m, c->column, given->type);
    if (value.type == VALUE_NULL || given->type == VALUE_NULL)
        return UNKNOWN;
    const double number = (double)given->number; /* which is all that Redis has */
    const int order = value.text ? strcmp(value.text, given->text)
                                 : (value.number > number) - (value.number < number);
    return c->outcomes & (order < 0 ? IF_LESS : order > 0 ? IF_GREATER : IF_EQUAL) ? HOLDS : FAILS;
}

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
static verdict evaluate(matching *m, const condition *c) {
    if (c->kind == CONDITION_IS_NULL)
        return attribute(m, c->column, VALUE_NULL).type == VALUE_NULL ? HOLDS : FAILS;
    const bool is_and = c->kind == CONDITION_AND;
    verdict all = is_and ? HOLDS : FAILS;
    for (size_t i = 0; i < c->part_count + c->literal_count; i++) {
        const verdict one =
            c->part_count ? evaluate(m, &c->parts[i]) : compare(m, c, &c->literals[i]);
        all = (one < all) == is_and ? one : all;
    }
    return c->kind == CONDITION_NOT ? (verdict)(HOLDS - all) : all;
}

/* The term that the element belongs to, or ID_ABSENT. */
static uint64_t term_of_element(matching *m) {
    const server_filter *f = m->filter;
    uint64_t term = 0;
    if (f->label) {
        char digits[LABEL_DIGITS];
        const cell value = attribute(m, f->label, f->label_type);
        const char *text = value.type == VALUE_NULL ? NULL : label_text(&value, digits);
        term = text ? id_list_find(&f->labels, text, strlen(text)) : ID_ABSENT;
    }
    return !f->where || evaluate(m, f->where) == HOLDS ? term : ID_ABSENT;
}

static annvil_status test_element(void *state, const field *fields, size_t count,
                                  annvil_error *err) {
    matching *m = state;
    if (count != 1)
        return fail_reply(err);
    m->attributes =
        fields->data ? json_loadb(fields->data, fields->size, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    m->lacks_one = false;
    const uint64_t term = term_of_element(m), row = m->row++;
    if (json_object_size(m->seen) < MOST_LISTED_NAMES)
        json_object_update_missing(m->seen, m->attributes);
    json_decref(m->attributes);
    m->hidden += term != ID_ABSENT && m->lacks_one;
    return term == ID_ABSENT ? ANNVIL_OK : term_add(&m->terms[term], row, err);
}

static annvil_status judge_names(matching *m, const char *set_name, annvil_error *err) {
    char known[600] = "";
    const char *name;
    json_t *value;
    json_object_foreach(m->named, name, value) {
        if (json_is_false(value))
            error_set(&m->mismatch, "no element has the attribute '%.100s'", name);
    }
    if (!*m->mismatch.message)
        return ANNVIL_OK;
    json_object_foreach(m->seen, name, value) {
        text_list_add(known, sizeof known, name);
    }
    return fail(err, ANNVIL_E_MISMATCH, "%s: %s; its attributes are %s", set_name,
                m->mismatch.message, *known ? known : "none");
}

annvil_status redis_find_matches(redis_set *set, const server_filter *f, row_term *terms, task *t) {
    const annvil_vectors *source = &set->collection.base;
    matching m = {f, terms, .named = json_object(), .seen = json_object()};
    annvil_status status = m.named && m.seen ? ANNVIL_OK : fail_memory(t->err);
    while (m.row < source->rows && !status) {
        const element_request asked = {"VGETATTR", NULL, NULL, m.row,
                                       min_u64(READ_AT_ONCE, source->rows - m.row)};
        status = task_progress(t, "filtering", m.row, source->rows);
        if (!status)
            status = redis_each_element(set, &asked, &(row_reader){test_element, &m}, t->err);
    }
    if (!status)
        status = judge_names(&m, source->name, t->err);
    if (!status && m.hidden)
        task_warn(t,
                  "%s: %" PRIu64 " elements match, but lack an attribute that the filter names, so "
                  "Redis never returns them and they count as misses; store it as null",
                  source->name, m.hidden);
    json_decref(m.named);
    json_decref(m.seen);
    return status;
}
