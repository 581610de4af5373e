#include "engines/query_run.h"

#include "engines/graph_search.h"
#include "index/row_set.h"

#include <math.h>
#include <stdatomic.h>
#include <time.h>

#define SECONDS_BETWEEN_REPORTS 0.05
/* Sleeping is too coarse for the last stretch before a planned send. */
#define SPIN_SECONDS 200e-6
#define THREAD_START_SECONDS 2e-3

annvil_status query_rows_check(const annvil_index *index, annvil_vectors *source,
                               annvil_error *err) {
    exact_space space;
    query_set checked;
    TRY(index_check_queries(index, source, err));
    TRY(exact_space_init(&space, ANNVIL_L2, source, source, err));
    annvil_status status = ANNVIL_OK;
    for (uint64_t first = 0; first < source->rows && !status; first += 256) {
        status = query_set_load(&checked, &space, source, first, min_u64(256, source->rows - first),
                                err);
        for (size_t i = 0; !status && i < checked.count; i++)
            status = index_check_length(index, source, first + i, checked.lengths[i], err);
        query_set_free(&checked);
    }
    return status;
}

annvil_status query_rows_load(query_rows *queries, const annvil_index *index,
                              annvil_vectors *source, annvil_error *err) {
    *queries = (query_rows){.source = source};
    TRY(query_rows_check(index, source, err));
    return source_load(source, &queries->data, err);
}

typedef struct search_thread {
    _Alignas(CACHE_LINE) void *searcher;
    double first_start, last_end;
    annvil_neighbours *unfiltered; /* one query's results, if some are dropped afterwards */
    annvil_status status;          /* of a server's search, or of one that was abandoned */
    annvil_error error;
} search_thread;

typedef struct shared_state {
    const query_run *run;
    task *task;
    search_thread *threads;
    atomic_size_t next_query;
    double first_send;
    annvil_status status; /* of thread 0, which alone can be cancelled */
} shared_state;

static void rerank_query(const reranker *rerank, size_t query, const uint64_t *positions,
                         size_t count) {
    const uint32_t k = rerank->kept->k;
    const topk_heap best = {rerank->kept->ids + query * k, rerank->kept->distances + query * k, k};
    results_begin(best);
    for (size_t i = 0; i < count; i++) {
        if (positions[i] >= UNKNOWN_ROW)
            continue;
        const uint64_t row =
            nearest_row_of(rerank->nearest, query, rerank->row_of_position[positions[i]]);
        const double distance = row_cache_distance(rerank->cache, rerank->queries, query, row);
        if (!rerank->rows_repeat || !topk_contains(best, row))
            topk_push(best, distance, row);
    }
    topk_sort(best);
}

/* Which results of a search count: of the first `most` that are not left out, the allowed ones. */
typedef struct result_rule {
    row_mask left_out;
    size_t most;
    const row_group *allowed;
} result_rule;

/* Keeps those, up to the width of `kept`, and pads. */
static void keep_results(result_rule rule, const uint64_t *ids, const double *distances,
                         size_t count, annvil_neighbours *kept, size_t query) {
    size_t at = query * kept->k;
    const size_t end = at + kept->k;
    for (size_t i = 0; i < count && at < end && rule.most > 0; i++) {
        if (mask_has(rule.left_out, ids[i]))
            continue;
        rule.most--;
        if (group_has(rule.allowed, ids[i])) {
            kept->ids[at] = ids[i];
            kept->distances[at++] = distances[i];
        }
    }
    for (; at < end; at++) {
        kept->ids[at] = NO_NEIGHBOUR;
        kept->distances[at] = INFINITY;
    }
}

void neighbours_leave_out(annvil_neighbours *lists, const annvil_neighbours *left_out, uint32_t k) {
    const uint32_t width = lists->k;
    lists->k = k;
    for (size_t query = 0; query < lists->queries; query++)
        keep_results((result_rule){mask_of(left_out, query), k, NULL}, lists->ids + query * width,
                     lists->distances + query * width, width, lists, query);
}

static uint32_t results_before_filter(const query_run *run) {
    return run->filter ? widened_k(run->index, run->setting, run->found->k) : run->found->k;
}

