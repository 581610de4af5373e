#include "commands/score/scoring.h"

#include "harness/filtering.h"
#include "harness/queries/repeats.h"
#include "harness/truth.h"

static bool has_vectors(const scoring *s) {
    return s->data.queries && s->data.metric;
}

static annvil_status choose_ks(scoring *s, annvil_error *err) {
    s->default_ks[0] = s->results_file.longest;
    s->default_ks[1] = 0;
    s->ks = s->options.ks && *s->options.ks ? s->options.ks : s->default_ks;
    if (!*s->ks)
        return fail(err, ANNVIL_E_FORMAT, "%s: every list is empty; check how it was written",
                    s->results_file.path);
    for (const uint32_t *k = s->ks; *k; k++) {
        TRY(check_k(*k, err));
        s->largest_k = (uint32_t)max_u64(s->largest_k, *k);
    }
    return s->truth_file.path ? check_truth_depth(&s->truth_file, s->largest_k, err) : ANNVIL_OK;
}

static annvil_status align_files(scoring *s, task *t) {
    const dataset *d = &s->data;
    neighbour_lists *truth_file = &s->truth_file;
    const bool by_truth_ids = !d->queries && s->results_file.query_ids.count > 0;
    s->query_ids = by_truth_ids ? &truth_file->query_ids : &d->query_ids;
    align_job results = {&s->results_file,
                         "--results-as",
                         (annvil_id_meaning)s->options.results_as,
                         s->largest_k,
                         d->queries ? d->queries->name : truth_file->path,
                         d->queries ? d->queries->rows : truth_file->queries,
                         s->query_ids};
    align_job truth = results;
    truth.file = truth_file;
    truth.flag = "--truth-as";
    truth.meaning = (annvil_id_meaning)s->options.truth_as;
    /* Without vectors, what the truth lists past k is all that shows ties. */
    truth.depth = !has_vectors(s) && truth_file->distances ? truth_file->longest : s->largest_k;
    if (!d->queries || s->options.filtered)
        truth.depth =
            (uint32_t)max_u64(truth.depth, min_u64(truth_file->longest, NEIGHBOURS_THAT_IDENTIFY));
    if (!d->corpus)
        return align_ids_without_corpus(&results, &truth, t, &s->results, &s->truth,
                                        &s->listed_ids);
    if (truth_file->path)
        TRY(align_ids(&truth, d, t, &s->truth));
    const annvil_status status = align_ids(&results, d, t, &s->results);
    if (!s->results.is_ambiguous)
        return status;
    if (t->err)
        s->doubt = *t->err;
    results.meaning = ANNVIL_AS_ROWS;
    return align_ids(&results, d, t, &s->results);
}

static annvil_status settle_doubt(scoring *s, task *t) {
    bool is_settled;
    if (!s->data.corpus || !s->results.is_ambiguous)
        return ANNVIL_OK;
    TRY(choose_meaning_by_hits(&s->results, &s->data, s->sheet.truth, &is_settled, t->err));
    if (!is_settled)
        return fail(t->err, ANNVIL_E_MISMATCH, "%s", s->doubt.message);
    const bool are_ids = s->results.meaning == ANNVIL_AS_IDS;
    task_warn(t,
              "%s: fits both the row numbers and the ids of %s, and is read as %s, since the "
              "others have far fewer hits; --results-as says which the system should return",
              s->results_file.path, s->data.corpus->name, are_ids ? "ids" : "row numbers");
    return ANNVIL_OK;
}

/* Without queries the dataset has not matched them. */
static annvil_status match_labels(scoring *s, task *t) {
    if (!s->options.qrels || s->data.queries)
        return ANNVIL_OK;
    label_keys keys = dataset_label_keys(&s->data);
    keys.queries_name = s->truth_file.path;
    keys.query_ids = s->query_ids->count ? s->query_ids : &s->results_file.query_ids;
    keys.all_queries = keys.used_queries = s->truth.lists->queries;
    if (!s->data.corpus)
        keys.row_ids = &s->listed_ids;
    return labels_open(&s->data.qrels, s->options.qrels, &keys, t);
}

