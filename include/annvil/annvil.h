/* annvil: exact neighbours, and the recall that an approximate index gives up against them.
 *
 * Every call that can fail returns a status and, if `err` is not NULL, a sentence. The library
 * never prints and never exits. Option structs start with their own size: set `.size = sizeof`,
 * and leave at zero what should take its default, and every field named `reserved`. */
#ifndef ANNVIL_ANNVIL_H
#define ANNVIL_ANNVIL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ANNVIL_API __attribute__((visibility("default")))

#define ANNVIL_MAX_DIM 65536
#define ANNVIL_MAX_K 100000
#define ANNVIL_MAX_SHARDS 100000

typedef enum annvil_status {
    ANNVIL_OK = 0,
    ANNVIL_E_USAGE = 1,       /* the call itself is wrong, whatever the files hold */
    ANNVIL_E_IO = 2,          /* a file cannot be read or written */
    ANNVIL_E_FORMAT = 3,      /* a file is damaged, or holds a value that cannot be measured */
    ANNVIL_E_MISMATCH = 4,    /* the inputs do not belong together */
    ANNVIL_E_UNSUPPORTED = 5, /* valid, but past a limit or of a kind that annvil does not read */
    ANNVIL_E_MEMORY = 6,
    ANNVIL_E_CANCELLED = 7
} annvil_status;

typedef struct annvil_error {
    char message[1024];
} annvil_error;

typedef enum annvil_metric {
    ANNVIL_METRIC_DEFAULT = 0, /* the one that the file declares */
    ANNVIL_L2 = 1,
    ANNVIL_COSINE = 2,
    ANNVIL_IP = 3,
    ANNVIL_HAMMING = 4
} annvil_metric;

/* Under ANNVIL_HAMMING the two byte types hold packed bits, and a float gives the bit `x > 0`. */
typedef enum annvil_dtype {
    ANNVIL_F32 = 0,
    ANNVIL_F64 = 1,
    ANNVIL_F16 = 2,
    ANNVIL_BF16 = 3,
    ANNVIL_I8 = 4,
    ANNVIL_U8 = 5
} annvil_dtype;

/* What the integers in a file of neighbours are. */
typedef enum annvil_id_meaning {
    ANNVIL_AS_EVIDENT = 0, /* decided from the files; the call fails if they leave it open */
    ANNVIL_AS_ROWS = 1,
    ANNVIL_AS_IDS = 2
} annvil_id_meaning;

typedef struct annvil_vectors annvil_vectors;
typedef struct annvil_record annvil_record;

/* Vectors that are open already, for a call that takes paths: the name stands for them. */
typedef struct annvil_named_vectors {
    const char *name;
    annvil_vectors *vectors;
} annvil_named_vectors;

/* How a call runs. It may be NULL. Callbacks come on the calling thread. */
typedef struct annvil_context {
    uint32_t size;
    uint32_t threads; /* 0: every core that the process may use */
    /* Returning non-zero cancels the call. */
    int (*progress)(void *user, const char *stage, uint64_t done, uint64_t total);
    void (*warn)(void *user, const char *sentence);
    void (*note)(void *user, const char *sentence); /* facts, such as the order of shards */
    void *user;
    const annvil_named_vectors *inputs; /* ends with a NULL name */
    /* NULL-terminated paths that the caller will write afterwards. The call fails at once if one
     * cannot be written, or is among its inputs. */
    const char *const *outputs;
    const char *command; /* kept in records, as provenance */
} annvil_context;

ANNVIL_API const char *annvil_version(void);

/* Takes the secrets out of every address and exec: command in `text`, as annvil does in its
 * messages. A command that is not in quotes reaches to the end of the text. */
ANNVIL_API void annvil_hide_passwords(char *text);

/* The width to which whole reports in plain text are folded: 100, or $COLUMNS if that is more. */
ANNVIL_API uint32_t annvil_line_width(void);

/* Takes the usual other names too: euclidean, angular, cos, dot. */
ANNVIL_API annvil_status annvil_metric_parse(const char *name, annvil_metric *metric,
                                             annvil_error *err);

/* A private folder under $TMPDIR, with an absolute path. Closing removes it and what it holds. If
 * the process is killed first, the next one that is opened removes it. */
typedef struct annvil_scratch annvil_scratch;

ANNVIL_API annvil_status annvil_scratch_open(annvil_scratch **scratch, annvil_error *err);
ANNVIL_API const char *annvil_scratch_path(const annvil_scratch *scratch);
ANNVIL_API void annvil_scratch_close(annvil_scratch *scratch);

