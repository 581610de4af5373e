/* The life of a build: its process, the runs that are still to be timed on it, and its failures. */
#include "commands/bench/bench.h"

#include "base/usage.h"

/* Each death costs another build. */
#define MAX_DEATHS_IN_A_ROW 3
/* A run repeats the queries for this long, and a point gets more runs until they have lasted this
 * long in all. Fewer runs than usual ask for a quick look, and get neither. */
#define RUN_SECONDS 0.05
#define POINT_SECONDS 0.4
#define MAX_MORE_RUNS 6
/* A pass over the queries that is quicker than this is not worth sparing. */
#define SLOW_PASS_SECONDS 0.05

static const char *const fault_names[] = {[FAULT_ERROR] = "error",
                                          [FAULT_CRASH] = "crash",
                                          [FAULT_TIMEOUT] = "timeout",
                                          [FAULT_MEMORY] = "memory"};

/* Stands for the build itself. */
static const configuration whole_build = {0};

static bool is_under(configuration c, load_info load, call_kind batched) {
    return c.load && loads_equal(*c.load, load) && c.batched == (batched == CALLS_BATCHED);
}

bool is_run_of(const measurement *m, const bench_engine *e, const params *build, configuration c) {
    return m->k == c.k && is_under(c, (load_info){m->load, m->threads, m->rate}, m->batched) &&
           text_equal(m->engine, e->name) && params_equal(&m->search, c.search) &&
           params_equal(&m->build, build) && m->seeds.count == 1;
}

/* A failure without a load holds for every load. */
const bench_failure *failure_of(const bench *b, const bench_engine *e, const params *build,
                                configuration c) {
    const bench_failure *of_build = NULL;
    FOR_EACH (f, b->journal.failures) {
        if (!text_equal(f->engine, e->name) || !params_equal(&f->build, build))
            continue;
        if (!f->search)
            of_build = f;
        else if (f->k == c.k && params_equal(f->search, c.search) &&
                 (f->load == LOAD_ANY ||
                  is_under(c, (load_info){f->load, f->threads, f->rate}, f->batched)))
            return f;
    }
    return of_build;
}

static annvil_status add_loads(bench *b, const bench_engine *e, configuration c,
                               configuration_list *list) {
    FOR_EACH (load, b->loads) {
        TRY(LIST_ADD(&b->arena, *list, b->task->err, (configuration){c.search, c.k, load, false}));
        if (index_can(e->index, CAN_BATCH) && load_takes_batches(load->load))
            TRY(LIST_ADD(&b->arena, *list, b->task->err,
                         (configuration){c.search, c.k, load, true}));
    }
    return ANNVIL_OK;
}

annvil_status list_configurations(bench *b, const bench_engine *e, const params *build,
                                  configuration_list *list) {
    *list = (configuration_list){0};
    FOR_EACH (planned, e->plan)
        if (params_equal(&planned->build, build))
            FOR_EACH (search, planned->search)
                TRY(add_loads(b, e, (configuration){.search = search, .k = planned->k}, list));
    return ANNVIL_OK;
}

static annvil_status add_failure(build_run *br, configuration c, worker_fault fault,
                                 const char *reason) {
    const load_info load = c.load ? *c.load : (load_info){.load = LOAD_ANY};
    bench_failure failure = {.engine = br->engine->name,
                             .kind = fault_names[fault],
                             .reason = reason,
                             .build = *br->build,
                             .effective_build = br->costs.build,
                             .search = c.search,
                             .k = c.k,
                             .threads = load.threads,
                             .load = load.load,
                             .rate = load.rate,
                             .batched = !c.load     ? CALLS_UNKNOWN
                                        : c.batched ? CALLS_BATCHED
                                                    : CALLS_SINGLE};
    return journal_add(&br->bench->journal,
                       (journal_entry){br->engine->key_with_limits, .failure = &failure},
                       br->bench->task->err);
}

annvil_status build_run_absorb(build_run *br, configuration c, annvil_status status) {
    const worker_fault fault = br->worker->fault;
    br->worker->fault = FAULT_NONE;
    if (!status)
        br->deaths = 0;
    if (!status || !fault)
        return status;
    if (!br->worker->process) {
        br->deaths++;
        br->cause_of_death = fault;
    }
    return add_failure(br, c, fault, br->bench->task->err->message);
}

static annvil_status start_and_build(build_run *br) {
    bench *b = br->bench;
    const bench_engine *e = br->engine;
    const index_inputs inputs = {.corpus = b->data.corpus,
                                 .queries = &(query_rows){b->data.queries, b->data.query_rows},
                                 .filter = br->map->position_filter,
                                 .seed = (uint64_t)br->seed,
                                 .row_of_position = e->rescores ? e->map.row_of_position : NULL,
                                 .costs = &br->costs};
    br->index->built.values = *br->build;
    br->warm.count = 0;
    TRY(index_prepare(br->index, &inputs, b->task));
    if (params_equal(&br->costs.build, br->build))
        br->costs.build.count = 0;
    FOR_EACH (notice, br->costs.notices)
        task_warn(b->task, "%s, while building: %s", e->name, *notice);
    return ANNVIL_OK;
}

annvil_status build_run_prepare(build_run *br, configuration c, bool *ready) {
    *ready = false;
    if (failure_of(br->bench, br->engine, br->build, c))
        return ANNVIL_OK;
    if (br->deaths >= MAX_DEATHS_IN_A_ROW)
        return add_failure(br, c, br->cause_of_death,
                           "not tried, since this build's process was lost three times in a row");
    const annvil_status status = br->worker->process ? ANNVIL_OK : start_and_build(br);
    *ready = !status;
    return status ? build_run_absorb(br, whole_build, status) : ANNVIL_OK;
}

