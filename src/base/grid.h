/* Lists of values for named parameters, as NAME=V1,V2 texts give them, and their combinations. */
#pragma once

#include "base/params.h"

typedef LIST_OF(params) params_list;

typedef struct named_values {
    const char *name;
    LIST_OF(param_value) values;
} named_values;

typedef LIST_OF(named_values) named_values_list;

typedef struct parameter_name {
    char text[128];
} parameter_name;

bool params_list_has(params_list list, const params *wanted);

/* What stands before the "=", which the text must have. */
annvil_status grid_text_name(const char *text, parameter_name *name, annvil_error *err);
/* NULL if the grid has no values under that name. */
named_values *grid_find(named_values_list grid, const char *name);
/* Adds the values after the text's "=" under `name`, which it borrows, but for those that are
 * there. Each is a number or a boolean if it reads as one, and otherwise a string. */
annvil_status grid_add(arena *a, named_values_list *grid, const char *name, const char *text,
                       annvil_error *err);
/* Every combination of the values, set over `base`. The last name's values change fastest. */
annvil_status grid_expand(arena *a, named_values_list grid, const params *base,
                          params_list *combinations, annvil_error *err);