/* ---- Vectors: a file or an array, read in blocks. One call at a time may use a handle. ---- */

typedef struct annvil_vectors_options {
    uint32_t size;
    uint32_t queries;      /* non-zero: of a whole data set, take the queries, not the corpus */
    const char *column;    /* default: the only column of vectors */
    const char *id_column; /* default: the column named like an id; "none" for row numbers */
    /* Stand in for the two above, if the file has such columns. */
    const char *preferred_column, *preferred_id_column;
    uint64_t first_rows; /* use only this many */
    /* If the path names a store or a database: its table or key, and how long it may be silent. */
    const char *table;
    double timeout_seconds;
    uint32_t against_stored; /* non-zero: accept a database's quantised vectors */
    uint32_t reserved;
} annvil_vectors_options;

ANNVIL_API annvil_status annvil_vectors_open(const char *path,
                                             const annvil_vectors_options *options,
                                             const annvil_context *context,
                                             annvil_vectors **vectors, annvil_error *err);
/* Borrows `data`, a row-major array, until the handle is closed. */
ANNVIL_API annvil_status annvil_vectors_wrap(const void *data, uint64_t rows, uint32_t dim,
                                             annvil_dtype dtype, annvil_vectors **vectors,
                                             annvil_error *err);
ANNVIL_API uint64_t annvil_vectors_rows(const annvil_vectors *vectors);
ANNVIL_API uint32_t annvil_vectors_dim(const annvil_vectors *vectors);
/* The metric that a data set declares, or ANNVIL_METRIC_DEFAULT. */
ANNVIL_API annvil_metric annvil_vectors_metric(const annvil_vectors *vectors);
ANNVIL_API void annvil_vectors_close(annvil_vectors *vectors);

/* ---- Neighbours: k results for each query, best first. ---- */

typedef struct annvil_neighbours annvil_neighbours;

ANNVIL_API uint64_t annvil_neighbours_queries(const annvil_neighbours *neighbours);
ANNVIL_API uint32_t annvil_neighbours_k(const annvil_neighbours *neighbours);
/* Both arrays are queries x k and belong to the handle. A missing result is -1. */
ANNVIL_API const int64_t *annvil_neighbours_ids(const annvil_neighbours *neighbours);
ANNVIL_API const double *annvil_neighbours_distances(const annvil_neighbours *neighbours);
/* Says before any work whether `path` names a format that can hold ids up to `largest_id`. */
ANNVIL_API annvil_status annvil_neighbours_can_save(const char *path, uint64_t largest_id,
                                                    annvil_error *err);
/* Atomic; the extension picks the format. `corpus` and `queries`, which may be NULL, supply the
 * users' ids for the formats that have room for them. */
ANNVIL_API annvil_status annvil_neighbours_save(const annvil_neighbours *neighbours,
                                                const char *path, annvil_vectors *corpus,
                                                annvil_vectors *queries, annvil_error *err);
ANNVIL_API void annvil_neighbours_close(annvil_neighbours *neighbours);

/* ---- Filters: a query may return only the rows that meet all that is given here. ---- */

typedef struct annvil_filter_options {
    uint32_t size;
    uint32_t reserved;
    const char *where; /* a condition on the rows' columns, as in SQL */
    const char *label; /* a column whose value the query and the row must share */
    const char *attributes, *query_attributes; /* tables with more columns than the vectors' own */
    const char *tags, *query_tags; /* .spmat files; a row needs all of the query's tags */
} annvil_filter_options;

/* ---- Exact search ---- */

typedef struct annvil_truth_options {
    uint32_t size;
    uint32_t k;
    uint64_t memory_bytes; /* budget for the search and its result */
    uint32_t metric;       /* an annvil_metric */
    uint32_t reserved;
    const annvil_filter_options *filter; /* where fewer than k rows match, a list ends in -1 */
    /* A file that a long search saves its progress in, and goes on from. The caller removes it once
     * the result is safe. With one, a costly search also uses the user's cache of truths. */
    const char *checkpoint;
    double checkpoint_seconds; /* between saves; default 60 */
} annvil_truth_options;

/* The ids are row numbers. The distances are Euclidean, 1 - cosine, minus the dot product, or the
 * count of differing bits. */
ANNVIL_API annvil_status annvil_truth(annvil_vectors *corpus, annvil_vectors *queries,
                                      const annvil_truth_options *options,
                                      const annvil_context *context, annvil_neighbours **truth,
                                      annvil_error *err);

