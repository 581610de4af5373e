#include "cli.h"

#include <ctype.h>
#include <string.h>

#define LONGEST 32
#define MOST_EDITS 2
#define SHORTEST_PREFIX 3

typedef struct guess {
    const char *name;
    size_t edits;
} guess;

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Two letters that changed places are one edit. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t edits[LONGEST + 1][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            edits[i][j] = i + j;
            if (i > 0 && j > 0)
                edits[i][j] =
                    least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                          edits[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits[i][j] = least(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    return edits[a_length][b_length];
}

static void consider(guess *best, const char *word, const char *name) {
    word += strspn(word, "-");
    const char *bare = name + strspn(name, "-");
    const size_t length = least(strcspn(word, "="), LONGEST);
    size_t edits = count_edits(word, length, bare, least(strlen(bare), LONGEST));
    if (length >= SHORTEST_PREFIX && strncmp(word, bare, length) == 0)
        edits = least(edits, MOST_EDITS);
    if (edits < best->edits && 2 * edits <= length)
        *best = (guess){name, edits};
}

const char *likely_flag(const command *cmd, const char *word) {
    guess best = {NULL, MOST_EDITS + 1};
    for (const option_use *use = cmd->options; use->id; use++)
        consider(&best, word, flags[use->id].name);
    return best.name;
}

const char *likely_command(const char *word) {
    guess best = {NULL, MOST_EDITS + 1};
    for (const command *const *cmd = commands; *cmd; cmd++)
        consider(&best, word, (*cmd)->name);
    return best.name;
}
