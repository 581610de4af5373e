/* A shifted map or a stale corpus joins without complaint, and gives a plausible wrong recall. */
#include "measure/study.h"

annvil_status join_sample_choose(study *s, annvil_error *err) {
    join_sample *sample = &s->sample;
    if (s->vector_index)
        return ANNVIL_OK;
    const uint64_t step = divide_up(s->corpus->rows, JOIN_SAMPLE_ROWS);
    for (uint64_t row = step / 2; row < s->corpus->rows; row += step)
        if (!bitset_has(s->excluded, row))
            sample->rows[sample->count++] = row;
    sample->stored = alloc_aligned(sample->count, source_row_bytes(s->corpus));
    return sample->stored ? ANNVIL_OK : fail_memory(err);
}

annvil_status join_sample_compare(study *s, task *t) {
    join_sample *sample = &s->sample;
    row_scorer scorer;
    uint64_t first = UINT64_MAX, unlike[JOIN_SAMPLE_ROWS / 64] = {0};
    const annvil_status status = scorer_init(&scorer, s->index->rows, t->err);
    for (uint64_t position = 0; position < s->index->count && !status; position++) {
        const size_t at =
            find_sorted_u64(sample->rows, sample->count, s->row_of_position[position]);
        if (at == sample->count || bitset_has(unlike, at))
            continue;
        scorer_set_query(&scorer,
                         (const uint8_t *)sample->stored + at * source_row_bytes(s->corpus),
                         s->corpus->dtype, s->corpus->dim);
        if (scorer_query_is_stored_at(&scorer, position))
            continue;
        bitset_add(unlike, at);
        sample->unlike++;
        first = min_u64(first, sample->rows[at]);
    }
    scorer_free(&scorer);
    if (sample->unlike)
        task_warn(
            t,
            "%s: %zu of %zu sampled rows are not the vectors that the index holds under their "
            "ids (the first is row %" PRIu64 "); check the id map, and that neither file is stale",
            s->corpus->name, sample->unlike, sample->count, first);
    return status;
}
