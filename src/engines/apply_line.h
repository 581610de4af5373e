#pragma once

#include "engines/engine.h"

/* What a user writes to search at that setting: code for the index's library or server, or else
 * annvil's flags. A JSON null if the engine has no effort to set. */
json_t *line_to_apply(const annvil_index *index, const setting *s);