/* Searches share `shard`, from 0, of the rows, and writes the result as a part. Atomic. */
ANNVIL_API annvil_status annvil_truth_part(annvil_vectors *corpus, annvil_vectors *queries,
                                           const annvil_truth_options *options, uint64_t shard,
                                           uint64_t shards, const char *path,
                                           const annvil_context *context, annvil_error *err);

/* Writes FOLDER/step<N>.gt<k>, in Big-ANN's layout, for each search step of a runbook. Its path may
 * end in :NAME. The default k is 100, and there may be no filter. Each file is atomic. */
ANNVIL_API annvil_status annvil_truth_runbook(annvil_vectors *corpus, annvil_vectors *queries,
                                              const annvil_truth_options *options,
                                              const char *runbook_path, const char *folder,
                                              const annvil_context *context, annvil_error *err);

/* Joins parts, in any order, into what annvil_truth gives, with the users' ids. */
typedef struct annvil_merger annvil_merger;

ANNVIL_API annvil_status annvil_merger_open(annvil_merger **merger, annvil_error *err);
/* A part that is repeated, or of another run, is ANNVIL_E_MISMATCH. */
ANNVIL_API annvil_status annvil_merger_add(annvil_merger *merger, const char *path,
                                           const annvil_context *context, annvil_error *err);
/* Of the whole corpus; 0 before the first part. */
ANNVIL_API uint64_t annvil_merger_rows(const annvil_merger *merger);
/* Where the corpus is, if not where the shards read it. */
ANNVIL_API annvil_status annvil_merger_set_corpus(annvil_merger *merger, const char *path,
                                                  annvil_error *err);
/* Reads the corpus, or warns that it is not at hand. A part that is missing, or of other rows, is
 * ANNVIL_E_MISMATCH. After a success the merger can only be closed. */
ANNVIL_API annvil_status annvil_merger_finish(annvil_merger *merger, const annvil_context *context,
                                              annvil_neighbours **truth, annvil_error *err);
ANNVIL_API void annvil_merger_close(annvil_merger *merger);

/* ---- Indexes: mapped read-only, and never changed ---- */

typedef struct annvil_index annvil_index;

typedef struct annvil_index_options {
    uint32_t size;
    uint32_t metric;        /* an annvil_metric, for a file that stores none */
    const char *thresholds; /* of jammi's binary codes; default: the file beside the index */
} annvil_index_options;

ANNVIL_API annvil_status annvil_index_open(const char *path, const annvil_index_options *options,
                                           const annvil_context *context, annvil_index **index,
                                           annvil_error *err);
ANNVIL_API uint64_t annvil_index_largest_key(const annvil_index *index);
/* The id of a row of the corpus that a built-in index was made from. NULL if it had no ids. */
ANNVIL_API const char *annvil_index_id(const annvil_index *index, uint64_t key);
ANNVIL_API void annvil_index_close(annvil_index *index);

/* Who searches a frozen file. */
typedef enum annvil_searcher_kind {
    ANNVIL_SEARCHER_DEFAULT = 0, /* the one that a lock names, and otherwise the built-in */
    ANNVIL_SEARCHER_BUILTIN = 1,
    ANNVIL_SEARCHER_LIBRARY = 2 /* the one that wrote it, in a Python process */
} annvil_searcher_kind;

typedef struct annvil_search_options {
    uint32_t size;
    uint32_t k;
    const char *const *settings; /* NULL-terminated, each NAME=VALUE */
    uint32_t searcher;           /* an annvil_searcher_kind */
    uint32_t reserved;
    const char *python; /* that has the library; default: $ANNVIL_PYTHON, or python3 */
} annvil_search_options;

/* The ids are the index's stored keys, as 64-bit patterns, and the distances are its own. A library
 * gives keys alone: the distances are then NaN, and only .npy and .ivecs can be saved. */
ANNVIL_API annvil_status annvil_search(const annvil_index *index, annvil_vectors *queries,
                                       const annvil_search_options *options,
                                       const annvil_context *context, annvil_neighbours **found,
                                       annvil_error *err);

/* Searches one query at a time, and allocates nothing. It borrows the index, which any number of
 * searchers may share, each on a thread of its own. */
typedef struct annvil_searcher annvil_searcher;

ANNVIL_API annvil_status annvil_searcher_open(const annvil_index *index,
                                              const annvil_search_options *options,
                                              annvil_searcher **searcher, annvil_error *err);
