/* Recall against speed in characters: a letter for each engine's front. */
#include "report/page.h"
#include "report/plots/axes.h"

#define ROWS 14
#define COLUMNS 66
#define MARGIN 12
#define LETTERS 26

typedef struct canvas {
    char marks[ROWS][COLUMNS + 1];
    axis x, y;
} canvas;

static char letter_of(size_t engine) {
    return engine < LETTERS ? (char)('A' + engine) : '?';
}

static size_t column_of(const canvas *c, double recall) {
    return (size_t)lround(axis_place(&c->x, recall) * (COLUMNS - 1));
}

static size_t row_of(const canvas *c, double qps) {
    return (size_t)lround((1 - axis_place(&c->y, qps)) * (ROWS - 1));
}

static void put_mark(const page *p, char mark) {
    /* Blue, orange and so on: the 256-colour neighbours of the page's palette. */
    static const int colours[] = {32, 208, 36, 175, 178, 75, 99, 245};
    if (p->format == ANNVIL_REPORT_TERMINAL && mark >= 'A' && mark <= 'Z')
        fprintf(p->out, "\033[1;38;5;%dm%c\033[0m", colours[(mark - 'A') % COUNT_OF(colours)],
                mark);
    else
        fputc(mark, p->out);
}

static void draw_points(canvas *c, const point_group *shown) {
    memset(c->marks, ' ', sizeof c->marks);
    for (const timed_point *e = shown->points; e < shown->points + shown->count; e++) {
        char *mark = &c->marks[row_of(c, e->qps)][column_of(c, e->recall)];
        if (!e->on_engine_front)
            *mark = *mark == ' ' ? '.' : *mark;
        else if (*mark == ' ' || *mark == '.')
            *mark = letter_of(e->engine);
        else if (*mark != letter_of(e->engine))
            *mark = '*';
    }
}

static void write_row(const page *p, const canvas *c, size_t row) {
    label tick = {""};
    for (size_t i = 0; i < c->y.tick_count; i++)
        if (row_of(c, c->y.ticks[i]) == row)
            tick = tick_label(c->y.ticks[i]);
    fprintf(p->out, "%*s %c", MARGIN - 2, tick.text, *tick.text ? '+' : '|');
    size_t length = COLUMNS;
    while (length > 0 && c->marks[row][length - 1] == ' ')
        length--;
    for (size_t i = 0; i < length; i++)
        put_mark(p, c->marks[row][i]);
    fputc('\n', p->out);
}

static void write_recall_axis(const page *p, const canvas *c) {
    char line[COLUMNS + 1] = "";
    memset(line, '-', COLUMNS);
    for (size_t i = 0; i < c->x.tick_count; i++)
        line[column_of(c, c->x.ticks[i])] = '+';
    fprintf(p->out, "%*s%s\n", MARGIN, "+", line);
    int used = fprintf(p->out, "%*s", MARGIN - 4, "recall");
    for (size_t i = 0; i < c->x.tick_count; i++) {
        const label tick = label_of("%g", c->x.ticks[i]);
        const int start = MARGIN + (int)(column_of(c, c->x.ticks[i]) - strlen(tick.text) / 2);
        if (start > used)
            used += fprintf(p->out, "%*s%s", start - used, "", tick.text);
    }
    fputc('\n', p->out);
}

/* Parts an entry from the one before it, by a new line if it would not fit. */
static void begin_entry(const page *p, size_t *column, size_t width) {
    if (p->width && *column && *column + 1 + width > p->width) {
        fputc('\n', p->out);
        *column = 0;
    }
    *column += (size_t)fprintf(p->out, "%s", *column ? " " : p->width ? "  " : "") + width;
}

static void write_legend(page *p, const view *v, const point_group *shown) {
    const char *others =
        v->ranked.engine_count > 1 ? "* several, . off its engine's front" : ". off the front";
    size_t column = 0;
    for (size_t engine = 0; engine < v->ranked.engine_count; engine++) {
        if (!most_accurate(shown, engine))
            continue;
        const char *name =
            text_or(arena_format(&p->arena, "%s%s,",
                                 engine_label(v->record, v->ranked.engines[engine]).text,
                                 engine_codes_label(shown, engine).text),
                    "");
        begin_entry(p, &column, strlen("A ") + text_width(name));
        put_mark(p, letter_of(engine));
        fputc(' ', p->out);
        put_folded(p, name, strlen("  A "));
    }
    begin_entry(p, &column, strlen(others));
    page_text(p, others);
    fputc('\n', p->out);
}

void write_text_plot(page *p, const view *v, const point_group *shown) {
    canvas c = {.x = recall_axis(shown), .y = qps_axis(shown)};
    const bool is_markdown = p->format == ANNVIL_REPORT_MARKDOWN;
    draw_points(&c, shown);
    page_line(p, TONE_HEADING, "QPS against recall@%u%s, %s", shown->under.k, p->recall_remark,
              timing_label(shown->under).text);
    fputs(is_markdown ? "\n```text\n" : "", p->out);
    for (size_t row = 0; row < ROWS; row++)
        write_row(p, &c, row);
    write_recall_axis(p, &c);
    /* The names stay outside the fence, where they can be escaped. */
    fputs(is_markdown ? "```\n\n" : "", p->out);
    write_legend(p, v, shown);
}
