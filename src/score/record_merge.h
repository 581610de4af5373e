/* Several records of the same data become one record of `bench`. */
#pragma once

#include "base/json.h"

/* `records` is a list of checked records, read from `paths`, and is changed along the way. */
annvil_status records_merge(json_t *records, const char *const *paths, task *t, json_t **merged);