/* Writes k keys and distances, best first. A missing result is -1, at an infinite distance. */
ANNVIL_API annvil_status annvil_searcher_search(annvil_searcher *searcher, const void *query,
                                                uint32_t dim, annvil_dtype dtype, int64_t *keys,
                                                double *distances, annvil_error *err);
ANNVIL_API void annvil_searcher_close(annvil_searcher *searcher);

/* ---- Building an index ---- */

typedef enum annvil_index_format {
    ANNVIL_FORMAT_BY_EXTENSION = 0, /* .usearch, .hnswlib, and annvil's own for any other */
    ANNVIL_FORMAT_ANNVIL = 1,
    ANNVIL_FORMAT_USEARCH = 2,
    ANNVIL_FORMAT_HNSWLIB = 3
} annvil_index_format;

typedef struct annvil_build_options {
    uint32_t size;
    uint32_t metric;    /* an annvil_metric */
    const char *engine; /* hnsw, ivfpq, lsh or flat */
    /* NULL-terminated, each NAME=VALUE. A search parameter becomes the index's default. */
    const char *const *settings;
    uint64_t seed;
    uint32_t format;     /* an annvil_index_format */
    uint32_t codes_only; /* ivfpq: leave the vectors out, and with them re-ranking */
} annvil_build_options;

/* Atomic. The keys are the corpus's row numbers. A seed gives one file on any number of threads.
 * `record` may be NULL. */
ANNVIL_API annvil_status annvil_build(annvil_vectors *corpus, const char *path,
                                      const annvil_build_options *options,
                                      const annvil_context *context, annvil_record **record,
                                      annvil_error *err);
/* The built-in engines and their parameters, for people. The caller releases it with free(). */
ANNVIL_API annvil_status annvil_engines_help(char **text, annvil_error *err);

/* ---- Audits and gates. A missed floor is a result, not an error. ---- */

typedef struct annvil_audit_options {
    uint32_t size;
    uint32_t metric; /* of the truth; an annvil_metric */

    /* The index: a file, a store's path or address, or a database's address. */
    const char *index;
    const char *ids;        /* the id of each key; default: the rowmap beside the index */
    const char *thresholds; /* as in annvil_index_options */
    const char *table;      /* in a store or a database: the table, collection or key */
    double timeout_seconds; /* for which a server may stay silent */

    /* The vectors, and their truth. */
    const char *corpus; /* default: the index's own live vectors */
    const char *queries;
    const char *corpus_ids;         /* the id of each row, for a corpus without an id column */
    const char *deleted;            /* ids to leave out of the truth */
    const char *column, *id_column; /* of the corpus, and of queries that have them */
    const char *query_column, *query_id_column; /* of the queries alone */
    uint64_t first_rows;                        /* of the corpus */
    const annvil_filter_options *filter;
    uint64_t memory_bytes; /* budget of the exact search */
    const char *truth; /* a file of neighbours, which is checked, in place of the exact search */
    uint32_t truth_as; /* an annvil_id_meaning */
    uint32_t allow_shared_ids; /* measure even if queries are corpus rows */

    /* What is measured. */
    const uint32_t *ks;          /* ends with 0 */
    const char *const *settings; /* NULL-terminated, each NAME=V1,V2,... */
    /* NULL-terminated, each NAME=VALUE: what counts as the index's default setting. */
    const char *const *default_settings;
    /* annvil_audit also filters to these shares of the rows. Ends with 0. */
    const double *selectivities;

    /* Who searches. */
    uint32_t searcher;       /* an annvil_searcher_kind */
    uint32_t search_threads; /* for the timed runs; default 1 */
    const char *python;      /* that has the library; default: $ANNVIL_PYTHON, or python3 */
    /* An engine in this process, which `index` then only names. It gets the context's `user` and a
     * request of the worker protocol, and returns the reply, which must last until it is called
     * again. NULL cancels. */
    const char *(*answer)(void *user, const char *request);

    const char *index_name; /* in a store or a database: which of the table's indexes */
    /* Without a corpus, measure an index of lossy codes against those codes. */
    uint32_t against_stored;
    /* Corpus rows that the index marks as deleted leave the truth. By default they are misses. */
    uint32_t deleted_in_index;
    /* In place of `queries`: this many live rows, drawn by `seed`. */
    uint64_t sample_queries, seed;

    /* Embeds queries that are texts: a name on Hugging Face, which is downloaded, or a folder. */
    const char *model;
    const char *text_column; /* of the queries, the corpus or the store; or "none" */

    const char *qrels; /* relevance labels, in TREC's or BEIR's form */
} annvil_audit_options;

