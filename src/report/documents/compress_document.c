/* The report of `compress`: a row for each encoding, and its plot. */
#include "report/page.h"
#include "report/plots/line_plot.h"

/* With more, the table would be too wide. The record has them all. */
#define MAX_RERANK_COLUMNS 3
#define MAX_CODECS 9

static const char *codec_of(const measurement *m) {
    return text_or(params_string(&m->build, "codec"), "?");
}

static double rerank_of(const measurement *m) {
    return params_number(&m->search, "rerank");
}

static label codec_label(const measurement *m) {
    const double parts = params_number(&m->build, "pq_m");
    return parts > 0 ? label_of("pq%.0f", parts) : label_of("%s", codec_of(m));
}

label encoding_label(const annvil_record *r, const measurement *m) {
    const double dims = params_number(&m->build, "dims");
    return dims < (double)r->data.dim
               ? label_of("%s of the first %.0f dimensions", codec_label(m).text, dims)
               : codec_label(m);
}

static const measurement *point_like(const annvil_record *r, const measurement *m, double rerank) {
    FOR_EACH (other, r->points)
        if (params_equal(&other->build, &m->build) && rerank_of(other) == rerank)
            return other;
    return NULL;
}

/* The factors that every encoding was measured at. The first encoding has its points first. */
static size_t common_reranks(const annvil_record *r, double reranks[MAX_RERANK_COLUMNS]) {
    size_t count = 0;
    FOR_EACH (first, r->points) {
        bool is_common = params_equal(&first->build, &r->points.items->build);
        FOR_EACH (m, r->points)
            is_common = is_common && point_like(r, m, rerank_of(first));
        if (is_common && count < MAX_RERANK_COLUMNS)
            reranks[count++] = rerank_of(first);
    }
    return count;
}

static int by_falling_bytes(const void *left, const void *right) {
    const measurement *a = *(const measurement *const *)left,
                      *b = *(const measurement *const *)right;
    const int order = compare_u64(&b->bytes_per_vector, &a->bytes_per_vector);
    return order ? order : (a > b) - (a < b);
}

/* The points at that factor, largest first, and then NULL. NULL if memory runs out. */
static const measurement **points_by_size(const annvil_record *r, double rerank, arena *a) {
    const measurement **sorted =
        (const measurement **)arena_alloc(a, r->points.count + 1, sizeof(measurement *));
    size_t count = 0;
    FOR_EACH (m, r->points)
        if (sorted && rerank_of(m) == rerank)
            sorted[count++] = m;
    if (sorted)
        qsort((void *)sorted, count, sizeof(measurement *), by_falling_bytes);
    return sorted;
}

static label recall_title(const annvil_record *r, double rerank) {
    return rerank > 1 ? label_of("best %.0f re-ranked", rerank * r->compress->k)
                      : label_of("recall@%u", r->compress->k);
}

/* Of an encoding that is not shown to meet the target at any depth. */
static bool might_meet_target(const annvil_record *r, const measurement *m) {
    FOR_EACH (other, r->points)
        if (params_equal(&other->build, &m->build) &&
            other->recall_interval.high >= r->compress->target)
            return true;
    return false;
}

static void write_encoding(page *p, const annvil_record *r, const measurement *m,
                           const double *reranks, size_t count) {
    page_cells(p, "%s|%.0f|%s|%.4f|%s", codec_label(m).text, params_number(&m->build, "dims"),
               count_label(m->bytes_per_vector).text, m->recall,
               interval_label(m->recall_interval).text);
    if (r->data.qrels)
        figure_cell(p, figure_of(m->relevance ? m->relevance->ndcg_loss : NAN), 1, 4);
    for (size_t i = 1; i < count; i++)
        page_cells(p, "%.4f", point_like(r, m, reranks[i])->recall);
    const figure needed = m->rerank_for_target;
    page_cells(p, "%s",
               !needed.known       ? (might_meet_target(r, m) ? "undecided" : "never")
               : needed.value <= 1 ? "none"
                                   : rounded_label(needed.value * m->k).text);
}

