/* `tune` over builds: opens the data, lets build_search choose, confirms, and gives the verdict. */
#include "commands/tune/builds.h"

#include "base/files/output.h"
#include "harness/truth.h"

#define DEFAULT_BUDGET 16
/* Past k, which settles most ties. */
#define EXTRA_DEPTH 16
/* For the smallest size of a projection, which is an eighth. */
#define MIN_ROWS_PER_NEIGHBOUR 160
/* A projection that reaches farther says little. */
#define MAX_GROWTH 1000

static const char *const objectives[] = {NULL, "memory", "latency", "build-time"};

bool searches_builds(const annvil_tune_options *o) {
    return o->minimize || o->max_memory_bytes || o->rows || o->save_index || o->budget ||
           o->fresh || (o->more_engines && *o->more_engines);
}

static annvil_status refuse_flags_of_an_index(const annvil_audit_options *o, annvil_error *err) {
    annvil_filter_options filter;
    TRY(filter_options_copy(&filter, o->filter, err));
    if (o->answer || !o->index || !o->corpus || !o->queries || o->sample_queries)
        return fail(err, ANNVIL_E_USAGE,
                    "a search over builds needs an engine's name, --corpus and --queries; 'annvil "
                    "data split' holds queries out of a corpus");
    if (filter_is_requested(&filter) || o->ids || o->deleted || o->deleted_in_index ||
        o->against_stored || o->thresholds || o->table || o->index_name || o->searcher)
        return fail(err, ANNVIL_E_USAGE,
                    "a search over builds takes no filter, and no flag that describes an existing "
                    "index; save the build with --save-index, and tune that under the filter");
    return ANNVIL_OK;
}

/* Further words are taken for engines, so a stray one would ask for a search over builds. */
static annvil_status refuse_word_after_an_index(const annvil_audit_options *o,
                                                const char *const *more, annvil_error *err) {
    if (!o->index || !more || !*more)
        return ANNVIL_OK;
    char advice[256];
    snprintf(advice, sizeof advice, "tune takes one at a time; leave out '%.128s'", *more);
    return refuse_users_index(o->index, o->python, advice, err);
}

static annvil_status take_options(build_tuner *b, const annvil_audit_options *inputs) {
    tuner *u = b->tuner;
    annvil_tune_options *o = &u->options;
    annvil_error *err = b->task->err;
    TRY(options_copy(&b->inputs, sizeof b->inputs, inputs, err));
    TRY(refuse_word_after_an_index(&b->inputs, o->more_engines, err));
    TRY(refuse_flags_of_an_index(&b->inputs, err));
    if (o->minimize >= COUNT_OF(objectives) || b->inputs.seed > INT64_MAX ||
        b->inputs.search_threads > MAX_THREADS)
        return fail(err, ANNVIL_E_USAGE,
                    "--minimize is memory, latency or build-time, the seed is below 2^63, and the "
                    "threads are at most %d",
                    MAX_THREADS);
    o->minimize = o->minimize ? o->minimize : ANNVIL_MINIMIZE_LATENCY;
    u->result.minimize = objectives[o->minimize];
    u->result.max_memory_bytes = figure_if(o->max_memory_bytes, (double)o->max_memory_bytes);
    for (const char *const *other = b->task->context.outputs; o->save_index && other && *other;
         other++)
        TRY(output_check_distinct(o->save_index, *other, err));
    return o->save_index ? output_check(o->save_index, err) : ANNVIL_OK;
}

static annvil_status check_projection(const build_tuner *b) {
    const uint64_t rows = b->whole.corpus->rows, wanted = b->tuner->options.rows;
    const uint64_t least = (uint64_t)MIN_ROWS_PER_NEIGHBOUR * b->tuner->result.k;
    if (b->tuner->options.max_ndcg_loss > 0)
        return fail(b->task->err, ANNVIL_E_USAGE,
                    "labels say nothing of rows that are yet to come; give --rows a --target");
    if (wanted <= rows || wanted / MAX_GROWTH > rows || rows < least)
        return fail(b->task->err, ANNVIL_E_USAGE,
                    "--rows projects a corpus of %" PRIu64
                    " rows or more to a larger one, up to %d "
                    "times its size, and this has %" PRIu64 "; for fewer rows, use --first",
                    least, MAX_GROWTH, rows);
    return ANNVIL_OK;
}