/* If a database fails midway, the call fails, and `*record` still holds the finished points. */
ANNVIL_API annvil_status annvil_audit(const annvil_audit_options *options,
                                      const annvil_context *context, annvil_record **record,
                                      annvil_error *err);

typedef struct annvil_freeze_options {
    uint32_t size;
    uint32_t accept;       /* write the lock although it is weak, or weaker than the old one */
    const char *lock;      /* default: annvil.lock.json */
    const double *margin;  /* floor = measured - margin; default: from the interval */
    const char *split;     /* how the queries were held out, in words */
    const char *reference; /* a saved build sweep, to keep in the lock, ungated */
    const double *floor;   /* the floor of the default setting at each k, in place of a margin */
    uint32_t live;         /* the corpus and the index may change under the lock */
    uint32_t reserved;
    const double *max_ndcg_loss; /* of the default setting at each k, by the audit's labels */
} annvil_freeze_options;

/* If the gate would be weak without `accept`, no lock is written and the record fails. */
ANNVIL_API annvil_status annvil_freeze(const annvil_audit_options *audit,
                                       const annvil_freeze_options *options,
                                       const annvil_context *context, annvil_record **record,
                                       annvil_error *err);

typedef struct annvil_check_options {
    uint32_t size;
    uint32_t search_threads;
    const char *lock;  /* a lock file, a folder with one, or a jammi cache; default: "." */
    const char *index; /* a rebuilt index to hold to the floors */
    const char *ids;   /* the rebuilt index's id map, if it is new too */
    uint64_t memory_bytes;
    const char *python; /* as in an audit */
    uint32_t searcher;  /* an annvil_searcher_kind */
    uint32_t reserved;
    double timeout_seconds; /* as in an audit */
    /* Both are written even if nothing could be measured. */
    const char *history;    /* a file that this run is appended to, for annvil_record_open */
    const char *prometheus; /* a file of metrics, for node_exporter's textfile collector */
} annvil_check_options;

ANNVIL_API annvil_status annvil_check(const annvil_check_options *options,
                                      const annvil_context *context, annvil_record **record,
                                      annvil_error *err);

/* ---- Why recall is lost, and which setting meets a target ---- */

typedef struct annvil_explain_options {
    uint32_t size;
    uint32_t reserved;
    const char *by; /* a column of the queries, to give recall for each of its values */
} annvil_explain_options;

/* Gives every missed neighbour one cause, and measures the remedies. The default k is 10. */
ANNVIL_API annvil_status annvil_explain(const annvil_audit_options *audit,
                                        const annvil_explain_options *options,
                                        const annvil_context *context, annvil_record **record,
                                        annvil_error *err);

typedef enum annvil_objective {
    ANNVIL_MINIMIZE_MEMORY = 1,
    ANNVIL_MINIMIZE_LATENCY = 2,
    ANNVIL_MINIMIZE_BUILD_TIME = 3
} annvil_objective;

typedef struct annvil_tune_options {
    uint32_t size;
    uint32_t reserved;
    double target;        /* a recall, at the audit's one k; the default k is 10 */
    double max_p99_ms;    /* 0: no limit */
    double max_ndcg_loss; /* in place of `target`, by the audit's labels */

    /* Any of these has it search over builds too. The audit's `index` then names an engine. */
    const char *const *more_engines; /* NULL-terminated, each [LABEL=]SPEC */
    const char *save_index;          /* where to write the winner */
    uint64_t max_memory_bytes;       /* of the index and its re-ranking; 0: no limit */
    uint64_t rows;                   /* to project the winner to */
    uint32_t minimize;               /* an annvil_objective; default: latency */
    uint32_t budget;                 /* the most builds of all the rows; default 16 */
    uint32_t fresh;                  /* discard an interrupted run, which would otherwise go on */
    uint32_t reserved_too;
} annvil_tune_options;

/* The audit's settings, if any, are the only values tried. The record passes if the target is met.
 */
ANNVIL_API annvil_status annvil_tune(const annvil_audit_options *audit,
                                     const annvil_tune_options *options,
                                     const annvil_context *context, annvil_record **record,
                                     annvil_error *err);

/* ---- What each encoding costs in recall, with no index ---- */

