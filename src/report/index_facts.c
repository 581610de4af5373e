/* What was measured: the index, the truth and who searched. */
#include "report/page.h"

static const char *text_of(const params *facts, const char *name) {
    return text_or(params_string(facts, name), "?");
}

static void write_server_fact(page *p, const server_facts *server) {
    const params *facts = &server->values;
    const uint64_t nulls = (uint64_t)fmin(fmax(params_number(facts, "null_rows"), 0), 1e18);
    const label left_out =
        nulls ? label_of("; %s null vector%s left out", count_label(nulls).text, plural(nulls))
              : (label){""};
    if (params_string(facts, "key"))
        page_fact(p, "server", "the key %s, without a snapshot%s", text_of(facts, "key"),
                  params_is_true(facts, "changed") ? "; it changed meanwhile" : "");
    else
        page_fact(p, "server",
                  "the index %s on %s (%s), as the plans confirm%s; the connection has %s",
                  text_of(facts, "index"), text_of(facts, "table"), text_of(facts, "column"),
                  left_out.text, setting_label(&server->connection).text);
}

static void write_table_facts(page *p, const server_facts *server) {
    const char *key = text_of(&server->values, "index_key");
    char others[300] = "", scanned[300] = "";
    FOR_EACH (index, server->other_indexes)
        text_list_add(others, sizeof others, text_of(index, "name"));
    FOR_EACH (table, server->exact_scans)
        text_list_add(scanned, sizeof scanned, *table);
    if (*key == '(')
        page_fact(p, "built on", "%s", key);
    if (*others)
        page_fact(p, "others", "%s: not measured; --index-name chooses", others);
    if (*scanned)
        page_fact(p, "scanned", "%s: searched exactly where no index serves the query", scanned);
}

static void write_policy_facts(page *p, const security_facts *security) {
    const bool bypassed = params_is_true(&security->values, "bypassed");
    FOR_EACH (policy, security->policies)
        if (bypassed || params_is_true(&security->values, "filters"))
            page_fact(p, "policy", "%s, USING (%s): %s the role %s", text_of(policy, "name"),
                      text_of(policy, "using"), bypassed ? "bypassed by" : "filters every query of",
                      text_of(&security->values, "role"));
}

static void write_store_facts(page *p, const index_info *index) {
    const store_info *store = index->store;
    const figure unindexed = store->unindexed_rows;
    page_fact(p, "store", "%s in %s, %s; %s", text_or(store->table, "?"), text_or(store->name, "?"),
              text_or(index->kind, "?"),
              store->private_copy ? "measured on a private copy"
              : store->pinned     ? "measured on a snapshot"
                                  : "no row changed meanwhile");
    page_fact(p, "method", "%s; %s",
              !store->uses_index.known  ? "searching does not show whether it uses an index"
              : store->uses_index.value ? "its answers show that it uses its index"
                                        : "exact at any effort, as in a scan",
              !unindexed.known
                  ? "it does not say how many rows are not indexed yet"
                  : label_of("rows not indexed yet: %s", rounded_label(unindexed.value).text).text);
}

static void write_searcher_fact(page *p, const annvil_record *r) {
    const char *library = r->index->library, *isa = r->machine.isa;
    const char *version = text_or(r->index->searcher_version, "of an unknown version");
    const uint32_t threads = point_at(r, 0)->threads;
    if (r->index->server)
        page_fact(p, "search", "by %s %s; each latency is a round trip (%u connection%s)", library,
                  version, threads, plural(threads));
    else if (text_equal(r->index->searcher, "library"))
        page_fact(p, "search", "by %s %s itself (%s)", library, version,
                  timing_label(conditions_of(point_at(r, 0))).text);
    else if (text_equal(library, "annvil"))
        page_fact(p, "search", "by annvil (%s, %u thread%s)", isa, threads, plural(threads));
    else
        page_fact(p, "search",
                  "by annvil's reader, not by %s: the same ids at annvil's speed (%s, %u thread%s)",
                  library, isa, threads, plural(threads));
}

static void write_agreement_fact(page *p, measurement_list points) {
    double min = INFINITY;
    FOR_EACH (m, points)
        min = m->reader_agreement.known ? fmin(min, m->reader_agreement.value) : min;
    /* Rounded down, so that 100% means all. */
    if (min <= 1)
        page_fact(p, "reader", "annvil's reader returns %s%.2f%% of the library's results",
                  min < 1 ? "at least " : "", floor(min * 1e4 + SAVING_ERROR) / 100);
}

