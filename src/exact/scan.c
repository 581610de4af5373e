/* Threads take blocks of rows in turn, and search each for every query. */
#include "exact/scan.h"

#include "exact/block.h"
#include "formats/block_reader.h"
#include "formats/source_checksum.h"

typedef struct scan {
    scan_job *job;
    task *task;
    shared_topk topk;
    block_reader reader;
    _Atomic uint64_t rows_done, admitted;
    pthread_mutex_t lock; /* guards what follows, and the job's results */
    uint64_t failed_row;
    annvil_status status;
    annvil_error error;
} scan;

static void copy_wanted_rows(const scan_job *job, const block *b) {
    const size_t size = source_row_bytes(job->corpus);
    for (size_t i = 0; i < job->copies.count; i++)
        if (job->copies.rows[i] >= b->first && job->copies.rows[i] < b->first + b->read)
            memcpy((uint8_t *)job->copies.stored + i * size,
                   b->stored + (job->copies.rows[i] - b->first) * size, size);
}

/* The rows before a failure are still searched, so the lowest is the same on every run. */
static void report_failure(scan *s, uint64_t row, annvil_status status, const annvil_error *err) {
    block_reader_stop_at(&s->reader, status == ANNVIL_E_CANCELLED ? 0 : row);
    pthread_mutex_lock(&s->lock);
    if (!s->status || row < s->failed_row) {
        s->status = status;
        s->failed_row = row;
        s->error = *err;
    }
    pthread_mutex_unlock(&s->lock);
}

/* Leaves the block empty at the end of the corpus. */
static annvil_status read_next_block(scan *s, block *b, annvil_error *err) {
    row_block rows;
    const annvil_status status = block_reader_next(&s->reader, b->buffer, &rows, err);
    b->first = rows.first;
    b->read = rows.count;
    b->stored = rows.stored;
    return status;
}

static void count_admitted(scan *s, block *b) {
    s->admitted += b->pending.admitted;
    b->pending.admitted = 0;
    if (s->job->max_admitted && s->admitted > s->job->max_admitted)
        block_reader_stop_at(&s->reader, 0);
}

/* A sample reports the start of the scan that it serves, so that it can be cancelled. */
static annvil_status report_progress(const scan *s, annvil_error *err) {
    const scan_job *job = s->job->sample_of ? s->job->sample_of : s->job;
    const uint64_t row = s->job->sample_of ? 0 : s->rows_done;
    const uint64_t rows = job->corpus->rows, batch = job->plan->batch_queries;
    if (task_progress(s->task, "exact search", job->first_query / batch * rows + row,
                      divide_up(job->truth->queries, batch) * rows))
        return fail(err, ANNVIL_E_CANCELLED, "interrupted");
    return ANNVIL_OK;
}

static annvil_status scan_blocks(scan *s, block *b, unsigned thread, annvil_error *err) {
    if (thread == 0) /* the others may take every block before it has one */
        TRY(report_progress(s, err));
    TRY(read_next_block(s, b, err));
    while (b->read > 0) {
        if (thread == 0)
            TRY(report_progress(s, err));
        TRY(block_search(b, err));
        copy_wanted_rows(s->job, b);
        if (s->job->sums_rows)
            b->checksum +=
                rows_checksum(s->job->space->kernels, s->job->corpus, b->first, b->read, b->stored);
        s->rows_done += b->read;
        count_admitted(s, b);
        TRY(read_next_block(s, b, err));
    }
    for (size_t query = 0; query < s->job->queries->count; query++)
        pending_flush(&b->pending, query);
    return ANNVIL_OK;
}

static void work(void *shared, unsigned thread) {
    scan *s = shared;
    block b;
    annvil_error err;
    const annvil_status status =
        block_init(&b, &s->topk) ? scan_blocks(s, &b, thread, &err) : fail_memory(&err);
    if (status)
        report_failure(s, b.first, status, &err);
    pthread_mutex_lock(&s->lock);
    s->job->zero_rows += b.zero_rows;
    s->job->checksum += b.checksum;
    s->job->scored_pairs += b.scored_pairs;
    s->job->prefix_rows += b.prefix_rows;
    s->job->tiled_rows += b.tiled_rows;
    pthread_mutex_unlock(&s->lock);
    block_free(&b);
}

annvil_status scan_corpus(scan_job *job, task *t) {
    scan s = {.job = job, .task = t, .lock = PTHREAD_MUTEX_INITIALIZER};
    job->zero_rows = job->checksum = 0;
    block_reader_init(&s.reader, job->corpus, job->plan->block_rows);
    annvil_status status = shared_topk_init(&s.topk, job)
                               ? task_run_threads(t, job->plan->threads, work, &s)
                               : fail_memory(t->err);
    block_reader_free(&s.reader);
    /* A failure may then not be the lowest, so it is left for the next scan to find. */
    job->gave_up = job->max_admitted && s.admitted > job->max_admitted &&
                   s.status != ANNVIL_E_CANCELLED && s.rows_done < job->corpus->rows;
    if (!status && !job->gave_up && s.status)
        status = fail(t->err, s.status, "%s", s.error.message);
    if (!status && !job->gave_up && zero_means_equal(job->space->metric))
        shared_topk_mark_zero_distances(&s.topk);
    shared_topk_free(&s.topk);
    return status;
}