typedef struct annvil_compress_options {
    uint32_t size;
    uint32_t metric; /* an annvil_metric */
    /* These are as in an audit. */
    const char *corpus, *queries, *corpus_ids;
    const char *column, *id_column, *query_column, *query_id_column;
    const char *model, *text_column, *python, *qrels, *truth;
    const char *const *settings; /* NULL-terminated: codec=, dims=, pq_m= or rerank=V1,V2,... */
    double target;               /* a recall; default 0.95 */
    uint64_t first_rows, max_queries; /* default: all */
    uint64_t seed;
    uint64_t memory_bytes;     /* budget of each exact search */
    uint32_t k;                /* default 10 */
    uint32_t truth_as;         /* an annvil_id_meaning */
    uint32_t allow_shared_ids; /* measure even if queries are corpus rows */
    uint32_t reserved;
} annvil_compress_options;

/* The record has a point for each encoding and depth of re-ranking. */
ANNVIL_API annvil_status annvil_compress(const annvil_compress_options *options,
                                         const annvil_context *context, annvil_record **record,
                                         annvil_error *err);

/* ---- Benchmarks: each build runs in a process of its own. ---- */

typedef struct annvil_bench_options {
    uint32_t size;
    uint32_t metric;     /* an annvil_metric */
    const char *dataset; /* a standard set's name or a whole set's path, in place of the next two */
    const char *corpus, *queries;
    const char *column, *id_column;             /* of the corpus, and of queries that have them */
    const char *query_column, *query_id_column; /* of the queries alone */
    const char *const *engines; /* NULL-terminated, each [LABEL=]SPEC; default: the built-in ones */
    const char *const *settings; /* NULL-terminated, each [ENGINE.]NAME=V1,V2,... */
    const uint32_t *ks;          /* ends with 0; default: 10 */
    const uint32_t *clients;     /* numbers of concurrent clients; ends with 0 */
    const double *rates;         /* arrivals in a second; ends with 0 */
    const char *python;          /* that runs the libraries; default: $ANNVIL_PYTHON, or python3 */
    uint64_t first_rows;         /* of the corpus */
    uint64_t max_queries;        /* default: 1,000 */
    uint64_t seed;
    uint64_t memory_bytes;       /* budget of the exact search */
    uint64_t memory_limit_bytes; /* of an engine's process; default: none */
    double timeout_seconds;      /* of one build or run; default: an hour */
    uint32_t budget;             /* configurations for each engine and k; default: 15 */
    uint32_t runs;               /* the fewest timed runs; default: 3 */
    uint32_t build_sweep;        /* vary the build alone, and search at the usual setting */
    uint32_t keep_answers;       /* for annvil_record_save_ann_benchmarks */
    uint32_t dry_run;            /* list what would be measured */
    uint32_t fresh;              /* discard an interrupted run, which would otherwise go on */
    uint32_t allow_shared_ids;   /* measure even if queries are corpus rows */
    uint32_t truth_as;           /* an annvil_id_meaning */
    const annvil_filter_options *filter;
    const char *truth; /* as in an audit */
    /* NULL-terminated: data sets that the caller measures in this order, `dataset` among them. The
     * points of each stay saved until the last is complete, so that an interruption loses none. */
    const char *const *series;
    const char *model, *text_column, *qrels; /* as in an audit */
    const char *name;                        /* of the data, in reports; default: its path */
    /* The path of the plan that this run is of. Its points then stay saved once it is complete, and
     * a later run of that plan measures only what is new. */
    const char *plan;
    /* NULL-terminated: just what to measure of some engines, each as JSON of the form
     * {"engine": NAME, "k": 10, "build": {...}, "search": [{...}, ...]}. */
    const char *const *sweeps;
    uint32_t seeds; /* how often to make each build, with the seeds from `seed` on; default 1 */
    uint32_t reserved;
} annvil_bench_options;

/* An engine that fails is a result, not an error, so the record may have no points. */
ANNVIL_API annvil_status annvil_bench(const annvil_bench_options *options,
                                      const annvil_context *context, annvil_record **record,
                                      annvil_error *err);

/* ---- Recall over time: an index of annvil's own making, under inserts and deletes ---- */

/* Which rows leave first. */
typedef enum annvil_churn_order {
    ANNVIL_CHURN_RANDOM = 0,
    ANNVIL_CHURN_OLDEST = 1, /* they enter in the corpus's order */
    ANNVIL_CHURN_CLUSTER = 2
} annvil_churn_order;