static annvil_status open_data(build_tuner *b) {
    const annvil_audit_options *o = &b->inputs;
    const annvil_tune_options *own = &b->tuner->options;
    const dataset_options inputs = {SHARED_DATASET_OPTIONS(o),   TEXT_DATASET_OPTIONS(o),
                                    .corpus = o->corpus,         .queries = o->queries,
                                    .corpus_ids = o->corpus_ids, .metric = (annvil_metric)o->metric,
                                    .truth = o->truth,           .cache = CACHE_IF_COSTLY};
    dataset *d = &b->whole;
    TRY(dataset_open(d, &inputs, b->task));
    if (d->metric < ANNVIL_L2 || d->metric > ANNVIL_IP)
        return fail(b->task->err, ANNVIL_E_USAGE,
                    "a search over builds needs --metric l2, cosine or ip");
    if (own->save_index)
        TRY(task_protect_inputs(b->task, own->save_index));
    if (own->rows)
        TRY(check_projection(b));
    /* The limit is for the projected index, which grows about as its rows do. */
    const double share = own->rows ? (double)d->corpus->rows / (double)own->rows : 1;
    b->search.max_bytes = own->max_memory_bytes ? share * (double)own->max_memory_bytes : INFINITY;
    b->search.rerank_bytes = (double)d->corpus->rows * (double)source_row_bytes(d->corpus);
    return dataset_check_k(d, b->tuner->result.k, b->task->err);
}

/* No build could pass if even perfect answers leave the lower limit below the target. */
static annvil_status check_enough_queries(const build_tuner *b) {
    const annvil_tune_options *o = &b->tuner->options;
    const dataset *half = &b->confirming.data;
    const bool for_loss = o->max_ndcg_loss > 0;
    const uint64_t count = for_loss ? half->qrels.labelled_queries : half->queries->rows;
    const double needed =
        ceil(log(ONE_SWEEP_TAIL) / log(for_loss ? 1 - o->max_ndcg_loss : o->target));
    if ((double)count >= needed)
        return ANNVIL_OK;
    return fail(b->task->err, ANNVIL_E_MISMATCH,
                "%s: half of its %s queries choose the build and half confirm it, and to show this "
                "target each half needs %.0f at the very least, not %" PRIu64 "; give more",
                half->queries->name, for_loss ? "labelled" : "distinct", needed, count);
}

static annvil_status find_truth(build_tuner *b) {
    dataset *d = &b->whole;
    const uint32_t k = b->tuner->result.k;
    TRY(dataset_spool_corpus(d, b->task));
    TRY(truth_find(d, k, k + EXTRA_DEPTH, NULL, b->task));
    TRY(dataset_check_held_out(d, b->task));
    TRY(check_data_for_tuning(b->tuner, d, b->inputs.allow_shared_ids));
    TRY(dataset_part_open(&b->searching, d, d->corpus->rows, FIRST_HALF, b->task));
    TRY(dataset_part_open(&b->confirming, d, d->corpus->rows, SECOND_HALF, b->task));
    b->tuner->result.search_queries = b->searching.data.queries->rows;
    return check_enough_queries(b);
}

static annvil_status try_build(void *state, build_candidate *c) {
    build_tuner *b = state;
    const build_trial *saved = saved_trial(b, build_of(b, c), b->whole.corpus->rows);
    build_trial trial = saved ? *saved : (build_trial){0};
    built_index built = {0};
    const annvil_status status =
        saved ? ANNVIL_OK : run_trial(b, build_of(b, c), &b->searching, &built, &trial);
    c->state = text_equal(trial.outcome, TRIAL_PASSED)  ? BUILD_PASSED
               : text_equal(trial.outcome, TRIAL_SHORT) ? BUILD_SHORT
                                                        : BUILD_UNFIT;
    c->reranks = trial.index_bytes.value > trial.bytes_without_rerank.value;
    c->measured_cost = cost_of_trial(b, &trial);
    if (!status && !saved && c->state == BUILD_PASSED &&
        (!b->kept_for || c->measured_cost < b->kept_for->measured_cost)) {
        const built_index dearer = b->kept;
        b->kept = built;
        b->kept_for = c;
        built = dearer;
    }
    built_index_close(&built);
    return status ? status : list_trial(b, trial);
}

