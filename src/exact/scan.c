/* Threads take blocks of rows in turn. Each screens its block against every query, and scores the
 * survivors in float64 while the block is still in cache, so no row is ever read twice.
 *
 * The threads share one heap for each query, and so each other's thresholds. A heap is changed
 * under its mutex. Its threshold is read without, since a stale one only lets more rows through.
 * A thread holds back a few results for each query and adds them together: moving the heap between
 * cores for every single one took a sixth of the whole time. */
#include "exact/scan.h"

#include "exact/best.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#define MOST_HELD 16
#define MOST_SURVIVORS 16

typedef struct query_state {
    pthread_mutex_t lock;
    _Atomic double worst;
    _Atomic float bar;
} query_state;

/* Equal vectors have equal lengths, so sorting by length finds the queries that a row may equal. */
typedef struct query_by_length {
    double length;
    size_t query;
} query_by_length;

typedef struct scan {
    scan_job *job;
    task *task;
    query_state *states;
    query_by_length *by_length;
    pthread_mutex_t lock; /* guards what follows, the job's counts and a sequential source */
    uint64_t next_row, failed_row;
    annvil_status status;
    annvil_error error;
} scan;

typedef struct result {
    double distance;
    uint64_t row;
} result;

/* A thread's current rows, and the results that it holds back. */
typedef struct block {
    uint64_t first;
    size_t read, count; /* rows read, and those of them not excluded */
    uint8_t *stored, *codes;
    void *prepared;
    uint64_t *rows;
    exact_row *exact;
    row_terms *terms;
    result *held;
    uint8_t *held_counts;
    size_t most_held;
    uint64_t zero_rows, scored_pairs;
} block;

static size_t code_bytes(const exact_space *space) {
    return space->metric == ANNVIL_HAMMING ? space->dim : padded_dim(space->dim);
}

size_t scan_bytes_per_row(const exact_space *space) {
    /* Twice the stored size, for the readers that rearrange a block. */
    return 2 * source_row_bytes(space->corpus) + code_bytes(space) + sizeof(uint64_t) +
           sizeof(exact_row) + sizeof(row_terms);
}

/* Few enough beside k that the threshold lags little. */
static size_t most_held(uint32_t k, unsigned threads) {
    return min_u64(MOST_HELD, divide_up(k, 4 * (uint64_t)threads));
}

size_t scan_bytes_per_query(const exact_space *space, uint32_t k, unsigned threads) {
    return space->vector_bytes + sizeof(double) + code_bytes(space) * 17 / 16 +
           sizeof(struct screened_query) + sizeof(query_state) + sizeof(query_by_length) +
           threads * (most_held(k, threads) * sizeof(result) + 1) +
           k / 4 * sizeof(result); /* for a head start */
}

static best_rows best_of(const scan_job *job, size_t query) {
    const size_t at = (job->first_query + query) * job->truth->k;
    return (best_rows){job->truth->ids + at, job->truth->distances + at, job->truth->k};
}

static void add_held_results(const scan *s, block *b, size_t query) {
    query_state *state = &s->states[query];
    const best_rows best = best_of(s->job, query);
    const result *held = b->held + query * b->most_held;
    best_prefetch(best);
    pthread_mutex_lock(&state->lock);
    for (size_t i = 0; i < b->held_counts[query]; i++)
        best_offer(best, held[i].distance, held[i].row);
    atomic_store_explicit(&state->worst, best.distances[0], memory_order_relaxed);
    if (s->job->screen)
        atomic_store_explicit(&state->bar, screen_bar(s->job->screen, query, best.distances[0]),
                              memory_order_relaxed);
    pthread_mutex_unlock(&state->lock);
    b->held_counts[query] = 0;
}

static inline void score(const scan *s, block *b, size_t query, size_t i) {
    const query_set *queries = s->job->queries;
    const double distance = exact_distance(s->job->space, query_at(queries, query),
                                           queries->lengths[query], b->exact[i]);
    b->scored_pairs++;
    if (distance > atomic_load_explicit(&s->states[query].worst, memory_order_relaxed))
        return;
    b->held[query * b->most_held + b->held_counts[query]++] = (result){distance, b->rows[i]};
    if (b->held_counts[query] == b->most_held)
        add_held_results(s, b, query);
}

static float bar_of(const scan *s, size_t query) {
    return atomic_load_explicit(&s->states[query].bar, memory_order_relaxed);
}

/* Together, so that the query is fetched once. */
static void score_survivors(const scan *s, block *b, size_t query, const uint16_t *rows,
                            size_t *count) {
    for (size_t i = 0; i < *count; i++)
        score(s, b, query, rows[i]);
    *count = 0;
}