typedef struct annvil_churn_options {
    uint32_t size;
    uint32_t metric;    /* an annvil_metric */
    const char *engine; /* as in a benchmark */
    const char *corpus, *queries;
    const char *column, *id_column;             /* of the corpus, and of queries that have them */
    const char *query_column, *query_id_column; /* of the queries alone */
    const char *const *settings;                /* NULL-terminated, each NAME=VALUE */
    const char *python;                         /* as in an audit */
    const char *runbook; /* Big-ANN's YAML, as FILE or FILE:NAME; in place of the next three */
    double replace;      /* the share of the live rows that a round replaces; default 0.2 */
    uint32_t rounds;     /* default 10 */
    uint32_t order;      /* an annvil_churn_order */
    uint32_t k;          /* default 10 */
    uint32_t rebuilds;   /* the steps at which a fresh build is measured; default: as is cheap */
    uint64_t first_rows, max_queries; /* default: all */
    uint64_t seed;
    uint64_t memory_bytes;     /* budget of the exact search */
    uint32_t fresh;            /* discard an interrupted run, which would otherwise go on */
    uint32_t allow_shared_ids; /* measure even if queries are corpus rows */
} annvil_churn_options;

/* The record has a point for each search step. */
ANNVIL_API annvil_status annvil_churn(const annvil_churn_options *options,
                                      const annvil_context *context, annvil_record **record,
                                      annvil_error *err);

/* ---- Neighbours that others computed ---- */

typedef struct annvil_score_options {
    uint32_t size;
    uint32_t metric; /* an annvil_metric */
    const char *results;
    const char *truth;              /* a file of neighbours, or a data set; default: exact search */
    const char *corpus, *queries;   /* for exact search, and to join ids to rows */
    const char *corpus_ids;         /* the id of each row, for a corpus without an id column */
    const char *column, *id_column; /* of the corpus, and of queries that have them */
    const char *query_column, *query_id_column; /* of the queries alone */
    const uint32_t *ks;                         /* ends with 0; default: the longest list */
    const double *floor;                        /* if given, a gate on the recall at every k */
    uint64_t memory_bytes;                      /* budget of the exact search */
    uint64_t first_rows;                        /* of the corpus */
    uint32_t results_as, truth_as;              /* each an annvil_id_meaning */
    uint32_t allow_shared_ids;                  /* measure even if queries are corpus rows */
    uint32_t filtered; /* the truth is of a filtered search, so its short lists are whole */
    const char *qrels; /* as in an audit */
} annvil_score_options;

/* Rates `results`. A truth that does not fit them, or the vectors, is ANNVIL_E_MISMATCH. */
ANNVIL_API annvil_status annvil_score(const annvil_score_options *options,
                                      const annvil_context *context, annvil_record **record,
                                      annvil_error *err);

/* Holds `truth` against `corpus` and `queries`, at one k and without `results` or `floor`.
 * The record fails if any query is wrong beyond ties. */
ANNVIL_API annvil_status annvil_verify(const annvil_score_options *options,
                                       const annvil_context *context, annvil_record **record,
                                       annvil_error *err);

/* ---- Two records, query by query. A regression is a result, not an error. ---- */

typedef struct annvil_compare_options {
    uint32_t size;
    uint32_t reserved;
    const char *old_record, *new_record; /* paths of saved records */
    const double *tolerance;             /* recall that may be lost; default 0.01 */
    const double *speed_tolerance;       /* share of QPS that may be lost; 0.1, for audits 0.25 */
    const char *qrels; /* relevance labels that both records must have been measured with */
} annvil_compare_options;

/* Records of different data, or with nothing to compare, are ANNVIL_E_MISMATCH. */
ANNVIL_API annvil_status annvil_compare(const annvil_compare_options *options,
                                        const annvil_context *context, annvil_record **record,
                                        annvil_error *err);

/* ---- Files of vectors ---- */

/* Describes a vector file, a data set or an index. */
ANNVIL_API annvil_status annvil_data_info(const char *path, const annvil_vectors_options *options,
                                          const annvil_context *context, annvil_record **record,
                                          annvil_error *err);

typedef struct annvil_data_convert_options {
    uint32_t size;
    uint32_t metric; /* of a data set's truth; an annvil_metric */
    /* With queries, the output is a complete ann-benchmarks data set. */
    annvil_vectors *queries;
    uint64_t memory_bytes;
    uint32_t k;              /* of that truth; default 100 */
    uint32_t allow_rounding; /* where the format has no type that holds the values exactly */
} annvil_data_convert_options;

/* Atomic; the extension picks the format. */
ANNVIL_API annvil_status annvil_data_convert(annvil_vectors *vectors, const char *path,
                                             const annvil_data_convert_options *options,
                                             const annvil_context *context, annvil_error *err);

