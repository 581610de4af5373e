#include "base/quoting.h"
#include "report/page.h"

#define GAP 2

/* Returns as much of `*text` as fits, up to a space if there is one, and moves past it. */
static const char *take_line(page *p, const char **text, size_t width) {
    const char *start = *text, *end = start, *space = NULL;
    for (size_t used = 0; *end && (used < width || continues_character(*end)); end++) {
        used += !continues_character(*end);
        space = *end == ' ' && end > start ? end : space;
    }
    end = *end && *end != ' ' && space ? space : end;
    *text = end + strspn(end, " ");
    return text_or(arena_format(&p->arena, "%.*s", (int)(end - start), start), "");
}

void put_folded(page *p, const char *text, size_t column) {
    page_text(p, take_line(p, &text, p->is_brief ? SCREEN_WIDTH - column : SIZE_MAX));
    while (*text) {
        fprintf(p->out, "\n%*s", (int)column, "");
        page_text(p, take_line(p, &text, SCREEN_WIDTH - column));
    }
}

void put_folded_command(page *p, const char *command) {
    size_t column = 1;
    fputc(' ', p->out);
    while (*command) {
        size_t length = shell_word_length(command);
        /* A flag stays with its value. */
        if (*command == '-' && command[length] && command[length + 1] != '-')
            length += 1 + shell_word_length(command + length + 1);
        const char *words = text_or(arena_format(&p->arena, "%.*s", (int)length, command), "");
        if (column > 1 && column + strlen("  \\") + text_width(words) > SCREEN_WIDTH) {
            fputs(" \\\n     ", p->out);
            column = 5;
        }
        fputc(' ', p->out);
        page_text(p, words);
        column += 1 + text_width(words);
        command += length + strspn(command + length, " ");
    }
    fputc('\n', p->out);
}

static size_t longest_word(const char *text) {
    size_t longest = 0;
    for (size_t length; *text; text += length + (text[length] == ' ')) {
        length = strcspn(text, " ");
        longest = max_u64(longest, length);
    }
    return longest;
}

/* Narrows first the columns whose cells can be folded at a space, and only then the widest. */
static void fit_to_screen(const page *p, size_t *widths) {
    size_t words[MAX_COLUMNS] = {0}, total = GAP * p->columns;
    for (size_t i = 0; i < p->cells.count; i++)
        words[i % p->columns] = max_u64(words[i % p->columns], longest_word(p->cells.items[i]));
    for (size_t column = 0; column < p->columns; column++)
        total += widths[column];
    for (; total > SCREEN_WIDTH; total--) {
        size_t loosest = 0, widest = 0;
        for (size_t column = 0; column < p->columns; column++) {
            loosest = widths[column] + words[loosest] > widths[loosest] + words[column] ? column
                                                                                        : loosest;
            widest = widths[column] > widths[widest] ? column : widest;
        }
        widths[widths[loosest] > words[loosest] ? loosest : widest]--;
    }
}

/* Writes the next line of each cell of a row. Returns whether any has more. */
static bool write_row_line(page *p, const char **cells, const size_t *widths) {
    bool has_more = false;
    int owed = 0; /* padding is held back until text follows it */
    for (size_t column = 0; column < p->columns; column++) {
        const char *line = take_line(p, &cells[column], widths[column]);
        const int padding = (int)(widths[column] - text_width(line));
        owed += GAP + (p->left_aligned[column] ? 0 : padding);
        if (*line) {
            fprintf(p->out, "%*s", owed, "");
            page_text(p, line);
            owed = 0;
        }
        owed += p->left_aligned[column] ? padding : 0;
        has_more |= *cells[column] != '\0';
    }
    fputc('\n', p->out);
    return has_more;
}

void write_text_table(page *p) {
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < p->cells.count; i++)
        widths[i % p->columns] = max_u64(widths[i % p->columns], text_width(p->cells.items[i]));
    if (p->is_brief)
        fit_to_screen(p, widths);
    for (size_t first = 0; p->columns && first + p->columns <= p->cells.count; first += p->columns)
        while (write_row_line(p, p->cells.items + first, widths)) {
        }
    p->has_text = true;
}