void write_compression(page *p, const annvil_record *r) {
    const data_info *data = &r->data;
    double reranks[MAX_RERANK_COLUMNS] = {1};
    const size_t count = common_reranks(r, reranks);
    if (!p->is_brief)
        page_fact(p, "truth", "exact %s for %s over %s x %" PRIu64 " from %s",
                  text_or(data->metric, "?"), queries_label(data).text,
                  count_label(data->rows).text, data->dim, text_or(data->corpus, "?"));
    write_model_fact(p, data);
    if (data->qrels)
        write_labels_fact(p, data->qrels);
    page_line(p, TONE_HEADING, "What each encoding costs, with no index");
    page_columns(p, label_of("<codec|dims|bytes|%s|95%% interval%s", recall_title(r, *reranks).text,
                             data->qrels ? "|nDCG loss" : "")
                        .text);
    for (size_t i = 1; i < count; i++)
        page_columns(p, recall_title(r, reranks[i]).text);
    page_columns(p, label_of("to re-rank for %g", r->compress->target).text);
    for (const measurement **m = points_by_size(r, *reranks, &p->arena); m && *m; m++)
        write_encoding(p, r, *m, reranks, count);
    page_end_table(p);
    page_line(p, TONE_PLAIN,
              "Re-ranking needs the original vectors too. 'never' means not within %s candidates.",
              count_label((uint64_t)r->compress->max_rerank * r->compress->k).text);
    FOR_EACH (m, r->points)
        if (!m->rerank_for_target.known && might_meet_target(r, m)) {
            page_line(p, TONE_PLAIN, "'undecided' means that it takes more queries to tell.");
            break;
        }
    if (p->is_brief) /* the answer has faiss's recipe */
        return;
    write_recipes(p, r, r->choice);
    write_recipes(p, r, r->compress->reranked_choice);
}

static label choice_label(const annvil_record *r, const measurement *m) {
    return label_of("%s, at %s bytes a vector (%s in faiss)", encoding_label(r, m).text,
                    count_label(m->bytes_per_vector).text, faiss_recipe(m).text);
}

const char *compress_answer(const annvil_record *r, arena *a) {
    const measurement *reranked = r->compress->reranked_choice;
    const label goal = label_of("a recall@%u of %g", r->compress->k, r->compress->target);
    const label second =
        reranked ? label_of("re-ranking the best %.0f, it is %s.",
                            rerank_of(reranked) * reranked->k, choice_label(r, reranked).text)
                 : (label){""};
    if (r->choice)
        return arena_format(a, "The smallest encoding that meets %s is %s.%s%s%s", goal.text,
                            choice_label(r, r->choice).text, relevance_sentence(r->choice).text,
                            reranked ? " With " : "", second.text);
    if (reranked)
        return arena_format(a, "Only re-ranking meets %s. The smallest encoding: with %s%s",
                            goal.text, second.text, relevance_sentence(reranked).text);
    return arena_format(a, "None of these encodings is shown to meet %s on %s.", goal.text,
                        queries_label(&r->data).text);
}

/* Returns the codec's place among those named so far, to which it is added. */
static size_t series_of(const char *codecs[MAX_CODECS], const measurement *m) {
    size_t series = 0;
    while (series + 1 < MAX_CODECS && codecs[series] && !text_equal(codecs[series], codec_of(m)))
        series++;
    codecs[series] = codec_of(m);
    return series;
}

void write_compression_svg(page *p, const annvil_record *r, bool is_narrow) {
    double reranks[MAX_RERANK_COLUMNS], fewest = INFINITY, most = 1, lowest = r->compress->target;
    const size_t plots = common_reranks(r, reranks), legend = plots_height(plots, is_narrow);
    const char *codecs[MAX_CODECS] = {0};
    size_t codec_count = 0;
    FOR_EACH (m, r->points) {
        fewest = fmin(fewest, (double)m->bytes_per_vector);
        most = fmax(most, (double)m->bytes_per_vector);
        lowest = fmin(lowest, m->recall);
        codec_count = max_u64(codec_count, series_of(codecs, m) + 1);
    }
    begin_plots(p->out, is_narrow, legend + LEGEND_LINE * codec_count + 4,
                "Recall against bytes, with the target dashed",
                label_of("Recall against bytes: %s, with the target dashed",
                         label_cut(data_label(r).text, 40).text)
                    .text);
    for (size_t place = 0; place < plots; place++) {
        const label title = recall_title(r, reranks[place]);
        const line_plot plot = {p->out, place,
                                logarithmic_scale("bytes a vector", plain_tick, fewest, most),
                                linear_scale(title.text, plain_tick, lowest, 1), is_narrow};
        plot_line target = {.plot = &plot, .is_limit = true}, lines[MAX_CODECS];
        draw_plot_axes(&plot);
        draw_line_to(&target, fewest, r->compress->target, NULL);
        draw_line_to(&target, most, r->compress->target, NULL);
        for (size_t series = 0; series < MAX_CODECS; series++)
            lines[series] = (plot_line){.plot = &plot, .series = series};
        for (const measurement **m = points_by_size(r, reranks[place], &p->arena); m && *m; m++)
            draw_line_to(&lines[series_of(codecs, *m)], (double)(*m)->bytes_per_vector,
                         (*m)->recall,
                         label_of("%s: %.4f", encoding_label(r, *m).text, (*m)->recall).text);
    }
    for (size_t series = 0; series < codec_count; series++)
        draw_legend_line(p->out, legend + LEGEND_LINE * series, series, codecs[series]);
    fputs("</svg>\n", p->out);
}