uint32_t query_run_fetch_k(const query_run *run) {
    const uint64_t k = results_before_filter(run);
    const uint64_t live = run->index->count - run->index->removed_count;
    return (uint32_t)max_u64(k, min_u64(k + query_run_spare(run), live));
}

void query_run_finish(const query_run *run, size_t query, const uint64_t *positions,
                      const double *distances, size_t count) {
    annvil_neighbours *found = run->found;
    if (query_run_drops(run) || count < found->k) {
        const result_rule rule = {mask_of(run->left_out, query), results_before_filter(run),
                                  query_run_postfilters(run) ? filter_group(run->filter, query)
                                                             : NULL};
        keep_results(rule, positions, distances, count, found, query);
    }
    if (run->rerank)
        rerank_query(run->rerank, query, found->ids + query * found->k, found->k);
}

static annvil_status search_query(const query_run *run, search_thread *state, size_t query) {
    const engine *e = run->index->engine;
    const annvil_vectors *source = run->queries->source;
    const uint8_t *vector = (const uint8_t *)run->queries->data + query * source_row_bytes(source);
    const annvil_neighbours *wide = state->unfiltered;
    uint64_t *positions = wide ? wide->ids : run->found->ids + query * run->found->k;
    double *distances = wide ? wide->distances : run->found->distances + query * run->found->k;
    size_t count;
    if (e->search) {
        if (run->filter && !query_run_postfilters(run))
            e->restrict_to(state->searcher, filter_group(run->filter, query));
        if (run->left_out && !query_run_spare(run))
            e->mask(state->searcher, mask_of(run->left_out, query));
        count =
            e->search(state->searcher, vector, source->dtype, source->dim, positions, distances);
    } else {
        TRY(e->query_server(state->searcher, query, vector, source->dtype, positions, &count,
                            &state->error));
    }
    if (wide || count < run->found->k || run->rerank) /* the call would show in a null engine */
        query_run_finish(run, query, positions, distances, count);
    return ANNVIL_OK;
}

/* Latency counts from the planned moment, so that the time spent queueing shows. */
static double wait_for_send(const shared_state *shared, size_t query) {
    const double planned = shared->first_send + (double)query / shared->run->rate;
    for (double left; (left = planned - monotonic_seconds()) > 0;)
        if (left > SPIN_SECONDS)
            nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(left - SPIN_SECONDS, 0.5))},
                      NULL);
    return planned;
}

/* A locked addition shows in the time of an empty call, and one thread has no need of it. */
static size_t take_query(shared_state *shared) {
    if (shared->run->threads != 1)
        return shared->next_query++;
    const size_t query = atomic_load_explicit(&shared->next_query, memory_order_relaxed);
    atomic_store_explicit(&shared->next_query, query + 1, memory_order_relaxed);
    return query;
}

static void work(void *argument, unsigned thread) {
    shared_state *shared = argument;
    const query_run *run = shared->run;
    const size_t queries = run->found->queries;
    search_thread *state = &shared->threads[thread];
    double last_report = 0;
    for (size_t query; (query = take_query(shared)) < queries;) {
        const double start = run->rate > 0 ? wait_for_send(shared, query) : monotonic_seconds();
        state->status = search_query(run, state, query);
        if (state->status) {
            shared->next_query = queries;
            return;
        }
        state->last_end = monotonic_seconds();
        state->first_start = start < state->first_start ? start : state->first_start;
        if (run->query_seconds)
            run->query_seconds[query] = state->last_end - start;
        if (thread != 0 || state->last_end < last_report + SECONDS_BETWEEN_REPORTS)
            continue;
        last_report = state->last_end;
        shared->status = task_progress(shared->task, run->stage, run->runs_done * queries + query,
                                       run->runs_in_all * queries);
        if (shared->status)
            shared->next_query = queries;
    }
}

static void work_guarded(void *argument, unsigned thread) {
    shared_state *shared = argument;
    search_thread *state = &shared->threads[thread];
    if (mapping_guard(work, shared, thread))
        return;
    state->status = fail_changed(shared->run->index->file.path, &state->error);
    shared->next_query = shared->run->found->queries;
}

/* The results are positions, which are safe to look up only if the index stayed as it was. */
static annvil_status run_searches(shared_state *shared) {
    const query_run *run = shared->run;
    shared->first_send = monotonic_seconds() + THREAD_START_SECONDS;
    TRY(task_run_threads(shared->task, run->threads, work_guarded, shared));
    TRY(index_check_unchanged(run->index, shared->task->err));
    return shared->status;
}

