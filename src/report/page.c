#include "report/page.h"

#include "report/escape.h"

#include <stdarg.h>

void page_text(const page *p, const char *text) {
    (p->format == ANNVIL_REPORT_MARKDOWN ? put_markdown
     : p->format == ANNVIL_REPORT_HTML   ? put_xml
     : p->format == ANNVIL_REPORT_LATEX  ? put_latex
                                         : put_plain)(p->out, text);
}

static const char *format_text(page *p, const char *format, va_list arguments) {
    char *text;
    return arena_adopt(&p->arena, format && vasprintf(&text, format, arguments) >= 0 ? text : NULL);
}

/* What goes before and after a piece of text, in each format. */
typedef struct wrapping {
    const char *text[2], *terminal[2], *markdown[2], *html[2];
} wrapping;

static const char *const latex_comment[] = {"% ", ""};

static const char *const *marks_of(const page *p, const wrapping *w) {
    const char *const *marks = p->format == ANNVIL_REPORT_MARKDOWN   ? w->markdown
                               : p->format == ANNVIL_REPORT_HTML     ? w->html
                               : p->format == ANNVIL_REPORT_TERMINAL ? w->terminal
                                                                     : w->text;
    return p->format == ANNVIL_REPORT_LATEX ? latex_comment : marks; /* its prose is the author's */
}

static void put_wrapped(page *p, const wrapping *w, const char *text, size_t column) {
    const char *const *marks = marks_of(p, w);
    fputs(marks[0] + (p->is_brief && !p->has_text && *marks[0] == '\n'), p->out);
    put_folded(p, text_or(text, ""), column);
    fprintf(p->out, "%s\n", marks[1]);
    p->has_text = true;
}

void page_line(page *p, tone t, const char *format, ...) {
    static const wrapping tones[] = {
        [TONE_PLAIN] = {{"", ""}, {"", ""}, {"\n", ""}, {"<p>", "</p>"}},
        [TONE_HEADING] = {{"\n", ""}, {"\n\033[1m", "\033[0m"}, {"\n### ", ""}, {"<h2>", "</h2>"}},
        [TONE_GOOD] = {{"\n", ""},
                       {"\n\033[1;32m", "\033[0m"},
                       {"\n**", "**"},
                       {"<p class=\"good\">", "</p>"}},
        [TONE_BAD] = {{"\n", ""},
                      {"\n\033[1;31m", "\033[0m"},
                      {"\n**", "**"},
                      {"<p class=\"bad\">", "</p>"}},
        [TONE_ANSWER] = {{"\n", ""}, {"\n\033[1m", "\033[0m"}, {"\n**", "**"}, {"<h1>", "</h1>"}}};
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_text(p, format, arguments);
    va_end(arguments);
    if (p->format == ANNVIL_REPORT_LATEX && t == TONE_HEADING)
        p->caption = text;
    else
        put_wrapped(p, &tones[t], text, 0);
}

/* Longer than any run of backticks in the text, which therefore cannot close it. */
static void put_fence(const page *p, const char *text) {
    size_t length = 3;
    for (const char *run = text; (run = strchr(run, '`')); run += strspn(run, "`"))
        length = max_u64(length, strspn(run, "`") + 1);
    while (length--)
        fputc('`', p->out);
    fputc('\n', p->out);
}

static void write_code(page *p, const char *text, const char *line_ends) {
    const bool is_markdown = p->format == ANNVIL_REPORT_MARKDOWN;
    const bool is_html = p->format == ANNVIL_REPORT_HTML;
    fputs(is_markdown ? "\n" : is_html ? "<pre>" : "", p->out);
    if (is_markdown)
        put_fence(p, text);
    for (const char *rest = text; *rest;) {
        const size_t length = strcspn(rest, line_ends);
        const char *line = text_or(arena_format(&p->arena, "%.*s", (int)length, rest), "");
        rest += length + (rest[length] != '\0');
        if (p->width) {
            put_folded_code(p, line);
        } else {
            (is_html ? put_xml : put_plain)(p->out, line);
            fputs(is_html && !*rest ? "" : "\n", p->out);
        }
    }
    if (is_markdown)
        put_fence(p, text);
    fputs(is_html ? "</pre>\n" : "", p->out);
    p->has_text = true;
}

void page_code(page *p, const char *text) {
    write_code(p, text, "");
}

void page_program(page *p, const char *text) {
    write_code(p, text, "\n");
}

void page_item(page *p, const char *text) {
    static const wrapping item = {
        {"  - ", ""}, {"  - ", ""}, {"\n- ", ""}, {"<p class=\"item\">", "</p>"}};
    put_wrapped(p, &item, text, 4);
}

