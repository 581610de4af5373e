#include "harness/measure.h"

#include "harness/filtering.h"
#include "harness/lists/verify_truth.h"
#include "harness/noise.h"

/* Runs that have taken this long in all are a sample. */
#define ENOUGH_SECONDS 0.3
/* Enough to have a client load its index, at 2% of a run of 1,000 queries. */
#define BRIEF_WARM_UP_QUERIES 20
/* A run that would take over twice this long is timed on its first queries, but on at least so
 * many.
 */
#define SAMPLE_SECONDS 1.5
#define MIN_TIMED_QUERIES 100

/* A saved recall has twelve digits. */
#define SAME_RECALL 1e-11

typedef struct meter {
    const measure_job *job;
    const point *point;
    task *task;
    recall_basis basis;
    query_rows queries;
    query_run run;
    annvil_neighbours *fetched, *reranked; /* the second only if the harness re-ranks */
    row_cache candidates;                  /* for re-ranking */
    raw_times times;
    uint32_t *hits;
    point_answers worst;
    double worst_recall;
} meter;

static annvil_status meter_open(meter *m, const measure_job *job, const point *p, task *t) {
    const dataset *d = job->data;
    *m = (meter){.job = job,
                 .point = p,
                 .task = t,
                 .basis = dataset_basis(d, p->k),
                 .queries = {d->queries, d->query_rows},
                 .run = {.index = job->index,
                         .queries = &m->queries,
                         .setting = &p->setting,
                         .filter = job->map->position_filter,
                         .left_out = job->map->own_positions,
                         .threads = job->load.threads,
                         .batch = job->load.batch,
                         .rate = job->load.rate},
                 .times.queries = d->queries->rows,
                 .worst_recall = INFINITY};
    TRY(neighbours_new(d->queries->rows, point_fetched(job->index, p), &m->fetched, t->err));
    m->run.found = m->fetched;
    return ANNVIL_OK;
}

static void meter_close(meter *m) {
    annvil_neighbours_close(m->fetched);
    annvil_neighbours_close(m->reranked);
    row_cache_free(&m->candidates);
    free(m->times.run_seconds);
    free(m->times.query_seconds);
    free(m->hits);
    point_answers_free(&m->worst);
}

void point_answers_free(point_answers *answers) {
    annvil_neighbours_close(answers->rows);
    hit_counts_free(&answers->counts);
    answers->rows = NULL;
}

static nearest_rows nearest_rows_of(const dataset *d) {
    return (nearest_rows){d->first_row_of_id, d->truth};
}

/* Only the figures beside recall tell a result that is no corpus row from a missing one. */
static void positions_to_rows(const meter *m, annvil_neighbours *found) {
    const uint64_t unknown = m->job->scores_distances ? UNKNOWN_ROW : NO_NEIGHBOUR;
    for (uint64_t *id = found->ids; id < found->ids + found->queries * found->k; id++) {
        const uint64_t row = *id < UNKNOWN_ROW ? m->job->map->row_of_position[*id] : NO_NEIGHBOUR;
        *id = row == NO_NEIGHBOUR && *id != NO_NEIGHBOUR
                  ? unknown
                  : nearest_row_of(nearest_rows_of(m->job->data),
                                   (size_t)(id - found->ids) / found->k, row);
    }
}

static annvil_status search_rows(const meter *m, query_run *run) {
    TRY(search_batch(run, m->task));
    positions_to_rows(m, run->found);
    worker *held = m->job->held_to_filter;
    const uint64_t outside = held ? count_outside_filter(m->job->data->filter, run->found) : 0;
    return outside ? worker_blame(held, FAULT_ERROR, m->task->err,
                                  "it returned %" PRIu64 " rows that the filter does not allow",
                                  outside)
                   : ANNVIL_OK;
}

/* Some stores take many milliseconds for a call, and little more for all the queries in one. That
 * call then gives the answers that the timed runs leave out. */
static annvil_status time_only_a_sample(meter *m, const query_run *warmed) {
    double quickest = INFINITY;
    for (size_t query = 0; query < warmed->found->queries; query++)
        quickest = fmin(quickest, warmed->query_seconds[query]);
    const double sample = fmax(SAMPLE_SECONDS / quickest, MIN_TIMED_QUERIES);
    if (2 * sample >= (double)m->times.queries)
        return ANNVIL_OK;
    m->times.queries = (size_t)sample;
    query_run all = m->run;
    all.threads = m->task->threads;
    all.batch = true;
    return search_rows(m, &all);
}