static void add_work(query_run *run, const char *counter, uint64_t distances) {
    const double mean = (double)distances / (double)run->found->queries;
    params *counters = &run->work.counters;
    run->work.distance_computations += mean;
    if (distances)
        params_set(counters, counter, REAL_VALUE(params_number(counters, counter) + mean));
}

static void sum_work(query_run *run, const search_thread *threads) {
    distance_counts sum = {0};
    for (unsigned i = 0; i < run->threads; i++)
        add_distances(&sum, run->index->engine->distances(threads[i].searcher));
    add_work(run, "centroid_distances", sum.centroids);
    add_work(run, "code_distances", sum.codes);
    add_work(run, "vector_distances", sum.vectors);
}

static void add_reranking_work(query_run *run) {
    uint64_t scored = 0;
    for (uint64_t i = 0; i < run->found->queries * run->found->k; i++)
        scored += run->found->ids[i] < UNKNOWN_ROW;
    add_work(run, "vector_distances", scored);
}

annvil_status search_each_query(query_run *run, task *t) {
    const engine *e = run->index->engine;
    const uint32_t k = query_run_fetch_k(run);
    shared_state shared = {
        .run = run, .task = t, .threads = alloc_aligned(run->threads, sizeof *shared.threads)};
    if (!shared.threads)
        return fail_memory(t->err);
    for (unsigned i = 0; i < run->threads; i++) {
        shared.threads[i] = (search_thread){.first_start = INFINITY, .last_end = -INFINITY};
        if (!shared.status && query_run_drops(run))
            shared.status = neighbours_new(1, k, &shared.threads[i].unfiltered, t->err);
        if (!shared.status)
            shared.status =
                e->searcher_open(run->index, run->setting, k, &shared.threads[i].searcher, t->err);
    }
    if (!shared.status)
        shared.status = run_searches(&shared);
    if (!shared.status && e->distances && !run->setting->exhaustive)
        sum_work(run, shared.threads);
    double start = INFINITY, end = -INFINITY;
    for (unsigned i = 0; i < run->threads; i++) {
        start = fmin(start, shared.threads[i].first_start);
        end = fmax(end, shared.threads[i].last_end);
        if (!shared.status && shared.threads[i].status)
            shared.status =
                fail(t->err, shared.threads[i].status, "%s", shared.threads[i].error.message);
        e->searcher_close(shared.threads[i].searcher);
        annvil_neighbours_close(shared.threads[i].unfiltered);
    }
    run->seconds = fmax(end - start, 1e-9);
    free(shared.threads);
    return shared.status;
}

/* pgvector returns no more than ef rows, so those that are left out would cost it results. */
static void make_room_for_spare(const query_run *run, setting *s) {
    const parameter *effort = effort_parameter(run->index->engine);
    if (!query_run_spare(run) || !run->index->engine->query_server || !effort ||
        strcmp(effort->names[0], GRAPH_EF) != 0)
        return;
    const uint32_t ef = setting_get(s, GRAPH_EF);
    if (ef > 0 && ef < query_run_fetch_k(run))
        setting_set(s, GRAPH_EF, min_u64(ef + query_run_spare(run), (uint64_t)effort->max));
}

annvil_status search_batch(query_run *run, task *t) {
    TRY(index_check_unchanged(run->index, t->err));
    const setting *given = run->setting;
    setting adapted = *given;
    if (run->filter && !given->postfilter && !given->exhaustive &&
        !index_can(run->index, CAN_FILTER))
        adapted.postfilter = row_filter_overfetch(run->filter);
    run->setting = &adapted;
    make_room_for_spare(run, &adapted);
    setting effective = index_effective(run->index, adapted, query_run_fetch_k(run));
    effective.postfilter = given->postfilter;
    run->effective = setting_params(run->index->engine, &effective, true);
    run->work = (query_work){0};
    const annvil_status status = run->index->engine->search_batch(run, t);
    if (!status && run->rerank && run->work.distance_computations > 0)
        add_reranking_work(run);
    run->setting = given;
    run->runs_done++;
    return status;
}
