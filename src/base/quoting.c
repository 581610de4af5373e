#include "base/quoting.h"

#include <string.h>

const char *shell_quoted(arena *a, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@";
    if (!word[strspn(word, plain)])
        return word;
    char *quoted = arena_alloc(a, 4 * strlen(word) + 3, 1), *end = quoted;
    if (!quoted)
        return "";
    *end++ = '\'';
    for (; *word; word++) {
        end = *word == '\'' ? stpcpy(end, "'\\'") : end;
        *end++ = *word;
    }
    memcpy(end, "'", 2);
    return quoted;
}

size_t shell_word_length(const char *line) {
    size_t length = 0;
    for (bool is_quoted = false; line[length] && (is_quoted || line[length] != ' '); length++) {
        is_quoted ^= line[length] == '\'';
        length += !is_quoted && line[length] == '\\' && line[length + 1];
    }
    return length;
}