static void screen_against_panel(const scan *s, block *b, size_t panel) {
    const screen *sc = s->job->screen;
    const kernels *k = s->job->space->kernels;
    const size_t first = panel * k->shape.panel_width;
    const size_t width = min_u64(k->shape.panel_width, sc->query_count - first);
    const uint64_t real_columns = low_bits(width);
    panel_terms terms;
    tile t = {.shape = &k->shape, .dim = sc->dim, .panel = &terms};
    t.panel_codes = screen_panel(sc, panel, &terms);
    for (size_t column = 0; column < k->shape.panel_width; column++)
        terms.bar[column] = column < width ? bar_of(s, first + column) : INFINITY;

    uint16_t survivors[MAX_PANEL_WIDTH][MOST_SURVIVORS + TILE_ROWS];
    size_t counts[MAX_PANEL_WIDTH] = {0};
    for (size_t i = 0; i < b->count; i += TILE_ROWS) {
        uint64_t passed[TILE_ROWS], any = 0;
        t.row_codes = b->codes + i * sc->dim;
        t.rows = b->terms + i;
        k->screen(&t, passed);
        for (size_t r = 0; r < TILE_ROWS && i + r < b->count; r++) {
            any |= passed[r];
            for (uint64_t left = passed[r] & real_columns; left; left &= left - 1) {
                const size_t column = (size_t)__builtin_ctzll(left);
                survivors[column][counts[column]++] = (uint16_t)(i + r);
            }
        }
        for (any &= real_columns; any; any &= any - 1) {
            const size_t column = (size_t)__builtin_ctzll(any);
            if (counts[column] >= MOST_SURVIVORS) {
                score_survivors(s, b, first + column, survivors[column], &counts[column]);
                terms.bar[column] = bar_of(s, first + column);
            }
        }
    }
    for (size_t column = 0; column < width; column++)
        score_survivors(s, b, first + column, survivors[column], &counts[column]);
}

static void search_block(const scan *s, block *b) {
    if (s->job->screen) {
        for (size_t panel = 0; panel < s->job->screen->panel_count; panel++)
            screen_against_panel(s, b, panel);
        return;
    }
    for (size_t query = 0; query < s->job->queries->count; query++)
        for (size_t i = 0; i < b->count; i++)
            score(s, b, query, i);
}

static void note_equal_queries(scan *s, const double *row, double length) {
    const scan_job *job = s->job;
    const query_by_length *at = s->by_length, *end = at + job->queries->count;
    for (size_t left = job->queries->count; left > 1; left -= left / 2)
        at += at[left / 2 - 1].length < length ? left / 2 : 0;
    for (; at < end && at->length == length; at++) {
        const double *query = query_at(job->queries, at->query);
        size_t i = 0;
        while (i < job->space->dim && query[i] == row[i])
            i++;
        if (i == job->space->dim)
            __atomic_store_n(&job->equals_a_row[job->first_query + at->query], 1, __ATOMIC_RELAXED);
    }
}

static annvil_status prepare_block(scan *s, block *b, annvil_error *err) {
    const scan_job *job = s->job;
    const exact_space *space = job->space;
    const bool bits = space->metric == ANNVIL_HAMMING;
    b->count = 0;
    for (uint64_t row = b->first; row < b->first + b->read; row++) {
        if (bitset_has(job->excluded, row))
            continue;
        const size_t i = b->count++;
        const uint8_t *stored = b->stored + (row - b->first) * source_row_bytes(job->corpus);
        uint8_t *codes = b->codes + i * code_bytes(space);
        void *prepared = bits ? codes : b->prepared;
        double length;
        TRY(exact_prepare(space, job->corpus, row, stored, prepared, &length, err));
        b->rows[i] = row;
        b->exact[i] = exact_row_of(space, stored, prepared, length);
        b->zero_rows += length == 0;
        if (!bits)
            note_equal_queries(s, prepared, length);
        if (job->screen)
            b->terms[i] = screen_encode_row(job->screen, prepared, length, codes);
    }
    return ANNVIL_OK;
}

static void copy_wanted_rows(const scan_job *job, const block *b) {
    const size_t size = source_row_bytes(job->corpus);
    for (size_t i = 0; i < job->copies.count; i++)
        if (job->copies.rows[i] >= b->first && job->copies.rows[i] < b->first + b->read)
            memcpy((uint8_t *)job->copies.stored + i * size,
                   b->stored + (job->copies.rows[i] - b->first) * size, size);
}

/* Blocks start in order and run to their end, so the lowest failure is the same on every run. */
static void report_failure(scan *s, uint64_t row, annvil_status status, const annvil_error *err) {
    pthread_mutex_lock(&s->lock);
    if (!s->status || row < s->failed_row) {
        s->status = status;
        s->failed_row = row;
        s->error = *err;
    }
    pthread_mutex_unlock(&s->lock);
}