measure_job build_run_job(const build_run *br) {
    return (measure_job){br->index,
                         &br->bench->data,
                         br->map,
                         .scores_distances = true,
                         .held_to_filter = br->worker,
                         .progress = {0, 1}};
}

static bool is_warm(const build_run *br, configuration c) {
    FOR_EACH (known, br->warm)
        if (known->k == c.k && params_equal(known->search, c.search))
            return true;
    return false;
}

annvil_status build_run_note_pass(build_run *br, configuration c, double seconds) {
    if (seconds < SLOW_PASS_SECONDS || is_warm(br, c))
        return ANNVIL_OK;
    return LIST_ADD(&br->bench->arena, br->warm, br->bench->task->err, c);
}

/* The runs that are saved of one configuration under one seed. */
typedef struct saved_runs {
    uint32_t count;
    bool any_seed_has_one;
    double seconds;
    figure lowest_recall;
} saved_runs;

static saved_runs runs_of(const build_run *br, configuration c) {
    saved_runs runs = {0};
    FOR_EACH (m, br->bench->journal.points) {
        if (!is_run_of(m, br->engine, br->build, c))
            continue;
        runs.any_seed_has_one = true;
        if (m->seeds.items->seed != br->seed)
            continue;
        runs.count++;
        runs.seconds += m->runs * (double)br->bench->data.queries->rows / m->qps.value;
        runs.lowest_recall = figure_of(m->recall); /* a run is never saved with a higher one */
    }
    return runs;
}

bool build_run_wants_run(const build_run *br, configuration c) {
    const uint32_t least = br->bench->options.runs;
    const saved_runs runs = runs_of(br, c);
    if (failure_of(br->bench, br->engine, br->build, c) ||
        (br->deaths >= MAX_DEATHS_IN_A_ROW && runs.any_seed_has_one))
        return false;
    return runs.count < least || (least >= TIMED_RUNS && runs.seconds < POINT_SECONDS &&
                                  runs.count < least + MAX_MORE_RUNS);
}

static void describe_run(const build_run *br, configuration c, measurement *m) {
    if (!index_can(br->index, WORKS_IN_SERVER)) {
        const resident_set memory = process_memory(br->worker->process);
        m->peak_rss_bytes = figure_if(memory.peak, (double)memory.peak);
        m->serving_rss_bytes = figure_if(memory.now, (double)memory.now);
    }
    m->engine = br->engine->name;
    m->build = *br->build;
    m->search = *c.search;
    m->load = c.load->load;
    m->effective_build = br->costs.build;
    m->build_notices = br->costs.notices;
    m->build_seconds = figure_of(br->costs.seconds);
    m->index_bytes = figure_of(br->costs.index_bytes);
    m->memory_growth_bytes = figure_if(!m->index_bytes.known, br->costs.memory_growth_bytes);
    m->input_rss_bytes = figure_of(br->costs.input_bytes);
    m->idle_rss_bytes = figure_of(br->costs.idle_bytes);
}

/* The build must be ready. */
static annvil_status measure_and_save(build_run *br, configuration c, arena *lists) {
    bench *b = br->bench;
    const annvil_bench_options *o = &b->options;
    const saved_runs before = runs_of(br, c);
    measure_job job = build_run_job(br);
    job.arena = lists;
    job.keeps_answers = o->keep_answers && c.load->load == LOAD_SERIAL;
    job.known_recall = before.lowest_recall;
    job.load =
        (workload){.threads = c.load->threads,
                   .batch = c.batched,
                   .rate = c.load->rate.value,
                   .warm_up = before.count || is_warm(br, c) ? WARM_UP_BRIEFLY : WARM_UP_UNDER_LOAD,
                   .runs = 1,
                   .least_seconds = o->runs >= TIMED_RUNS ? RUN_SECONDS : 0};
    measurement m;
    TRY(measure(&job, &(point){.setting.values = *c.search, .k = c.k}, b->task, &m, NULL));
    TRY(build_run_note_pass(br, c, (double)b->data.queries->rows / m.qps.value));
    describe_run(br, c, &m);
    m.measured = record_time_now(lists);
    TRY(LIST_ADD(lists, m.seeds, b->task->err, (seed_figures){.seed = br->seed}));
    return journal_add(&b->journal,
                       (journal_entry){br->engine->key, before.any_seed_has_one, .point = &m},
                       b->task->err);
}

/* A failure of single calls on one thread, which come first, holds for every other load too. */
annvil_status build_run_time(build_run *br, configuration c) {
    const bool is_first = c.load == br->bench->loads.items && !c.batched;
    const configuration blamed = {c.search, c.k, is_first ? NULL : c.load, c.batched};
    bool ready;
    TRY(build_run_prepare(br, blamed, &ready));
    if (!ready)
        return ANNVIL_OK;
    arena lists = {0};
    const annvil_status status = build_run_absorb(br, blamed, measure_and_save(br, c, &lists));
    arena_free(&lists);
    return status;
}

static annvil_status fill_in_settings(build_run *br, planned_sweep *planned) {
    const bench_engine *e = br->engine;
    const planned_sweep *latest = NULL;
    FOR_EACH (choice, br->bench->journal.choices)
        if (choice->k == planned->k && text_equal(choice->engine, e->name) &&
            params_equal(&choice->build, br->build))
            latest = choice;
    if (latest && latest->search.count) {
        planned->search = latest->search;
        return ANNVIL_OK;
    }
    planned->search = (params_list){0};
    TRY(choose_settings(br, planned));
    return save_choice(br->bench, e, planned);
}

annvil_status build_run_choose(build_run *br) {
    FOR_EACH (planned, br->engine->plan)
        if (planned->choose && params_equal(&planned->build, br->build))
            TRY(fill_in_settings(br, planned));
    return ANNVIL_OK;
}
