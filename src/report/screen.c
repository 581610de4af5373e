#include "base/quoting.h"
#include "report/page.h"

#define GAP 2
#define CODE_INDENT 6

uint32_t annvil_line_width(void) {
    const long asked = strtol(text_or(getenv("COLUMNS"), ""), NULL, 10);
    return asked > SCREEN_WIDTH ? (uint32_t)min_u64((uint64_t)asked, INT32_MAX) : SCREEN_WIDTH;
}

/* Returns the words of `*text` that fit, and moves past them. The first is taken whole even if it
 * is too long, since half a path or half a figure is of no use. */
static const char *take_line(page *p, const char **text, size_t width) {
    const char *start = *text, *end = start, *space = NULL;
    for (size_t used = 0; *end && (used < width || continues_character(*end)); end++) {
        used += !continues_character(*end);
        space = *end == ' ' && end > start ? end : space;
    }
    end = *end && *end != ' ' && space ? space : end + strcspn(end, " ");
    *text = end + strspn(end, " ");
    return text_or(arena_format(&p->arena, "%.*s", (int)(end - start), start), "");
}

void put_folded(page *p, const char *text, size_t column) {
    if (!p->width) {
        page_text(p, text);
        return;
    }
    for (bool is_first = true; *text; is_first = false) {
        const char *line = take_line(p, &text, p->width - column);
        const bool fits = column + text_width(line) <= p->width;
        if (!is_first || (!fits && column > 0))
            fprintf(p->out, "\n%*s", fits ? (int)column : 0, "");
        page_text(p, line);
    }
}

/* A flag stays with its value, if the two fit on a line. */
static size_t command_piece(const char *command, size_t room) {
    const size_t length = shell_word_length(command);
    if (*command != '-' || !command[length] || command[length + 1] == '-')
        return length;
    const size_t both = length + 1 + shell_word_length(command + length + 1);
    return both <= room ? both : length;
}

/* Up to the next space at which a new line changes nothing: in brackets, and outside strings and
 * comments. */
static size_t program_piece(const char *code, int *depth) {
    size_t length = strspn(code, " ");
    for (char quote = 0; code[length] && (quote || code[length] != ' ' || *depth <= 0); length++) {
        const char c = code[length];
        if (quote) {
            length += c == '\\' && code[length + 1];
            quote = c == quote ? '\0' : quote;
        } else if (c == '#' || (c == '-' && code[length + 1] == '-')) {
            return strlen(code);
        } else if (c == '"' || c == '\'') {
            quote = c;
        } else {
            *depth += (strchr("([{", c) != NULL) - (strchr(")]}", c) != NULL);
        }
    }
    return length;
}

void put_folded_code(page *p, const char *code) {
    const bool is_command = strncmp(code, "annvil ", strlen("annvil ")) == 0;
    const char *ending = is_command ? " \\" : "";
    const size_t width = p->width - strlen(ending);
    int depth = *code && code[strlen(code) - 1] == ';'; /* SQL may be folded outside brackets too */
    for (size_t column = 0; *code;) {
        const size_t length =
            is_command ? command_piece(code, width - CODE_INDENT) : program_piece(code, &depth);
        const char *piece = text_or(arena_format(&p->arena, "%.*s", (int)length, code), "");
        size_t spaces = column ? 1 : GAP;
        if (column && column + spaces + text_width(piece) > width) {
            fprintf(p->out, "%s\n", ending);
            spaces = CODE_INDENT + text_width(piece) <= width ? CODE_INDENT : 0;
            column = 0;
        }
        fprintf(p->out, "%*s", (int)spaces, "");
        page_text(p, piece);
        column += spaces + text_width(piece);
        code += length + strspn(code + length, " ");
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
    for (; total > p->width; total--) {
        size_t loosest = 0, widest = 0;
        for (size_t column = 0; column < p->columns; column++) {
            loosest = widths[column] + words[loosest] > widths[loosest] + words[column] ? column
                                                                                        : loosest;
            widest = widths[column] > widths[widest] ? column : widest;
        }
        widths[widths[loosest] > words[loosest] ? loosest : widest]--;
    }
}

/* Writes the next line of each cell of a row. Returns whether any has more. After a word that is
 * wider than its column, the other cells go on below, each still under its heading. */
static bool write_row_line(page *p, const char **cells, const size_t *widths) {
    bool has_more = false;
    size_t start = GAP, written = 0;
    for (size_t column = 0; column < p->columns; start += widths[column++] + GAP) {
        const char *line = take_line(p, &cells[column], widths[column]);
        const size_t width = text_width(line);
        has_more |= *cells[column] != '\0';
        if (!*line)
            continue;
        size_t from = start;
        if (!p->left_aligned[column] && width < widths[column])
            from += widths[column] - width;
        if (from + width > p->width)
            from = width < p->width ? p->width - width : 0;
        if (written && written + GAP > from) {
            fputc('\n', p->out);
            written = 0;
        }
        fprintf(p->out, "%*s", (int)(from - written), "");
        page_text(p, line);
        written = from + width;
    }
    fputc('\n', p->out);
    return has_more;
}

void write_text_table(page *p) {
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < p->cells.count; i++)
        widths[i % p->columns] = max_u64(widths[i % p->columns], text_width(p->cells.items[i]));
    fit_to_screen(p, widths);
    for (size_t first = 0; p->columns && first + p->columns <= p->cells.count; first += p->columns)
        while (write_row_line(p, p->cells.items + first, widths)) {
        }
    p->has_text = true;
}