static void write_index_fact(page *p, const index_info *index, const params *build) {
    const char *version = index->library_version;
    if (!version || text_equal(index->library, "annvil"))
        version = text_or(index->kind, "?");
    else if (text_equal(version, "0.0.0"))
        version = "(no version stored)";
    page_fact(p, "index", "%s: %s %s, %s %s, %s%s%s live%s", index->path, index->library, version,
              text_or(index->stored_type, "?"), text_or(index->metric, "?"),
              build->count ? setting_label(build).text : "", build->count ? ", " : "",
              count_label(index->live).text,
              index->removed ? label_of(", %s removed", count_label(index->removed).text).text
                             : "");
}

static void write_truth_facts(page *p, const annvil_record *r) {
    const data_info *data = &r->data;
    const char *own =
        data->against_stored ? "the index's own stored codes" : "the index's own vectors";
    page_fact(p, "truth", "exact %s for %s over %s x %" PRIu64 " from %s%s", data->metric,
              queries_label(data).text, count_label(data->rows).text, data->dim,
              text_or(data->corpus, own),
              data->deleted_rows
                  ? label_of(", less %s deleted", count_label(data->deleted_rows).text).text
                  : "");
    FOR_EACH (input, r->inputs)
        if (text_equal(input->role, "truth"))
            page_fact(p, "given", "the truth is from %s, and was checked in part", input->path);
}

static void write_sample_fact(page *p, const sample_info *sample) {
    const uint64_t copies = sample->copies_left_out;
    page_fact(p, "queries", "stored rows (seed %" PRId64 "), each left out of its truth and %s%s",
              sample->seed,
              sample->upper_bound ? "its answer, but not masked" : "masked in its search",
              copies ? label_of("; so %s %s exact cop%s", copies == 1 ? "is" : "are",
                                count_label(copies).text, copies == 1 ? "y" : "ies")
                           .text
                     : "");
}

static void write_prefix_fact(page *p, const index_info *index) {
    if (index->prefix_dim)
        page_fact(p, "prefix",
                  "it holds the first %" PRIu64 " of %" PRIu64
                  " dimensions, and each query is cut to those",
                  index->prefix_dim, index->dim);
}

static void write_incomplete_fact(page *p, const annvil_record *r) {
    if (r->incomplete)
        page_fact(p, "INCOMPLETE", "%zu of %" PRIu64 " points were measured: %s", r->points.count,
                  r->incomplete->planned_points, text_or(r->incomplete->reason, "?"));
}

void write_index_facts(page *p, const annvil_record *r) {
    const server_facts *server = r->index->server;
    const filter_info *filter = r->data.filter;
    if (r->tune && r->tune->minimize) {
        write_builds_fact(p, r);
        return;
    }
    write_index_fact(p, r->index, &point_at(r, 0)->build);
    write_prefix_fact(p, r->index);
    write_truth_facts(p, r);
    if (r->data.distinct_ids)
        page_fact(p, "keys", "recall is over %s ids, each ranked by the nearest of its rows",
                  count_label(r->data.distinct_ids).text);
    if (r->churn)
        write_churn_fact(p, r->churn);
    write_model_fact(p, &r->data);
    if (r->data.sample)
        write_sample_fact(p, r->data.sample);
    /* A server's policy alone has its own line. */
    if (filter && (!server || filter->where || filter->label))
        write_filter_fact(p, filter);
    if (server) {
        write_server_fact(p, server);
        write_table_facts(p, server);
    }
    if (r->index->store)
        write_store_facts(p, r->index);
    if (server && server->row_security)
        write_policy_facts(p, server->row_security);
    write_searcher_fact(p, r);
    write_agreement_fact(p, r->points);
    write_incomplete_fact(p, r);
}

void write_brief_index_facts(page *p, const annvil_record *r) {
    const server_facts *server = r->index->server;
    const store_info *store = r->index->store;
    const filter_info *filter = r->data.filter;
    if (r->tune && r->tune->minimize)
        return;
    page_line(p, TONE_PLAIN, "Measured on %s against exact %s search of %s rows%s.",
              queries_label(&r->data).text, r->data.metric, count_label(r->data.rows).text,
              searched_by_reader(r, "")
                  ? label_of("; speeds are annvil's, not %s's", r->index->library).text
                  : "");
    write_prefix_fact(p, r->index);
    if (text_equal(r->data.query_source, "spans"))
        write_model_fact(p, &r->data);
    if (filter && (!server || filter->where || filter->label))
        write_filter_fact(p, filter);
    if (store &&
        (store->unindexed_rows.value > 0 || (store->uses_index.known && !store->uses_index.value)))
        write_store_facts(p, r->index);
    if (server)
        write_table_facts(p, server);
    if (server && server->row_security)
        write_policy_facts(p, server->row_security);
    write_incomplete_fact(p, r);
}
