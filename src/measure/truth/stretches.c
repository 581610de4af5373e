/* A search in stretches of rows, whose results are merged and saved as they come. */
#include "measure/truth/part.h"

#include "base/output.h"
#include "base/text.h"

#include <math.h>

/* For the first stretch: multiply-adds in a thread's second, and the queries that reading a row
 * costs as much as. Later ones go by the clock. */
#define GUESSED_RATE 5e10
#define READING_AS_QUERIES 50
#define MOST_GROWTH 4
#define FEWEST_ROWS 1024

/* A filter numbers the rows of the whole corpus, so those outside the stretch are excluded. */
static annvil_status search_filtered_rows(oracle_job job, uint64_t first, uint64_t count, task *t,
                                          oracle_result *found) {
    const uint64_t rows = job.corpus->rows;
    uint64_t *outside = count < rows ? bitset_new(rows) : NULL;
    if (count < rows && !outside)
        return fail_memory(t->err);
    for (uint64_t word = 0; outside && word < divide_up(rows, 64); word++)
        outside[word] = low_bits(first - min_u64(first, 64 * word)) |
                        ~low_bits(first + count - min_u64(first + count, 64 * word));
    job.excluded = outside;
    job.excluded_count = rows - count;
    const annvil_status status = oracle_search(&job, t, found);
    free(outside);
    return status;
}

static annvil_status search_rows(oracle_job job, uint64_t first, uint64_t count, task *t,
                                 oracle_result *found) {
    job.k = (uint32_t)min_u64(job.k, count);
    job.is_partial = true;
    if (job.filter)
        return search_filtered_rows(job, first, count, t, found);
    if (count == job.corpus->rows)
        return oracle_search(&job, t, found);
    annvil_vectors *range;
    annvil_status status = source_range(job.corpus, first, count, &range, t->err);
    job.corpus = range;
    if (!status)
        status = oracle_search(&job, t, found);
    for (uint64_t i = 0; !status && i < job.queries->rows * job.k; i++)
        found->truth->ids[i] += first;
    annvil_vectors_close(range);
    return status;
}

static annvil_status search_stretch(truth_part *part, oracle_job job, uint64_t count, task *t) {
    oracle_result found = {0};
    const uint64_t held = part->found.truth ? oracle_result_bytes(job.queries->rows, job.k) : 0;
    /* The result so far comes out of the budget, unless that leaves too little. */
    if (job.memory_bytes > 3 * held + (UINT64_C(8) << 20))
        job.memory_bytes -= held;
    annvil_status status = search_rows(job, part->end_row, count, t, &found);
    part->end_row += count;
    if (!status && !held && found.truth->k == job.k) {
        part->found = found;
        return ANNVIL_OK;
    }
    if (!status && !held)
        status = oracle_result_new(job.queries->rows, job.k, job.metric, &part->found, t->err);
    if (!status)
        status = part_absorb(part, &found, t->err);
    oracle_result_free(&found);
    return status;
}

static annvil_status resume(truth_part *part, const json_t *identity, const char *path, task *t) {
    if (!path_exists(path))
        return output_check(path, t->err);
    if (!is_part_file(path))
        return fail(
            t->err, ANNVIL_E_USAGE,
            "%s: is no checkpoint, and would be overwritten by one; move it, or write elsewhere",
            path);
    task apart; /* it is no input */
    annvil_error problem;
    truth_part saved = {0};
    annvil_status status = task_begin(&apart, NULL, &problem);
    if (!status)
        status = part_read(path, &apart, &saved);
    task_end(&apart);
    const char *other = status ? NULL
                        : saved.shard != part->shard || saved.shards != part->shards
                            ? "another shard"
                            : identity_difference(saved.identity, identity);
    if (status) {
        task_warn(t, "starting from the first row: %s", problem.message);
    } else if (other) {
        task_warn(t, "starting from the first row: %s is a checkpoint of %s", path, other);
    } else {
        task_note(t, "going on from row %" PRIu64 ", where %s ends", saved.end_row, path);
        part->found = saved.found;
        part->end_row = saved.end_row;
        saved.found = (oracle_result){0};
    }
    part_free(&saved);
    return ANNVIL_OK;
}

static annvil_status search_stretches(truth_part *part, const oracle_job *job, uint64_t end,
                                      checkpointing plan, json_t *identity, task *t) {
    const double work =
        (double)job->corpus->dim * (double)(job->queries->rows + READING_AS_QUERIES);
    const double all = (double)(end - part->first_row);
    double rows = plan.path ? plan.seconds * GUESSED_RATE * t->threads / work : INFINITY;
    while (part->end_row < end) {
        const uint64_t left = end - part->end_row;
        const uint64_t count = (uint64_t)fmin(fmax(rows, FEWEST_ROWS), (double)left);
        const double start = monotonic_seconds();
        const progress_window whole =
            task_narrow(t, (double)(part->end_row - part->first_row) / all, (double)count / all);
        const annvil_status status = search_stretch(part, *job, count, t);
        t->window = whole;
        TRY(status);
        rows = (double)count * fmin(plan.seconds / (monotonic_seconds() - start), MOST_GROWTH);
        truth_part so_far = *part;
        so_far.identity = identity;
        if (count < left)
            TRY(part_write(&so_far, plan.path, t->err));
    }
    return part->found.truth
               ? ANNVIL_OK
               : oracle_result_new(job->queries->rows, job->k, job->metric, &part->found, t->err);
}

/* A checkpoint stays on one machine, so it can also go by when the files were last written. Rows
 * that are in no file are hashed. */
annvil_status part_search(truth_part *part, const oracle_job *job, uint64_t end, checkpointing plan,
                          task *t) {
    if (!plan.path)
        return search_stretches(part, job, end, plan, NULL, t);
    char rows[SHA256_HEX] = "";
    if (job->corpus->files.bytes == 0)
        TRY(source_sha256(job->corpus, job->corpus->rows, t, rows));
    json_t *identity = json_copy(part->identity);
    const uint64_t written = job->corpus->files.written ^ task_files(t).written;
    annvil_status status =
        json_put(identity, "written", json_pack("[Is]", (json_int_t)written, rows), t->err);
    if (!status)
        status = resume(part, identity, plan.path, t);
    if (!status)
        status = search_stretches(part, job, end, plan, identity, t);
    json_decref(identity);
    return status;
}