/* Leaves the block empty at the end of the corpus, or after any thread's failure. */
static annvil_status read_next_block(scan *s, block *b, annvil_error *err) {
    annvil_vectors *corpus = s->job->corpus;
    annvil_status status = ANNVIL_OK;
    pthread_mutex_lock(&s->lock);
    b->first = s->next_row;
    b->read = s->status ? 0 : min_u64(s->job->plan->block_rows, corpus->rows - b->first);
    s->next_row += b->read;
    if (b->read && !corpus->random_access)
        status = source_read(corpus, b->first, b->read, b->stored, err);
    if (status)
        s->next_row = corpus->rows;
    pthread_mutex_unlock(&s->lock);
    if (b->read && corpus->random_access)
        status = source_read(corpus, b->first, b->read, b->stored, err);
    return status;
}

static annvil_status report_progress(const scan *s, uint64_t row, annvil_error *err) {
    const scan_job *job = s->job;
    const uint64_t rows = job->corpus->rows, batch = job->plan->batch_queries;
    if (task_progress(s->task, "exact search", job->first_query / batch * rows + row,
                      divide_up(job->truth->queries, batch) * rows))
        return fail(err, ANNVIL_E_CANCELLED, "interrupted");
    return ANNVIL_OK;
}

static annvil_status scan_blocks(scan *s, block *b, unsigned worker, annvil_error *err) {
    TRY(read_next_block(s, b, err));
    while (b->read > 0) {
        if (worker == 0)
            TRY(report_progress(s, b->first, err));
        TRY(prepare_block(s, b, err));
        copy_wanted_rows(s->job, b);
        search_block(s, b);
        TRY(read_next_block(s, b, err));
    }
    for (size_t query = 0; query < s->job->queries->count; query++)
        if (b->held_counts[query])
            add_held_results(s, b, query);
    return ANNVIL_OK;
}

static bool block_init(block *b, const scan_job *job) {
    const exact_space *space = job->space;
    /* The last tile of a block reads codes and terms past its end, so they start as zeros. */
    const size_t rows = round_up(job->plan->block_rows, TILE_ROWS);
    const size_t held = most_held(job->truth->k, job->plan->threads);
    *b = (block){.stored = alloc_huge(rows, source_row_bytes(space->corpus)),
                 .codes = alloc_zeroed(rows, code_bytes(space)),
                 .prepared = alloc_aligned(1, space->vector_bytes),
                 .rows = alloc_aligned(rows, sizeof *b->rows),
                 .exact = alloc_aligned(rows, sizeof *b->exact),
                 .terms = alloc_zeroed(rows, sizeof *b->terms),
                 .held = alloc_aligned(job->queries->count * held, sizeof *b->held),
                 .held_counts = alloc_zeroed(job->queries->count, 1),
                 .most_held = held};
    return b->stored && b->codes && b->prepared && b->rows && b->exact && b->terms && b->held &&
           b->held_counts;
}

static void work(void *shared, unsigned worker) {
    scan *s = shared;
    block b;
    annvil_error err;
    const annvil_status status =
        block_init(&b, s->job) ? scan_blocks(s, &b, worker, &err) : fail_memory(&err);
    if (status)
        report_failure(s, b.first, status, &err);
    pthread_mutex_lock(&s->lock);
    s->job->zero_rows += b.zero_rows;
    s->job->scored_pairs += b.scored_pairs;
    pthread_mutex_unlock(&s->lock);
    free(b.stored);
    free(b.codes);
    free(b.prepared);
    free(b.rows);
    free(b.exact);
    free(b.terms);
    free(b.held);
    free(b.held_counts);
}

static void sort_results(void *shared, unsigned worker) {
    const scan_job *job = shared;
    const size_t share = divide_up(job->queries->count, job->plan->threads);
    const size_t end = min_u64(job->queries->count, (worker + 1) * share);
    for (size_t query = worker * share; query < end; query++) {
        const best_rows best = best_of(job, query);
        best_sort(best);
        if (job->space->metric == ANNVIL_HAMMING)
            job->equals_a_row[job->first_query + query] = best.distances[0] == 0;
    }
}

annvil_status scan_corpus(scan_job *job, task *t) {
    const size_t count = job->queries->count;
    scan s = {.job = job,
              .task = t,
              .states = alloc_aligned(count, sizeof *s.states),
              .by_length = alloc_aligned(count, sizeof *s.by_length),
              .lock = PTHREAD_MUTEX_INITIALIZER};
    job->zero_rows = 0;
    if (s.states && s.by_length) {
        for (size_t query = 0; query < count; query++) {
            const double worst = best_of(job, query).distances[0];
            s.states[query] =
                (query_state){PTHREAD_MUTEX_INITIALIZER, worst,
                              job->screen ? screen_bar(job->screen, query, worst) : 0};
            s.by_length[query] = (query_by_length){job->queries->lengths[query], query};
        }
        qsort(s.by_length, count, sizeof *s.by_length, compare_double);
        run_workers(job->plan->threads, work, &s);
        run_workers(job->plan->threads, sort_results, job);
    } else {
        s.status = fail_memory(&s.error);
    }
    free(s.states);
    free(s.by_length);
    return s.status ? fail(t->err, s.status, "%s", s.error.message) : ANNVIL_OK;
}