/* The warm-up also shows which rows re-ranking will need in memory. */
static annvil_status warm_up(meter *m) {
    const dataset *d = m->job->data;
    const bool briefly = m->job->load.warm_up == WARM_UP_BRIEFLY && !m->reranked;
    const bool quickly = m->job->load.warm_up != WARM_UP_UNDER_LOAD && !briefly;
    annvil_neighbours first = *m->fetched;
    first.queries = min_u64(first.queries, BRIEF_WARM_UP_QUERIES);
    query_run run = m->run;
    run.found = briefly ? &first : run.found;
    run.threads = quickly ? m->task->threads : run.threads;
    run.batch |= quickly;
    run.rate = 0;
    run.query_seconds = briefly ? m->times.query_seconds : NULL;
    TRY(search_rows(m, &run));
    m->run.runs_done = run.runs_done;
    if (briefly && m->job->load.may_time_a_sample && index_can(m->job->index, CAN_BATCH))
        TRY(time_only_a_sample(m, &run));
    return m->reranked ? row_cache_load(&m->candidates, &d->space, d->corpus, m->fetched->ids,
                                        m->fetched->queries * m->fetched->k, m->task)
                       : ANNVIL_OK;
}

static annvil_status time_one_run(meter *m, measurement *result) {
    const dataset *d = m->job->data;
    const id_map *map = m->job->map;
    raw_times *times = &m->times;
    const reranker rerank = {map->row_of_position, &m->candidates,   &d->prepared_queries,
                             m->reranked,          map->rows_repeat, nearest_rows_of(d)};
    annvil_neighbours timed = *m->fetched;
    timed.queries = times->queries;
    query_run run = m->run;
    run.found = &timed;
    run.rerank = m->reranked ? &rerank : NULL;
    run.query_seconds = run.batch ? NULL : times->query_seconds + times->query_times;
    TRY(search_rows(m, &run));
    m->run.runs_done = min_u64(run.runs_done, run.runs_in_all - 1);
    result->effective = run.effective;
    result->distance_computations =
        figure_if(run.work.distance_computations > 0, run.work.distance_computations);
    result->counters = run.work.counters;
    times->run_seconds[times->runs++] = run.seconds;
    times->query_times += run.batch ? 0 : times->queries;

    const annvil_neighbours *found = m->reranked ? m->reranked : m->fetched;
    if (m->job->load.runs > 1 || m->job->load.least_seconds > 0 || m->job->known_recall.known)
        TRY(count_hits(found, d->truth, found->k, m->hits, m->task->err));
    const double recall = mean_recall(m->basis, m->hits);
    if (recall < m->worst_recall) {
        m->worst_recall = recall;
        memcpy(m->worst.rows->ids, found->ids, found->queries * found->k * sizeof *found->ids);
    }
    return ANNVIL_OK;
}

static bool needs_another_run(const meter *m) {
    const workload *load = &m->job->load;
    double seconds = 0;
    for (size_t run = 0; run < m->times.runs; run++)
        seconds += m->times.run_seconds[run];
    if (load->stops_once_long && seconds >= ENOUGH_SECONDS)
        return false;
    return m->times.runs < load->runs ||
           (seconds < load->least_seconds && m->times.runs < (size_t)load->runs + MAX_EXTRA_RUNS);
}

