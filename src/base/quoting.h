/* Words of a command line that a user may paste into a shell. */
#pragma once

#include "base/arena.h"

/* In single quotes, unless it needs none. Empty if memory runs out, which the arena remembers. */
const char *shell_quoted(arena *a, const char *word);
/* The length of the first word of a line whose words were quoted so. */
size_t shell_word_length(const char *line);