annvil_status scoring_open(scoring *s, const annvil_score_options *options, task *t) {
    const annvil_score_options *o = &s->options;
    TRY(options_copy(&s->options, sizeof s->options, options, t->err));
    if (!o->results || !(o->truth || (o->corpus && o->queries)))
        return fail(t->err, ANNVIL_E_USAGE,
                    "score needs results, and either --truth, or --corpus and --queries (or "
                    "--dataset) to compute the truth from");
    if (o->floor && !(*o->floor >= 0 && *o->floor <= 1))
        return fail(t->err, ANNVIL_E_USAGE, "--floor is a recall, and must be from 0 to 1");
    if (o->filtered && (!o->truth || o->metric))
        return fail(t->err, ANNVIL_E_USAGE,
                    "--filtered needs --truth, and no --metric, since the vectors give no filtered "
                    "truth here");
    if (o->results_as > ANNVIL_AS_IDS)
        return fail(t->err, ANNVIL_E_USAGE, "unknown meaning of ids");
    if (o->queries && !o->corpus)
        return fail(t->err, ANNVIL_E_USAGE, "--queries needs --corpus");
    const dataset_options inputs = {SHARED_DATASET_OPTIONS(o),
                                    .corpus = o->corpus,
                                    .queries = o->queries,
                                    .corpus_ids = o->corpus_ids,
                                    .metric = (annvil_metric)o->metric,
                                    .keeps_repeats = o->filtered};
    TRY(dataset_open(&s->data, &inputs, t));
    t->role = "results";
    TRY(neighbour_lists_read(o->results, t, &s->results_file));
    if (o->truth)
        TRY(truth_file_read(o->truth, t, &s->truth_file, &s->data.metric));
    s->data.metric = o->filtered ? ANNVIL_METRIC_DEFAULT : s->data.metric;
    TRY(choose_ks(s, t->err));
    const oracle_job job = dataset_job(&s->data, s->largest_k);
    if (has_vectors(s) || !o->truth)
        TRY(oracle_check(&job, t));
    else if (o->queries)
        task_warn(t, "without --metric no distance is measured%s",
                  o->filtered ? ", and a filtered truth is not checked against the vectors" : "");
    TRY(align_files(s, t));
    /* A truth that kept its order can still name the queries. */
    if (!o->queries && !s->truth.queries_by_id)
        s->query_ids = &s->truth_file.query_ids;
    return match_labels(s, t);
}

/* What can be held against a truth without searching the vectors. */
static annvil_status check_truth_entries(scoring *s, annvil_error *err) {
    const verify_job job = {dataset_job(&s->data, s->largest_k), s->truth.lists,
                            .matches = s->matches};
    TRY(verify_entries(job, &s->verdicts, err));
    if (s->verdicts.wrong == 0)
        return ANNVIL_OK;
    const size_t query = first_wrong_query(&s->verdicts);
    const verdict fault = s->verdicts.queries[query].verdict;
    if (fault == VERDICT_PADDING)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: is too shallow: query %zu has fewer than %u neighbours; choose a "
                    "smaller -k, compute a deeper truth, or pass --filtered if no more rows match",
                    s->truth_file.path, query, s->largest_k);
    if (fault == VERDICT_UNKNOWN)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: query %zu lists a neighbour that is not among the %" PRIu64
                    " rows of %s, so it is the truth of another slice; compute it again",
                    s->truth_file.path, query, s->data.corpus->rows, s->data.corpus->name);
    return fail(err, ANNVIL_E_FORMAT,
                "%s: query %zu lists a neighbour twice, which no truth does; check that "
                "the results and the truth are not swapped, and that no ids were rounded",
                s->truth_file.path, query);
}

