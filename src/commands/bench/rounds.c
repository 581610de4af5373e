/* The order of a benchmark's work. A shared machine changes its pace from second to second, so as
 * many builds as fit in memory are made first, and their points then take turns, a run at a time.
 */
#include "commands/bench/bench.h"

#include "base/usage.h"

#define MAX_RESIDENT_BUILDS 32
/* Of the available memory. The rest is for what the estimate of a build misses. */
#define MEMORY_SHARE 0.5
/* A build is taken to need at least so many times its corpus. */
#define CORPUS_COPIES 3

typedef struct resident_build {
    build_run run;
    configuration_list configurations;
} resident_build;

typedef struct schedule {
    bench *bench;
    resident_build builds[MAX_RESIDENT_BUILDS];
    size_t count;
    double allowed_bytes, resident_bytes, largest_build_bytes;
    annvil_error stage; /* made safe for a terminal */
} schedule;

static void show_engine(schedule *s, const bench_engine *e) {
    error_set(&s->stage, "%.40s", e->name);
    s->bench->progress.stage = s->stage.message;
}

static annvil_status time_round(schedule *s, uint32_t round, bool *timed_any) {
    bench *b = s->bench;
    for (resident_build *r = s->builds; r < s->builds + s->count; r++) {
        show_engine(s, r->run.engine);
        FOR_EACH (c, r->configurations) {
            const bool is_wanted = build_run_wants_run(&r->run, *c);
            *timed_any |= is_wanted;
            if (is_wanted)
                TRY(build_run_time(&r->run, *c));
            if (round < b->options.runs && c->load == b->loads.items && !c->batched)
                b->progress.done = min_u64(b->progress.done + 1, b->progress.total);
        }
        if (s->count > 1)
            worker_pause(r->run.worker);
    }
    return ANNVIL_OK;
}

static void close_builds(schedule *s) {
    while (s->count > 0)
        annvil_index_close(s->builds[--s->count].run.index);
    s->resident_bytes = 0;
}

static annvil_status time_resident_builds(schedule *s) {
    bool timed_any = true;
    for (uint32_t round = 0; timed_any || round < s->bench->options.runs; round++) {
        timed_any = false;
        TRY(time_round(s, round, &timed_any));
    }
    close_builds(s);
    return ANNVIL_OK;
}

/* A server's memory is unseen, and it may go on working between requests. */
static bool has_room_for(const schedule *s, const bench_engine *e) {
    return s->count == 0 ||
           (s->count < MAX_RESIDENT_BUILDS && !index_can(e->index, WORKS_IN_SERVER) &&
            !index_can(s->builds->run.index, WORKS_IN_SERVER) &&
            s->resident_bytes + s->largest_build_bytes <= s->allowed_bytes);
}

static annvil_status build_if_wanted(resident_build *r) {
    bool is_wanted = false;
    FOR_EACH (c, r->configurations)
        is_wanted |= build_run_wants_run(&r->run, *c);
    return is_wanted && !r->run.deaths ? build_run_prepare(&r->run, (configuration){0}, &(bool){0})
                                       : ANNVIL_OK;
}

static annvil_status add_build(schedule *s, bench_engine *e, const params *build, int64_t seed) {
    bench *b = s->bench;
    if (!has_room_for(s, e))
        TRY(time_resident_builds(s));
    resident_build *r = &s->builds[s->count++];
    r->run = (build_run){b, e, build, seed, .map = e->keys ? &e->map : &b->row_map};
    TRY(bench_new_index(b, &e->command, e->index->count, e->keys, &r->run.index));
    r->run.index->worker->number = (unsigned)s->count;
    r->run.index->worker->engine.capabilities = e->index->engine->capabilities;
    r->run.worker = &r->run.index->worker->worker;
    show_engine(s, e);
    TRY(build_run_choose(&r->run));
    TRY(list_configurations(b, e, build, &r->configurations));
    TRY(build_if_wanted(r));
    const resident_set memory = process_memory(r->run.worker->process);
    s->resident_bytes += fmax((double)memory.now, r->run.costs.index_bytes);
    s->largest_build_bytes = fmax(s->largest_build_bytes, (double)memory.peak);
    if (!index_can(e->index, WORKS_IN_SERVER))
        worker_pause(r->run.worker);
    return ANNVIL_OK;
}

/* The engines' first builds go together, then their second ones, and so on. */
static annvil_status run_seed(schedule *s, int64_t seed) {
    size_t most_builds = 0;
    FOR_EACH (e, s->bench->engines)
        most_builds = max_u64(most_builds, e->builds.count);
    for (size_t place = 0; place < most_builds; place++)
        FOR_EACH (e, s->bench->engines)
            if (place < e->builds.count)
                TRY(add_build(s, e, &e->builds.items[place], seed));
    return time_resident_builds(s);
}

/* A build is made again only if it has a setting that is still to be timed. */
static annvil_status run_seeds(schedule *s) {
    bench *b = s->bench;
    const annvil_bench_options *o = &b->options;
    bool added;
    do {
        b->progress = (worker_progress){0};
        FOR_EACH (e, b->engines)
            FOR_EACH (planned, e->plan)
                b->progress.total +=
                    max_u64(planned->search.count, planned->choose) * o->runs * o->seeds;
        for (uint32_t i = 0; i < o->seeds; i++)
            TRY(run_seed(s, (int64_t)(o->seed + i)));
        TRY(add_settings_above_shortfalls(b, &added));
    } while (added);
    return ANNVIL_OK;
}

annvil_status bench_run_builds(bench *b) {
    const annvil_vectors *corpus = b->data.corpus;
    TRY(id_map_of_rows(&b->row_map, &b->data, b->task->err));
    schedule *s = arena_alloc(&b->arena, 1, sizeof *s);
    if (!s)
        return fail_memory(b->task->err);
    s->bench = b;
    s->allowed_bytes = MEMORY_SHARE * (double)memory_of_machine().available;
    s->largest_build_bytes = CORPUS_COPIES * (double)corpus->rows * corpus->dim * sizeof(float);
    const annvil_status status = run_seeds(s);
    close_builds(s);
    b->progress.stage = NULL;
    return status;
}