void page_fact(page *p, const char *name, const char *format, ...) {
    static const wrapping value = {{"", ""}, {"", ""}, {"", ""}, {"<span>", "</span></p>"}};
    fprintf(p->out,
            p->format == ANNVIL_REPORT_MARKDOWN ? "- **%s** "
            : p->format == ANNVIL_REPORT_HTML   ? "<p class=\"fact\"><b>%s</b> "
                                                : "%-7s ",
            name);
    va_list arguments;
    va_start(arguments, format);
    put_wrapped(p, &value, format_text(p, format, arguments), max_u64(strlen(name), 7) + 1);
    va_end(arguments);
}

void page_warnings(page *p, text_list warnings) {
    FOR_EACH (warning, warnings)
        if (p->format == ANNVIL_REPORT_MARKDOWN)
            page_line(p, TONE_PLAIN, "Warning: %s", *warning);
}

void page_columns(page *p, const char *titles) {
    for (size_t length; *titles; titles += length + (titles[length] == '|')) {
        p->left_aligned[p->columns++] = *titles == '<';
        titles += *titles == '<';
        length = strcspn(titles, "|");
        page_cells(p, "%.*s", (int)length, titles);
    }
}

/* A cell is what the format up to its | prints beyond the cells before it, so a | in an argument
 * stays text. */
void page_cells(page *p, const char *format, ...) {
    for (size_t end = 0, printed = 0; end <= strlen(format); end++) {
        end += strcspn(format + end, "|");
        va_list arguments;
        va_start(arguments, format);
        const char *text =
            format_text(p, arena_format(&p->arena, "%.*s", (int)end, format), arguments);
        va_end(arguments);
        if (!text || !list_reserve(&p->arena, &p->cells, sizeof text))
            return;
        p->cells.items[p->cells.count++] = text + printed;
        printed = strlen(text) + 1;
    }
}

static void write_markdown_table(const page *p) {
    fputc('\n', p->out);
    for (size_t i = 0; i < p->cells.count; i++) {
        fputs("| ", p->out);
        page_text(p, p->cells.items[i]);
        fputs((i + 1) % p->columns ? " " : " |\n", p->out);
        for (size_t column = 0; i + 1 == p->columns && column <= i; column++)
            fprintf(p->out, "|%s%s",
                    p->left_aligned[column] ? ":--" : "--:", column == i ? "|\n" : "");
    }
}

static void write_html_table(const page *p) {
    fputs("<div class=\"scroll\"><table><thead>", p->out);
    for (size_t i = 0; i < p->cells.count; i++) {
        const size_t column = i % p->columns;
        const char *tag = i < p->columns ? "th" : "td";
        fprintf(p->out, "%s<%s%s>", column ? "" : "<tr>", tag,
                p->left_aligned[column] ? " class=\"text\"" : "");
        page_text(p, p->cells.items[i]);
        fprintf(p->out, "</%s>%s%s", tag, column + 1 == p->columns ? "</tr>\n" : "",
                i + 1 == p->columns ? "</thead><tbody>" : "");
    }
    fputs("</tbody></table></div>\n", p->out);
}

#define GROWTH_NOTE "* The growth of its process's memory, since the engine does not give its size."

static void write_latex_table(const page *p) {
    fputs("\\begin{table*}\n\\centering\\footnotesize\\setlength{\\tabcolsep}{4pt}\n\\caption{",
          p->out);
    page_text(p, text_or(p->caption, ""));
    fprintf(p->out, ".%s}\n\\smallskip\n\\begin{tabular}{", p->shows_growth ? " " GROWTH_NOTE : "");
    for (size_t column = 0; column < p->columns; column++)
        fputc(p->left_aligned[column] ? 'l' : 'r', p->out);
    fputs("}\n\\toprule\n", p->out);
    for (size_t i = 0; p->columns && i < p->cells.count; i++) {
        page_text(p, p->cells.items[i]);
        fputs((i + 1) % p->columns ? " & " : " \\\\\n", p->out);
        fputs(i + 1 == p->columns ? "\\midrule\n" : "", p->out);
    }
    fputs("\\bottomrule\n\\end{tabular}\n\\end{table*}\n", p->out);
}

void page_end_table(page *p) {
    if (!p->arena.failed && p->width)
        write_text_table(p);
    else if (!p->arena.failed)
        (p->format == ANNVIL_REPORT_MARKDOWN ? write_markdown_table
         : p->format == ANNVIL_REPORT_HTML   ? write_html_table
                                             : write_latex_table)(p);
    if (p->shows_growth && p->format != ANNVIL_REPORT_LATEX)
        page_line(p, TONE_PLAIN, GROWTH_NOTE);
    p->cells.count = p->columns = 0;
    p->shows_growth = false;
}