static annvil_status check_truth_is_exact(scoring *s, task *t) {
    truth_verdicts *v = &s->verdicts;
    TRY(verify_truth(verify_job_of(&s->data, s->truth.lists), s->data.truth, t, v));
    if (v->wrong == 0)
        return ANNVIL_OK;
    TRY(find_mismatch(v, t));
    return fail(t->err, ANNVIL_E_MISMATCH,
                "%s: is not the %s truth of these vectors for %" PRIu64 " of %" PRIu64
                " queries: %s",
                s->truth_file.path, metric_name(s->data.metric), v->wrong, s->data.queries->rows,
                v->mismatch.kind ? v->mismatch.sentence.message
                                 : "'annvil truth --verify' lists them; leave out --truth to score "
                                   "against exact search");
}

/* A few unknown ids are stale. When most are, the results are about something else. */
static annvil_status check_results_are_of_corpus(const scoring *s, annvil_error *err) {
    const annvil_neighbours *found = s->results.lists;
    uint64_t known = 0, unknown = 0;
    for (uint64_t i = 0; i < found->queries * found->k; i++) {
        known += found->ids[i] < s->data.corpus->rows;
        unknown += found->ids[i] >= s->data.corpus->rows && found->ids[i] != NO_NEIGHBOUR;
    }
    if (unknown <= known)
        return ANNVIL_OK;
    return fail(err, ANNVIL_E_MISMATCH,
                "%s: %" PRIu64 " of its %" PRIu64
                " results are not in %s; give the corpus or slice "
                "that was searched, and its ids with --id-column or --corpus-ids",
                s->results_file.path, unknown, known + unknown, s->data.corpus->name);
}

static annvil_status count_matches(scoring *s, annvil_error *err) {
    const annvil_neighbours *truth = s->truth.lists;
    s->matches = alloc_zeroed(truth->queries, sizeof *s->matches);
    if (!s->matches)
        return fail_memory(err);
    for (uint64_t i = 0; i < truth->queries * truth->k; i++)
        s->matches[i / truth->k] += truth->ids[i] != NO_NEIGHBOUR;
    return require_matches((recall_basis){truth->queries, 1, s->matches, NULL}, err);
}

annvil_status scoring_prepare(scoring *s, task *t) {
    const annvil_vectors *corpus = s->data.corpus;
    s->sheet =
        (answer_sheet){s->results.lists, s->truth.lists, s->results.lengths, .corpus = corpus};
    if (s->options.filtered)
        TRY(count_matches(s, t->err));
    if (!has_vectors(s)) {
        TRY(check_truth_entries(s, t->err));
        TRY(settle_doubt(s, t));
    }
    if (corpus)
        TRY(check_results_are_of_corpus(s, t->err));
    /* Under a filter, one vector may stand for different queries. */
    if (!s->data.queries || s->options.filtered)
        TRY(find_repeated_truths(s->truth_file.path, s->truth.lists, t, &s->data.repeats));
    if (!corpus || !s->data.queries || s->options.filtered)
        return ANNVIL_OK;
    if (!has_vectors(s))
        return given_truth_fits_a_metric(&s->data, s->options.truth, s->largest_k, t);
    TRY(truth_find(&s->data, s->largest_k, s->largest_k, NULL, t));
    if (s->truth.lists)
        TRY(check_truth_is_exact(s, t));
    TRY(dataset_check_held_out(&s->data, t));
    s->sheet.exact = s->data.truth;
    s->sheet.truth = s->truth.lists ? s->truth.lists : s->sheet.exact;
    TRY(settle_doubt(s, t));
    const oracle_job job = dataset_job(&s->data, s->largest_k);
    return measure_listed(&job, s->results.lists, NULL, t);
}

void scoring_close(scoring *s) {
    free(s->matches);
    id_list_free(&s->listed_ids);
    truth_verdicts_free(&s->verdicts);
    aligned_lists_free(&s->results);
    aligned_lists_free(&s->truth);
    neighbour_lists_free(&s->results_file);
    neighbour_lists_free(&s->truth_file);
    dataset_close(&s->data);
}
