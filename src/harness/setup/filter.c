/* The filter of an index that evaluates it itself, over the corpus's rows. */
#include "harness/setup/setup.h"

#include "harness/queries/sample.h"

/* A term for each of the server's groups: its rows, and the lost ones that `by_corpus` allows. */
static annvil_status join_filters(filter_builder *d, const row_filter *by_server,
                                  const row_filter *by_corpus, const uint64_t *position_of_row,
                                  annvil_error *err) {
    TRY(filter_add_terms(d, by_server->group_count, &(size_t){0}, err));
    for (size_t i = 0; i < by_server->group_count; i++) {
        const row_group *group = &by_server->groups[i];
        uint64_t row;
        for (group_cursor c = {.group = group}; group_next(&c, &row);)
            TRY(term_add(&d->filter->terms[i], row, err));
        for (group_cursor c = {.group = filter_group(by_corpus, group->first_query)};
             group_next(&c, &row);)
            if (position_of_row[row] == NO_NEIGHBOUR)
                TRY(term_add(&d->filter->terms[i], row, err));
    }
    for (size_t query = 0; query < by_server->queries; query++)
        TRY(filter_require(d, query, by_server->group_of_query[query], err));
    return ANNVIL_OK;
}

/* The server cannot say whether a row that it has lost would match, so the corpus must. */
static annvil_status add_lost_rows(const setup *s, const uint64_t *position_of_row, task *t,
                                   row_filter **filter) {
    const filter_request request = dataset_filter_request(&s->data);
    row_filter *by_server = *filter, *by_corpus;
    annvil_status status = row_filter_open(&request, t, &by_corpus);
    if (!status) {
        filter_builder d;
        status = filter_builder_begin(&d, s->data.corpus->rows, s->data.queries->rows, t->err);
        if (!status)
            status = join_filters(&d, by_server, by_corpus, position_of_row, t->err);
        status = filter_builder_end(&d, status, filter, t->err);
        row_filter_close(by_server);
    } else if (status != ANNVIL_E_CANCELLED && status != ANNVIL_E_MEMORY) {
        const annvil_error cause = *t->err;
        status = fail(t->err, ANNVIL_E_MISMATCH,
                      "%s: lacks %" PRIu64 " rows of the corpus, which are misses if they match "
                      "the filter; give a corpus with the filter's columns, or list those rows in "
                      "--deleted (%s)",
                      s->index->rows_name, s->map.rows_without_key, cause.message);
    }
    row_filter_close(by_corpus);
    return status;
}

static annvil_status matching_corpus_rows(const setup *s, task *t, row_filter **filter) {
    TRY(s->index->engine->matching_rows(s->index, s->data.queries->rows, t, filter));
    if (!*filter || s->vector_index)
        return ANNVIL_OK;
    row_filter *of_positions = *filter;
    uint64_t *position_of_row = alloc_aligned(s->data.corpus->rows, sizeof *position_of_row);
    if (!position_of_row)
        return fail_memory(t->err);
    memset(position_of_row, 0xff, s->data.corpus->rows * sizeof *position_of_row);
    for (uint64_t position = 0; position < s->index->count; position++)
        if (s->map.row_of_position[position] != NO_NEIGHBOUR)
            position_of_row[s->map.row_of_position[position]] = position;
    *filter = NULL;
    annvil_status status =
        row_filter_map(of_positions, position_of_row, s->data.corpus->rows, filter, t->err);
    if (!status && s->map.rows_without_key)
        status = add_lost_rows(s, position_of_row, t, filter);
    row_filter_close(of_positions);
    free(position_of_row);
    return status;
}

annvil_status setup_take_index_filter(setup *s, task *t) {
    if (s->data.sampled_rows && s->data.options.filter.label)
        TRY(sample_take_labels(s->index, &s->map, &s->data, t));
    row_filter *filter;
    const annvil_status status = matching_corpus_rows(s, t, &filter);
    if (status)
        row_filter_close(filter);
    return status || !filter ? status : dataset_set_filter(&s->data, filter, t);
}
