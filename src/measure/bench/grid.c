/* --set, read against the parameters that a worker declares. */
#include "measure/bench/bench.h"

#include "base/text.h"

#include <strings.h>

#define MOST_SETTINGS 10000

bool list_has(const json_t *list, const json_t *value) {
    size_t i = 0;
    while (i < json_array_size(list) && !json_equal(json_array_get(list, i), value))
        i++;
    return i < json_array_size(list);
}

static bool is_name(const json_t *known, const char *name) {
    return json_is_string(known) && strcasecmp(json_string_value(known), name) == 0;
}

const json_t *grid_find_parameter(const json_t *hello, const char *name) {
    size_t i, j;
    json_t *declared, *alias;
    json_array_foreach(json_object_get(hello, "parameters"), i, declared) {
        bool matches = is_name(json_object_get(declared, "name"), name);
        json_array_foreach(json_object_get(declared, "aliases"), j, alias) {
            matches |= is_name(alias, name);
        }
        if (matches && json_string_at(declared, "name") && json_string_at(declared, "at"))
            return declared;
    }
    return NULL;
}

/* A number or a boolean if it reads as one, and otherwise text. */
static json_t *value_of(const char *text, size_t length) {
    json_t *value = json_loadb(text, length, JSON_DECODE_ANY, NULL);
    if (json_is_number(value) || json_is_boolean(value))
        return value;
    json_decref(value);
    return json_stringn(text, length);
}

static annvil_status add_values(const char *text, json_t *values, annvil_error *err) {
    for (const char *at = strchr(text, '='); *at;) {
        at += 1 + strspn(at + 1, " ");
        const size_t length = strcspn(at, ",");
        json_t *value = length ? value_of(at, length) : NULL;
        if (!value)
            return fail(err, ANNVIL_E_USAGE, "'%s' has a value that is empty, or not UTF-8", text);
        if (list_has(values, value))
            json_decref(value);
        else
            TRY(json_push(values, value, err));
        at += length;
    }
    return ANNVIL_OK;
}

/* Takes the texts that start with the entrant's name, or else those that name no engine. */
static annvil_status collect(const bench *b, const entrant *e, bool own, bool *used,
                             json_t *lists) {
    annvil_error *err = b->task->err;
    const size_t prefix = own ? strlen(e->name) + 1 : 0;
    for (const char *const *text = b->options.settings; text && *text; text++, used++) {
        const size_t length = strcspn(*text, "=");
        if (!(*text)[length])
            return fail(err, ANNVIL_E_USAGE,
                        "'%s' is not a setting; write NAME=VALUE, as in ef=64,128", *text);
        if (own && (length <= prefix || strncasecmp(*text, e->name, prefix - 1) != 0 ||
                    (*text)[prefix - 1] != '.'))
            continue;
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)(length - prefix), *text + prefix);
        const json_t *declared = grid_find_parameter(e->hello, name);
        if (!declared)
            continue;
        const char *known = json_string_at(declared, "name");
        if (!json_object_get(lists, known))
            TRY(json_put(lists, known, json_array(), err));
        TRY(add_values(*text, json_object_get(lists, known), err));
        *used = true;
    }
    return ANNVIL_OK;
}

static annvil_status sort_by_time(const entrant *e, json_t *lists, json_t *named,
                                  annvil_error *err) {
    const char *name;
    json_t *values;
    json_object_foreach(lists, name, values) {
        const json_t *at = json_object_get(grid_find_parameter(e->hello, name), "at");
        TRY(json_put(json_object_get(named, is_name(at, "build") ? "build" : "search"), name,
                     json_incref(values), err));
    }
    return ANNVIL_OK;
}

annvil_status grid_named(const bench *b, const entrant *e, bool *used, json_t *named) {
    annvil_status status =
        json_merge(named, json_pack("{s{} s{}}", "build", "search"), b->task->err);
    for (int own = 0; own <= 1 && !status; own++) {
        json_t *lists = json_object();
        status = collect(b, e, own, used, lists);
        if (!status)
            status = sort_by_time(e, lists, named, b->task->err);
        json_decref(lists);
    }
    return status;
}

annvil_status grid_expand(const json_t *lists, json_t **settings, annvil_error *err) {
    const char *name;
    json_t *values;
    uint64_t count = 1;
    json_object_foreach((json_t *)lists, name, values) {
        count = size_product(count, json_array_size(values));
    }
    *settings = json_array();
    if (count > MOST_SETTINGS)
        return fail(err, ANNVIL_E_USAGE, "the sweep is past the limit of %d settings",
                    MOST_SETTINGS);
    for (uint64_t i = 0; i < count; i++) {
        json_t *combination = json_object();
        TRY(json_push(*settings, combination, err));
        uint64_t stride = count;
        json_object_foreach((json_t *)lists, name, values) {
            stride /= json_array_size(values);
            TRY(json_put(combination, name,
                         json_incref(json_array_get(values, i / stride % json_array_size(values))),
                         err));
        }
    }
    return ANNVIL_OK;
}