/* An index ends with its process, so one from an earlier run is built again. */
static annvil_status keep_index_of(build_tuner *b, const build_candidate *c, build_trial *trial) {
    *trial = *saved_trial(b, build_of(b, c), b->whole.corpus->rows);
    if (b->kept_for == c)
        return ANNVIL_OK;
    built_index_close(&b->kept);
    b->kept_for = c;
    return run_trial(b, build_of(b, c), &b->searching, &b->kept, trial);
}

/* The setting can only go up from the one that was chosen, so this is a test of one sweep. */
static annvil_status confirm_kept(build_tuner *b, unsigned caution, build_trial *trial,
                                  bool *is_met) {
    tuner *u = b->tuner;
    annvil_record *r = u->audit.record;
    TRY(use_index(b, build_of(b, b->kept_for)->range->engine, &b->kept, &b->confirming));
    u->audit.setup.speed_is_rough = false;
    u->search.caution = caution;
    TRY(plan_sweep_from(u, b->kept.chosen));
    TRY(search_for_target(&u->search, u->target, b->task->err));
    size_t best;
    r->points.count = 0;
    TRY(time_chosen_steps(u, &r->points, &best));
    *is_met = best < r->points.count;
    if (r->points.count == 0)
        return note_shortfall(b, TRIAL_UNCONFIRMED, trial);
    r->points.items->build_seconds = trial->build_seconds;
    r->points.items->effective_build = b->kept.costs.build;
    *trial = trial_of(*trial, *is_met ? TRIAL_CONFIRMED : TRIAL_SLOW, r->points.items);
    if (*is_met) {
        b->kept.chosen = point_of_step(u, *u->search.chosen).setting;
        take_choice(u, best);
    }
    return ANNVIL_OK;
}

static annvil_status confirm(void *state, const build_candidate *c, unsigned caution,
                             bool *is_met) {
    build_tuner *b = state;
    build_trial trial;
    *is_met = false;
    TRY(keep_index_of(b, c, &trial));
    if (text_equal(trial.outcome, TRIAL_PASSED))
        TRY(confirm_kept(b, caution, &trial, is_met));
    TRY(list_trial(b, trial));
    if (!*is_met) {
        b->tuner->audit.record->points.count = 0;
        built_index_close(&b->kept);
        b->kept_for = NULL;
    }
    return ANNVIL_OK;
}

static annvil_status finish_winner(build_tuner *b, const planned_build *winner) {
    tuner *u = b->tuner;
    worker_engine *w = b->kept.index->worker;
    const params *search = &u->audit.record->choice->search;
    build_estimate lines;
    TRY(worker_engine_blame(
        w, worker_request_estimate(w, &winner->estimate.build, search, b->task, &lines),
        b->task->err));
    u->result.build_code = lines.code;
    if (u->options.rows)
        TRY(project_winner(b, winner));
    u->result.saved_index = u->options.save_index;
    return u->options.save_index
               ? worker_save(b->kept.index, search, b->inputs.seed, u->options.save_index, b->task)
               : ANNVIL_OK;
}

static double shortfall_of(const build_tuner *b, const build_trial *trial) {
    return b->tuner->options.target > 0 ? -trial->recall.value : trial->ndcg_loss.value;
}

static bool could_meet(const annvil_tune_options *o, const build_trial *trial) {
    return o->target > 0 ? trial->recall_interval.high >= o->target
                         : trial->ndcg_loss_interval.low <= o->max_ndcg_loss;
}

