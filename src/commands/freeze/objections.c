/* What stops a freeze until it is accepted: a gate that is weaker than the old one, or than it
 * looks. */
#include "commands/freeze/freeze.h"

/* The floor of the default setting follows that setting wherever it goes. */
static const recall_floor *successor_of(const freeze *f, const recall_floor *old) {
    FOR_EACH (new, f->new.points)
        if (new->k == old->k &&
            (old->at_default ? new->at_default : params_equal(&new->search, &old->search)))
            return new;
    return NULL;
}

/* A floor that is no longer there has been lowered all the way. */
annvil_status find_lowered(const freeze *f) {
    annvil_record *r = f->audit.record;
    FOR_EACH (old, f->old.points) {
        const recall_floor *new = successor_of(f, old);
        const figure now = figure_of(new ? new->floor : NAN);
        if (!now.known || now.value < old->floor - FLOOR_TOLERANCE)
            TRY(LIST_ADD(&r->arena, r->gate->lowered, f->audit.task.err,
                         (lowered_floor){old->k, old->search, old->floor, now}));
    }
    return ANNVIL_OK;
}

static annvil_status add_objection(const freeze *f, const char *sentence) {
    annvil_record *r = f->audit.record;
    return sentence ? LIST_ADD(&r->arena, r->gate->objections, f->audit.task.err, sentence)
                    : fail_memory(f->audit.task.err);
}

#define OBJECT_IF(applies, ...)                                                          \
    TRY((applies) ? add_objection(f, arena_format(&f->audit.record->arena, __VA_ARGS__)) \
                  : ANNVIL_OK)

static bool misses_own_floor(const freeze *f) {
    FOR_EACH (point, f->new.points)
        if (point->margin.value < -FLOOR_TOLERANCE)
            return true;
    return false;
}

static bool loses_too_much_ndcg(const freeze *f) {
    for (size_t i = 0; i < f->new.points.count; i++) {
        const figure limit = f->new.points.items[i].max_ndcg_loss;
        if (limit.known &&
            f->audit.record->points.items[i].relevance->ndcg_loss > limit.value + FLOOR_TOLERANCE)
            return true;
    }
    return false;
}

static bool allows_more_ndcg_loss(const freeze *f) {
    FOR_EACH (old, f->old.points) {
        const recall_floor *new = successor_of(f, old);
        if (old->max_ndcg_loss.known && !(new && new->max_ndcg_loss.known &&
                                          new->max_ndcg_loss.value <= old->max_ndcg_loss.value))
            return true;
    }
    return false;
}

/* Such a gate would pass whatever became of the setting that the users' queries get. */
static bool ignores_kept_setting(const freeze *f) {
    FOR_EACH (point, f->new.points)
        if (point->at_default)
            return false;
    return keeps_its_setting(f->audit.record->index);
}

static annvil_status object_to_measurement(const freeze *f) {
    const setup *s = &f->audit.setup;
    OBJECT_IF(f->audit.no_better_than_chance, "Recall is no better than chance.");
    OBJECT_IF(dataset_queries_are_rows(&s->data),
              "%" PRIu64 " of %" PRIu64 " queries are corpus rows, which an index finds more "
              "easily than held-out ones.",
              dataset_leaked_queries(&s->data), s->data.queries->rows);
    OBJECT_IF(s->map.sample.unlike > 0,
              "%zu of %zu sampled rows are not the vectors that the index holds under their ids.",
              s->map.sample.unlike, s->map.sample.count);
    OBJECT_IF(*s->index->metric_doubt.message || setup_ranks_by_angle(s),
              "The index seems to be built for another metric than %s.",
              metric_name(s->data.metric));
    OBJECT_IF(ignores_kept_setting(f),
              "No floor is at the collection's own ef_search, which is what its queries get. Give "
              "it that value, and leave out --set.");
    OBJECT_IF(misses_own_floor(f),
              "Recall is below --floor, so this index would fail its check. 'annvil tune' finds a "
              "setting that is enough; apply that first.");
    OBJECT_IF(loses_too_much_ndcg(f),
              "More nDCG is lost than --max-ndcg-loss, so this index would fail its check.");
    return ANNVIL_OK;
}

