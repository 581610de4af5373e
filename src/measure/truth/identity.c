/* What parts must agree in. No shard can hash the whole corpus, so its shape, its files' size and
 * its first rows stand for it. */
#include "measure/truth/part.h"

#include "base/digest.h"

#define SAMPLE_ROWS 64

static json_t *filter_identity(const oracle_job *job, const annvil_filter_options *options) {
    if (!job->filter)
        return json_null();
    json_t *matches = json_array();
    char hex[SHA256_HEX];
    for (size_t query = 0; query < job->filter->queries; query++)
        json_array_append_new(matches,
                              json_integer((json_int_t)filter_group(job->filter, query)->matches));
    return json_sha256(matches, hex, NULL)
               ? NULL
               : json_pack("{so so ss}", "where", json_text(options->where), "label",
                           json_text(options->label), "matches_sha256", hex);
}

annvil_status part_identify(const oracle_job *job, const annvil_filter_options *filter, task *t,
                            json_t **identity) {
    annvil_vectors *corpus = job->corpus;
    char queries[SHA256_HEX], sample[SHA256_HEX];
    TRY(source_sha256(job->queries, job->queries->rows, t, queries));
    TRY(source_sha256(corpus, min_u64(corpus->rows, SAMPLE_ROWS), t, sample));
    *identity = json_pack("{ss si sI si sI ss sI ss so}", "metric", metric_name(job->metric), "k",
                          (int)job->k, "rows", (json_int_t)corpus->rows, "dim", (int)corpus->dim,
                          "corpus_bytes", (json_int_t)corpus->files.bytes, "first_rows_sha256",
                          sample, "queries", (json_int_t)job->queries->rows, "queries_sha256",
                          queries, "filter", filter_identity(job, filter));
    return *identity ? ANNVIL_OK : fail_memory(t->err);
}

const char *identity_difference(const json_t *a, const json_t *b) {
    static const char *const phrases[][2] = {
        {"metric", "another metric"},
        {"k", "another k"},
        {"rows", "a corpus of another length"},
        {"dim", "a corpus of other dimensions"},
        {"corpus_bytes", "corpus files of another size"},
        {"first_rows_sha256", "a corpus with other first rows"},
        {"queries_sha256", "other queries"},
        {"filter", "another filter"}};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (!json_equal(json_object_get(a, phrases[i][0]), json_object_get(b, phrases[i][0])))
            return phrases[i][1];
    return json_equal(a, b) ? NULL : "inputs that have changed since";
}