/* A limit is the cause if some build had the recall, or if it left none to try. */
static annvil_status explain_failure(build_tuner *b) {
    tune_info *result = &b->tuner->result;
    const build_trial *best = NULL, *failed = NULL;
    result->cause = NULL;
    result->trials.count = 0; /* which are of whichever build came last */
    FOR_EACH (trial, result->builds) {
        const bool is_whole = trial->rows == b->whole.corpus->rows;
        if (text_equal(trial->outcome, TRIAL_FAILED))
            failed = trial;
        else if (text_equal(trial->outcome, TRIAL_SLOW))
            result->cause = "latency";
        else if (text_equal(trial->outcome, TRIAL_LARGE))
            result->cause = text_or(result->cause, "memory");
        else if (!text_equal(trial->outcome, TRIAL_PASSED) && (is_whole || b->search.trials == 0) &&
                 (!best || shortfall_of(b, trial) < shortfall_of(b, best)))
            best = trial;
    }
    if (failed && !best && !result->cause)
        return fail(b->task->err, ANNVIL_E_UNSUPPORTED, "no build could be measured; the last: %s",
                    failed->reason);
    const bool is_close = best && could_meet(&b->tuner->options, best) && !result->cause;
    result->verdict = is_close ? "undecided" : "not reachable";
    if (!is_close)
        result->cause =
            text_or(result->cause, result->max_memory_bytes.known ? "memory" : "builds");
    return best ? ARENA_SET(&b->tuner->audit.record->arena, result->ceiling, b->task->err,
                            (tune_ceiling){best->recall.value, best->recall_interval})
                : ANNVIL_OK;
}

/* The record's queries are those of its point: the half that confirmed. */
static annvil_status describe(build_tuner *b) {
    audit *a = &b->tuner->audit;
    dataset shown = b->confirming.data;
    shown.corpus = b->whole.corpus;
    shown.options = b->whole.options;
    shown.query_texts = b->whole.query_texts;
    shown.model = b->whole.model;
    shown.model_similarity = b->whole.model_similarity;
    shown.equal_queries = b->whole.equal_queries;
    a->setup = (setup){.index = b->kept.index ? b->kept.index : b->engines.items->planner};
    TRY(audit_describe_index(a));
    if (!b->kept.index) /* the planner's values were never built */
        a->record->index->build = a->record->index->search = (params){0};
    shown.qrels = b->whole.qrels;
    TRY(audit_describe_data(a, &shown));
    a->record->data.query_source = query_source_name(shown.query_source);
    b->tuner->result.candidates = b->builds.count;
    return ANNVIL_OK;
}

static annvil_status run_search(build_tuner *b, const annvil_audit_options *inputs) {
    const annvil_tune_options *o = &b->tuner->options;
    TRY(take_options(b, inputs));
    TRY(open_data(b));
    TRY(list_builds_to_tune(b));
    TRY(open_build_journal(b));
    TRY(find_truth(b));
    b->search.minimizes_bytes = o->minimize == ANNVIL_MINIMIZE_MEMORY;
    b->search.budget = o->budget ? o->budget : DEFAULT_BUDGET;
    TRY(estimate_builds(b));
    FOR_EACH (c, b->search.candidates)
        c->is_free = saved_trial(b, build_of(b, c), b->whole.corpus->rows) != NULL;
    const build_candidate *winner;
    TRY(search_builds(&b->search, &winner));
    if (b->search.trials >= b->search.budget)
        task_warn(b->task, "the search stopped at its --budget of %zu builds of all the rows",
                  b->search.budget);
    TRY(winner ? finish_winner(b, build_of(b, winner)) : explain_failure(b));
    return describe(b);
}

annvil_status tune_builds(tuner *u, const annvil_audit_options *inputs) {
    build_tuner b = {u, &u->audit.task,
                     .search = {.screen = screen_code, .try_build = try_build, .confirm = confirm}};
    b.search.state = &b;
    const annvil_status status = journal_finish(&b.journal, &u->audit, run_search(&b, inputs));
    u->audit.setup = (setup){0}; /* which borrowed all that it had */
    built_index_close(&b.kept);
    FOR_EACH (e, b.engines)
        annvil_index_close(e->planner);
    codec_training_close(&b.training);
    dataset_part_close(&b.pilot);
    dataset_part_close(&b.searching);
    dataset_part_close(&b.confirming);
    dataset_close(&b.whole);
    return status;
}
