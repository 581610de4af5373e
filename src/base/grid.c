#include "base/grid.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define MAX_COMBINATIONS 10000

bool params_list_has(params_list list, const params *wanted) {
    FOR_EACH (known, list)
        if (params_equal(known, wanted))
            return true;
    return false;
}

annvil_status grid_text_name(const char *text, parameter_name *name, annvil_error *err) {
    snprintf(name->text, sizeof name->text, "%.*s", (int)strcspn(text, "="), text);
    return strchr(text, '=')
               ? ANNVIL_OK
               : fail(err, ANNVIL_E_USAGE,
                      "'%s' is not a setting; write NAME=VALUE, as in ef=64,128", text);
}

named_values *grid_find(named_values_list grid, const char *name) {
    FOR_EACH (named, grid)
        if (strcmp(named->name, name) == 0)
            return named;
    return NULL;
}

/* NULL if the text is empty or not UTF-8. */
static json_t *value_of_text(const char *text, size_t length) {
    json_t *value = json_loadb(text, length, JSON_DECODE_ANY, NULL);
    if (json_is_number(value) || json_is_boolean(value))
        return value;
    json_decref(value);
    uint64_t padded; /* JSON has no leading zeros */
    if (text_to_u64(text, length, &padded) && padded <= INT64_MAX)
        return json_integer((json_int_t)padded);
    return length ? json_stringn(text, length) : NULL;
}

static annvil_status add_once(arena *a, named_values *named, param_value value, annvil_error *err) {
    FOR_EACH (known, named->values)
        if (param_values_equal(*known, value))
            return ANNVIL_OK;
    return LIST_ADD(a, named->values, err, value);
}

annvil_status grid_add(arena *a, named_values_list *grid, const char *name, const char *text,
                       annvil_error *err) {
    if (!grid_find(*grid, name))
        TRY(LIST_ADD(a, *grid, err, (named_values){.name = name}));
    for (const char *at = strchr(text, '='); *at; at += strcspn(at, ",")) {
        at += 1 + strspn(at + 1, " ");
        json_t *json = value_of_text(at, strcspn(at, ","));
        if (!json)
            return fail(err, ANNVIL_E_USAGE, "'%s' has a value that is empty, or not UTF-8", text);
        const param_value value = param_of_json(a, json);
        json_decref(json);
        TRY(a->failed ? fail_memory(err) : add_once(a, grid_find(*grid, name), value, err));
    }
    return ANNVIL_OK;
}

annvil_status grid_expand(arena *a, named_values_list grid, const params *base,
                          params_list *combinations, annvil_error *err) {
    uint64_t count = 1;
    FOR_EACH (named, grid)
        count = size_product(count, named->values.count);
    if (count > MAX_COMBINATIONS)
        return fail(err, ANNVIL_E_USAGE, "the sweep is past the limit of %d settings",
                    MAX_COMBINATIONS);
    *combinations = (params_list){0};
    for (uint64_t i = 0; i < count; i++) {
        params combination = *base;
        uint64_t stride = count;
        FOR_EACH (named, grid) {
            stride /= named->values.count;
            if (!params_set(&combination, named->name,
                            named->values.items[i / stride % named->values.count]))
                return fail(err, ANNVIL_E_USAGE, "a setting may have up to %d values", MAX_PARAMS);
        }
        TRY(LIST_ADD(a, *combinations, err, combination));
    }
    return ANNVIL_OK;
}