typedef struct annvil_data_split_options {
    uint32_t size;
    uint32_t by_sample; /* zero: the last rows by sorted id; non-zero: a seeded sample */
    uint64_t count, seed;
    const char *corpus, *queries; /* the two files to write */
} annvil_data_split_options;

/* Holds out queries, and leaves its rule beside them for annvil_freeze. */
ANNVIL_API annvil_status annvil_data_split(annvil_vectors *vectors,
                                           const annvil_data_split_options *options,
                                           const annvil_context *context, annvil_record **record,
                                           annvil_error *err);

/* The standard data sets, and which of them are on this machine. */
ANNVIL_API annvil_status annvil_data_list(const annvil_context *context, annvil_record **record,
                                          annvil_error *err);

typedef struct annvil_data_fetch_options {
    uint32_t size;
    uint32_t reserved;
    uint64_t first_rows; /* of the corpus; default: all */
    const char *mirror;  /* an address that serves the files; default: $ANNVIL_MIRROR */
} annvil_data_fetch_options;

/* Downloads a standard set to the cache folder, going on from where an earlier call stopped. */
ANNVIL_API annvil_status annvil_data_fetch(const char *name,
                                           const annvil_data_fetch_options *options,
                                           const annvil_context *context, annvil_record **record,
                                           annvil_error *err);

/* ---- Records ---- */

typedef enum annvil_report_format {
    ANNVIL_REPORT_JSON = 0,
    ANNVIL_REPORT_TEXT = 1,
    ANNVIL_REPORT_MARKDOWN = 2,
    ANNVIL_REPORT_JUNIT = 3,
    ANNVIL_REPORT_TERMINAL = 4, /* the text, with colour and bars */
    ANNVIL_REPORT_HTML = 5,
    ANNVIL_REPORT_CSV = 6,
    ANNVIL_REPORT_SVG = 7,    /* recall against speed */
    ANNVIL_REPORT_LATEX = 8,  /* a benchmark's tables, for booktabs */
    ANNVIL_REPORT_PLAN = 9,   /* the YAML that repeats a benchmark */
    ANNVIL_REPORT_BRIEF = 10, /* the answer, one table and the next command, within 100 columns */
    ANNVIL_REPORT_BRIEF_TERMINAL = 11 /* the same, with colour */
} annvil_report_format;

/* Reads saved records, whose `paths` end with NULL. Those of the same data become one record with
 * all of their points, and benchmarks of several data sets a summary. A check's history becomes a
 * record of its runs. */
ANNVIL_API annvil_status annvil_record_open(const char *const *paths, const annvil_context *context,
                                            annvil_record **record, annvil_error *err);
/* The summary of benchmarks of different data sets. `records` ends with NULL, and stays the
 * caller's. */
ANNVIL_API annvil_status annvil_record_summarise(const annvil_record *const *records,
                                                 const annvil_context *context,
                                                 annvil_record **summary, annvil_error *err);
/* Non-zero unless the record holds a gate that failed. */
ANNVIL_API int annvil_record_passed(const annvil_record *record);
ANNVIL_API uint32_t annvil_record_points(const annvil_record *record);
/* A point's figure by its JSON key, such as "recall", "search.ef" or "recall_interval.0".
 * NaN if there is none. */
ANNVIL_API double annvil_record_figure(const annvil_record *record, uint32_t point,
                                       const char *key);
/* The caller releases `*text` with free(). */
ANNVIL_API annvil_status annvil_record_render(const annvil_record *record,
                                              annvil_report_format format, char **text,
                                              annvil_error *err);
ANNVIL_API annvil_status annvil_record_save(const annvil_record *record,
                                            annvil_report_format format, const char *path,
                                            annvil_error *err);
/* Writes each plot of a benchmark or a summary under `folder`, as an SVG one column wide. */
ANNVIL_API annvil_status annvil_record_save_figures(const annvil_record *record, const char *folder,
                                                    annvil_error *err);
/* Writes ann-benchmarks' result files under `folder`, from a record that kept its answers. */
ANNVIL_API annvil_status annvil_record_save_ann_benchmarks(const annvil_record *record,
                                                           const char *folder, annvil_error *err);
/* Replaces an earlier JUnit or Markdown report at `path`, which would otherwise go on saying that
 * all is well, by one that says why nothing was measured. Leaves any other file alone. */
ANNVIL_API annvil_status annvil_report_failure(const char *message, annvil_report_format format,
                                               const char *path, annvil_error *err);
ANNVIL_API void annvil_record_close(annvil_record *record);

#ifdef __cplusplus
}
#endif

#endif