static annvil_status time_runs(meter *m, measurement *result) {
    const measure_job *job = m->job;
    const bool warms_up = job->load.warm_up != WARM_UP_NONE || m->reranked;
    m->run.stage = "measuring";
    m->run.runs_done = job->progress.done * (job->load.runs + warms_up);
    m->run.runs_in_all = job->progress.total * (job->load.runs + warms_up);
    if (warms_up)
        TRY(warm_up(m));
    const other_work before = other_work_so_far(index_process(job->index));
    while (needs_another_run(m))
        TRY(time_one_run(m, result));
    /* A server's own work would pass for other work. */
    const bool was_busy = !index_can(job->index, WORKS_IN_SERVER) &&
                          other_work_ran(before, index_process(job->index));

    const size_t queries = m->times.queries;
    if (job->keeps_answers && !job->load.batch) {
        const double *last_run = m->times.query_seconds + m->times.query_times - queries;
        for (size_t query = 0; query < queries; query++)
            TRY(LIST_ADD(job->arena, result->per_query.seconds, m->task->err, last_run[query]));
    }
    /* Under a filter, the queries of one stretch may well be the slower ones. */
    const bool was_uneven = job->load.stops_once_long && m->times.runs == 1 && !job->load.batch &&
                            !job->data->filter &&
                            stretches_disagree(m->times.query_seconds, queries);
    const speed_summary speed = summarise_speed(&m->times);
    result->runs = (uint32_t)speed.runs;
    result->timed_queries = queries < m->fetched->queries ? queries : 0;
    result->qps = figure_of(speed.qps);
    result->qps_range = (interval){speed.slowest_qps, speed.fastest_qps};
    if (!job->load.batch)
        result->latency_ms = (latencies){figure_of(speed.p50_ms), figure_of(speed.p95_ms),
                                         figure_of(speed.p99_ms), figure_of(speed.p999_ms)};
    result->noisy = was_busy || was_uneven || runs_disagree(&speed, queries);
    return ANNVIL_OK;
}

/* Sets the share of the library's results that annvil's reader of the same file returns too. */
static annvil_status compare_with_reader(const meter *m, measurement *result) {
    const uint32_t k = m->fetched->k;
    query_run own = m->run;
    uint64_t *scratch = alloc_aligned(2 * (uint64_t)k, sizeof *scratch), shared = 0, all = 0;
    annvil_status status = neighbours_new(m->fetched->queries, k, &own.found, m->task->err);
    if (!status)
        status = scratch ? search_each_query(&own, m->task) : fail_memory(m->task->err);
    if (!status)
        positions_to_rows(m, own.found);
    for (size_t query = 0; query < m->fetched->queries && !status; query++) {
        size_t others;
        const uint32_t hits =
            hits_at_k(m->fetched->ids + query * k, own.found->ids + query * k, k, scratch, &others);
        shared += hits;
        all += hits + others;
    }
    result->reader_agreement = figure_of(all ? (double)shared / (double)all : 1);
    annvil_neighbours_close(own.found);
    free(scratch);
    return status;
}

/* Reads from the corpus only the rows whose ties the truth is too shallow to settle. */
static annvil_status score_hits(meter *m, measurement *result) {
    const dataset *d = m->job->data;
    const uint32_t k = m->point->k;
    hit_counts *counts = &m->worst.counts;
    TRY(count_hits_and_ties(m->worst.rows, d->truth, d->truth, k, counts, m->task->err));
    annvil_neighbours *undecided = counts->undecided;
    if (undecided) {
        const oracle_job exact = dataset_job(d, k);
        for (size_t i = 0; i < undecided->queries * k; i++)
            if (undecided->ids[i] < UNKNOWN_ROW && !oracle_allows(&exact, i / k, undecided->ids[i]))
                undecided->ids[i] = NO_NEIGHBOUR;
        TRY(measure_listed(&exact, undecided, NULL, m->task));
        settle_ties(counts, undecided, d->truth);
    }
    const size_t short_lists = count_short_lists(m->basis, m->worst.rows);
    result->short_lists = figure_of((double)short_lists / (double)counted_queries(m->basis));
    return measurement_set_recall(result, counts, m->basis, &d->query_ids, m->job->arena,
                                  m->task->err);
}

static annvil_status score_distances(const meter *m, measurement *result) {
    const dataset *d = m->job->data;
    annvil_neighbours *found = m->worst.rows;
    annvil_error *err = m->task->err;
    const oracle_job exact = dataset_job(d, found->k);
    const answer_sheet sheet = {found, d->truth, .corpus = d->corpus, .exact = d->truth};
    TRY(measure_listed(&exact, found, NULL, m->task));
    TRY(measurement_set_answers(result, &sheet, m->basis, m->job->arena, err));
    for (size_t i = 0; m->job->keeps_answers && i < found->queries * found->k; i++) {
        const bool is_row = found->ids[i] < d->corpus->rows;
        const double ranked = is_row ? found->distances[i] : NAN;
        TRY(LIST_ADD(m->job->arena, result->per_query.neighbors, err,
                     is_row ? (int64_t)found->ids[i] : -1));
        TRY(LIST_ADD(m->job->arena, result->per_query.distances, err,
                     d->metric == ANNVIL_L2 ? sqrt(ranked) : ranked));
    }
    return ANNVIL_OK;
}