static annvil_status object_to_less_data(const freeze *f) {
    /* Older locks have only the counts of all rows and all queries. */
    const lock_data *was = &f->old.data, *now = &f->new.data;
    double old = (was->truth_rows.known ? was->truth_rows : was->rows).value;
    double new = (was->truth_rows.known ? now->truth_rows : now->rows).value;
    OBJECT_IF(new < old, "The old floors had %.0f rows in their truth, and these have %.0f.", old,
              new);
    OBJECT_IF(!was->truth_rows.known && f->audit.setup.data.excluded_count > 0 &&
                  (strcmp(lock_hash(&f->old, "deleted"), lock_hash(&f->new, "deleted")) != 0 ||
                   (f->audit.setup.map.marked_rows > 0 &&
                    strcmp(lock_hash(&f->old, "index"), lock_hash(&f->new, "index")) != 0)),
              "Other rows are left out of the truth as deleted than for the old floors.");
    old = (was->distinct_queries.known ? was->distinct_queries : was->queries).value;
    new = (was->distinct_queries.known ? now->distinct_queries : now->queries).value;
    OBJECT_IF(2 * new <= old, "The old floors rest on %.0f distinct queries, and these on %.0f.",
              old, new);
    return ANNVIL_OK;
}

/* A freeze must not turn a failure of the old limits into the new normal unseen. */
static annvil_status object_to_looser_limits(const freeze *f) {
    const lock_live *old = f->old.live, *new = f->new.live;
    OBJECT_IF(!new, "The old lock has limits on lost rows, and this one has none without --live.");
    OBJECT_IF(new && new->max_missing_share > old->max_missing_share + FLOOR_TOLERANCE,
              "More rows are missing from the index than the old lock allows.");
    FOR_EACH (limit, f->audit.record->gate->limits) {
        const double share = (double)limit->observed / (double)limit->among - FLOOR_TOLERANCE;
        OBJECT_IF(text_equal(limit->name, LIMIT_UNFINDABLE) && old->max_unfindable_share.known &&
                      share > old->max_unfindable_share.value,
                  "More rows cannot be found by their own vector than the old lock allows.");
        OBJECT_IF(text_equal(limit->name, LIMIT_COPIES) && share > old->max_copied_share,
                  "More rows repeat another's vector than the old lock allows.");
    }
    return ANNVIL_OK;
}

#define INPUT_DIFFERS(member) (!text_equal(old->inputs.member, new->inputs.member))

/* Ways to weaken a gate that no floor's value shows. */
static annvil_status object_to_changes(const freeze *f) {
    const lock *old = &f->old, *new = &f->new;
    const setup *s = &f->audit.setup;
    OBJECT_IF(old->inputs.options.corpus && !new->inputs.options.corpus,
              "The old floors were measured against a corpus, and these are not.");
    OBJECT_IF(!old->inputs.options.corpus && s->against_stored && old->data.against_stored.known &&
                  !old->data.against_stored.value,
              "The old floors were not measured against stored codes, and these are.");
    OBJECT_IF(!text_equal(old->data.metric, new->data.metric),
              "The old floors were measured under another metric.");
    OBJECT_IF(INPUT_DIFFERS(filter.where) || INPUT_DIFFERS(filter.label) ||
                  INPUT_DIFFERS(filter.tags),
              "The old floors were measured under another filter, or none.");
    OBJECT_IF(INPUT_DIFFERS(options.table),
              "The old floors were measured on another table or key.");
    OBJECT_IF(INPUT_DIFFERS(options.index_name),
              "The old floors were measured under another --index-name, or none.");
    OBJECT_IF(old->index.searcher_version && !s->index->library_version,
              "The old floors were measured through the library, and these are not.");
    OBJECT_IF(!old->inputs.allow_shared_ids && s->data.shared.count > 0,
              "The old floors were measured on held-out queries, and these are not.");
    OBJECT_IF(!old->data.sampled_ids.count && new->data.sampled_ids.count,
              "The old floors were measured on given queries, and these on a sample of the rows.");
    OBJECT_IF(old->data.sampled_ids.count && !old->data.upper_bound && new->data.upper_bound,
              "The old floors were not upper bounds, and these are.");
    OBJECT_IF(allows_more_ndcg_loss(f), "The old lock allows less loss of nDCG than this one.");
    if (old->live)
        TRY(object_to_looser_limits(f));
    return object_to_less_data(f);
}

annvil_status find_objections(const freeze *f) {
    TRY(object_to_measurement(f));
    return f->old.path ? object_to_changes(f) : ANNVIL_OK;
}
