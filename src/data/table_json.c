/* JSON Lines as a table. Arrow parses blocks of whole lines, once they are known to be within the
 * limits. */
#include "data/table.h"

#include "data/text_cells.h"

#define BLOCK_BYTES (256 << 10)
/* Arrow gives every row of a block a slot for every field that any of them has. */
#define BLOCK_LINES 512
/* Arrow recurses once for each level. */
#define MAX_NESTING 64

static annvil_status check_line(const table *tab, text_span line, uint64_t number,
                                annvil_error *err) {
    int depth = 0;
    bool in_string = false, stray = false;
    for (size_t i = 0; i < line.size && depth <= MAX_NESTING && !stray; i++) {
        const char c = line.text[i];
        stray = depth == 0 && (i > 0 || c != '{');
        if (in_string && c == '\\')
            i++;
        else if (c == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    if (depth > MAX_NESTING)
        return fail(err, ANNVIL_E_UNSUPPORTED,
                    "%s: line %" PRIu64 " is nested deeper than the limit of %d levels; flatten it",
                    tab->path, number, MAX_NESTING);
    char excerpt[EXCERPT_SIZE];
    if (stray || depth != 0)
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: line %" PRIu64 ", which starts with '%s', is not one whole JSON object; "
                    "write one on each line, or if the file is truncated, copy it again",
                    tab->path, number, cell_excerpt(line, excerpt));
    return ANNVIL_OK;
}

static text_span take_line(text_span *block) {
    const char *end = memchr(block->text, '\n', block->size);
    const text_span line = {block->text, (size_t)(end - block->text) + 1};
    *block = (text_span){end + 1, block->size - line.size};
    return span_trimmed(line);
}

static annvil_status next_block(const table *tab, line_reader *r, text_span *block,
                                annvil_error *err) {
    for (;;) {
        TRY(lines_peek(r, BLOCK_BYTES, block, err));
        text_span rest = *block;
        for (uint64_t i = 1; i <= BLOCK_LINES && rest.size > 0; i++)
            TRY(check_line(tab, take_line(&rest), r->lines_taken + i, err));
        block->size -= rest.size;
        if (block->size == 0 || span_trimmed(*block).size > 0)
            return ANNVIL_OK;
        lines_take(r, block->size);
    }
}

/* Arrow counts rows within a block, so the lines are offered again one by one. */
static annvil_status name_bad_line(table *tab, text_span block, uint64_t number,
                                   annvil_error *cause, annvil_error *err) {
    uint64_t rows;
    while (block.size > 0) {
        const text_span line = take_line(&block);
        number++;
        if (line.size > 0 &&
            !tab->arrow->survey_json(&tab->reader, line.text, line.size, &rows, cause))
            break;
    }
    char *row = strstr(cause->message, " in row ");
    if (row)
        *row = '\0';
    return fail(err, ANNVIL_E_FORMAT,
                "%s: line %" PRIu64 " cannot be read (%s); write valid JSON, with one type for "
                "each field",
                tab->path, number, cause->message);
}

static annvil_status survey(table *tab, line_reader *r, task *t) {
    for (;;) {
        annvil_error cause;
        text_span block;
        uint64_t rows;
        TRY(next_block(tab, r, &block, t->err));
        if (block.size == 0)
            return ANNVIL_OK;
        if (!tab->arrow->survey_json(&tab->reader, block.text, block.size, &rows, &cause))
            return name_bad_line(tab, block, r->lines_taken, &cause, t->err);
        tab->rows += rows;
        lines_take(r, block.size);
        TRY(task_progress(t, "counting rows", r->offset, tab->file.size));
    }
}

static annvil_status open_json(table *tab, const source_request *request) {
    line_reader r = {.file = &tab->file};
    const annvil_status status = survey(tab, &r, request->task);
    lines_close(&r);
    annvil_error cause;
    if (!status && tab->reader && !tab->arrow->schema(tab->reader, &tab->schema, &cause))
        return table_unreadable(tab, cause.message, request->task->err);
    return status;
}

static annvil_status next_batch(column_cursor *c, annvil_error *err) {
    const table *tab = c->table;
    if (!c->walk)
        c->walk = alloc_zeroed(1, sizeof(line_reader));
    if (!c->walk)
        return fail_memory(err);
    line_reader *r = c->walk;
    r->file = &tab->file;
    text_span block;
    TRY(next_block(tab, r, &block, err));
    if (block.size == 0)
        return ANNVIL_OK;
    annvil_error cause;
    if (!tab->arrow->parse_json(tab->reader, block.text, block.size, cursor_columns(c),
                                cursor_width(c), &c->batch, &cause))
        return table_unreadable(tab, cause.message, err);
    lines_take(r, block.size);
    return ANNVIL_OK;
}

static void end_walk(column_cursor *c) {
    lines_close(c->walk);
}

const table_format json_lines_format = {
    .open = open_json, .next_batch = next_batch, .end_walk = end_walk};
