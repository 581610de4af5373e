#include "harness/parts/part.h"

#include "exact/topk.h"
#include "harness/queries/held_out.h"

#include <math.h>

void part_free(truth_part *part) {
    arena_free(&part->texts);
    oracle_result_free(&part->found);
    *part = (truth_part){0};
}

annvil_status part_set_corpus(truth_part *part, corpus_location corpus, annvil_error *err) {
    annvil_vectors_options *o = &corpus.options;
    const char **const texts[] = {&corpus.path,  &corpus.first_file,   &o->column,
                                  &o->id_column, &o->preferred_column, &o->preferred_id_column};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = arena_text(&part->texts, *texts[i]);
    part->corpus = corpus;
    return part->texts.failed ? fail_memory(err) : ANNVIL_OK;
}

/* From the back, so that it needs no room of its own. */
static void merge_lists(topk_heap into, const uint64_t *rows, const double *distances,
                        size_t count) {
    size_t own = 0, other = 0;
    while (own + other < into.k)
        if (other < count &&
            ranks_before(distances[other], rows[other], into.distances[own], into.rows[own]))
            other++;
        else
            own++;
    while (other > 0) {
        const size_t at = own + other - 1;
        const bool own_is_last =
            own > 0 && ranks_before(distances[other - 1], rows[other - 1], into.distances[own - 1],
                                    into.rows[own - 1]);
        own -= own_is_last;
        other -= !own_is_last;
        into.rows[at] = own_is_last ? into.rows[own] : rows[other];
        into.distances[at] = own_is_last ? into.distances[own] : distances[other];
    }
}

static const char *id_in(const uint64_t *rows, const id_list *ids, uint64_t row) {
    const size_t at = find_sorted_u64(rows, ids->count, row);
    return ids->text && at < ids->count ? id_list_at(ids, at) : NULL;
}

static annvil_status merge_ids(annvil_neighbours *into, const annvil_neighbours *more,
                               annvil_error *err) {
    uint64_t *old_rows = into->named_rows;
    id_list old_ids = into->row_ids;
    into->row_ids = (id_list){.kind = old_ids.kind == more->row_ids.kind ? old_ids.kind : IDS_NONE};
    into->named_rows = NULL;
    size_t count = 0;
    annvil_status status = into->row_ids.kind ? neighbours_list_rows(into, &count, err) : ANNVIL_OK;
    for (size_t i = 0; i < count && !status; i++) {
        const char *id = id_in(old_rows, &old_ids, into->named_rows[i]);
        id = id ? id : id_in(more->named_rows, &more->row_ids, into->named_rows[i]);
        status = id ? id_list_add(&into->row_ids, id, strlen(id), err)
                    : fail(err, ANNVIL_E_FORMAT, "a part lacks the id of one of its rows");
    }
    free(old_rows);
    id_list_free(&old_ids);
    return status;
}

annvil_status part_absorb(truth_part *into, const oracle_result *more, annvil_error *err) {
    annvil_neighbours *best = into->found.truth;
    const annvil_neighbours *other = more->truth;
    for (size_t query = 0; query < best->queries; query++) {
        merge_lists(
            (topk_heap){best->ids + query * best->k, best->distances + query * best->k, best->k},
            other->ids + query * other->k, other->distances + query * other->k, other->k);
        into->found.equals_a_row[query] |= more->equals_a_row[query];
    }
    into->found.zero_rows += more->zero_rows;
    into->found.zero_queries = max_u64(into->found.zero_queries, more->zero_queries);
    return merge_ids(best, other, err);
}

annvil_neighbours *part_conclude(truth_part *part, const char *queries_name, task *t) {
    annvil_neighbours *truth = part->found.truth;
    report_zero_vectors(&part->found, t);
    report_equal_queries(&(annvil_vectors){.name = (char *)queries_name, .rows = truth->queries},
                         part->found.equals_a_row, t);
    take_roots(truth);
    part->found.truth = NULL;
    return truth;
}