static measurement describe_point(const meter *m) {
    const annvil_index *index = m->job->index;
    const workload *load = &m->job->load;
    const point *p = m->point;
    return (measurement){.engine = index->engine->name,
                         .build = setting_params(index->engine, &index->built, false),
                         .search = setting_params(index->engine, &p->setting, true),
                         .k = p->k,
                         .at_default = p->at_default,
                         .on_curve = p->on_curve,
                         .upper_bound = m->run.left_out && !index_can_mask(index),
                         .batched = load->batch ? CALLS_BATCHED : CALLS_SINGLE,
                         .threads = load->threads,
                         .rate = figure_if(load->rate > 0, load->rate),
                         .index_bytes = figure_if(index->file.size, (double)index->file.size)};
}

static annvil_status allocate_runs(meter *m) {
    const size_t queries = m->times.queries,
                 max_runs = (size_t)m->job->load.runs +
                            (m->job->load.least_seconds > 0 ? MAX_EXTRA_RUNS : 0);
    annvil_error *err = m->task->err;
    TRY(neighbours_new(queries, m->point->k, &m->worst.rows, err));
    if (m->point->setting.rerank && !m->job->index->reranks_itself)
        TRY(neighbours_new(queries, m->point->k, &m->reranked, err));
    m->times.run_seconds = alloc_aligned(max_runs, sizeof(double));
    m->times.query_seconds = alloc_aligned(max_runs * queries, sizeof(double));
    m->hits = alloc_zeroed(queries, sizeof *m->hits);
    return m->times.run_seconds && m->times.query_seconds && m->hits ? ANNVIL_OK : fail_memory(err);
}

static annvil_status time_and_score(meter *m, measurement *result) {
    const annvil_index *index = m->job->index;
    TRY(allocate_runs(m));
    *result = describe_point(m);
    TRY(time_runs(m, result));
    if (m->job->arena) /* the names are a worker's, and may go with it */
        result->counters = params_kept(m->job->arena, result->counters);
    const figure known = m->job->known_recall;
    result->recall = known.value;
    if (m->job->speed_only || (known.known && m->worst_recall > known.value - SAME_RECALL))
        return ANNVIL_OK;
    if (index->library_version && index_can(index, CAN_INSPECT))
        TRY(compare_with_reader(m, result));
    const uint64_t outside = count_outside_filter(m->job->data->filter, m->worst.rows);
    if (outside)
        task_warn(m->task,
                  "%s: returned %" PRIu64
                  " rows that the filter does not allow, which count as misses",
                  index->file.path, outside);
    TRY(score_hits(m, result));
    TRY(measurement_set_relevance(result, &m->job->data->qrels.labels, m->worst.rows,
                                  m->job->data->truth, m->job->arena, m->task->err));
    return m->job->scores_distances ? score_distances(m, result) : ANNVIL_OK;
}

annvil_status measure(const measure_job *job, const point *p, task *t, measurement *result,
                      point_answers *answers) {
    meter m;
    annvil_status status = meter_open(&m, job, p, t);
    if (!status)
        status = time_and_score(&m, result);
    if (answers) {
        *answers = m.worst;
        m.worst = (point_answers){0};
    }
    meter_close(&m);
    return status;
}

annvil_status measure_rows(const measure_job *job, const point *p, task *t,
                           annvil_neighbours **rows, double *seconds) {
    meter m;
    annvil_status status = meter_open(&m, job, p, t);
    m.run.stage = "trying a setting";
    m.run.runs_in_all = 1;
    if (!status)
        status = search_rows(&m, &m.run);
    *seconds = m.run.seconds;
    *rows = m.fetched;
    m.fetched = NULL;
    meter_close(&m);
    return status;
}

/* Exact re-ranking keeps every true neighbour that was fetched, so it need not be done. */
annvil_status measure_hits(const measure_job *job, const point *p, task *t, uint32_t *hits,
                           double *seconds) {
    annvil_neighbours *rows;
    annvil_status status = measure_rows(job, p, t, &rows, seconds);
    if (!status)
        status = count_hits(rows, job->data->truth, p->k, hits, t->err);
    annvil_neighbours_close(rows);
    return status;
}
