/* Stronger than right answers: no screen may drop any pair at its own exact distance. And since a
 * screen that let everything through would be right too, each must also prune. */
#include "awkward_data.h"
#include "exact/product_screen.h"

typedef struct bound_case {
    awkward_case data;
    int number;
    exact_space space;
    query_set queries, rows;
    screens screens;
} bound_case;

static float own_threshold(const bound_case *c, size_t query, size_t row) {
    return screens_threshold(
        &c->screens, query,
        naive_distance(c->data.metric, c->data.queries, query, c->data.corpus, row));
}

#define CHECK_PASSES(condition, name) \
    CHECK(condition, "%s, case %d, %s, row %zu", name, c->number, c->space.kernels->isa, row)

static void check_floats(const bound_case *c, size_t row) {
    float thresholds[MAX_FLOAT_QUERIES],
        *scratch = alloc_aligned(FLOAT_ROWS, c->space.vector_bytes);
    uint64_t passed;
    for (size_t query = 0; query < c->queries.count; query++)
        thresholds[query] = own_threshold(c, query, row);
    float_screen_rows(&c->screens.floats,
                      (uint8_t *)c->data.corpus.data + row * source_row_bytes(c->space.corpus), 1,
                      thresholds, scratch, &passed);
    CHECK_PASSES(passed == low_bits(c->queries.count), "floats");
    free(scratch);
}

static bool first_panel_passes(const bound_case *c, const panels *p, size_t row,
                               const uint8_t *codes, const row_terms terms[TILE_ROWS],
                               const product_screen *product) {
    const size_t width = min_u64(p->shape->panel_width, p->query_count);
    panel_terms panel = {.threshold = {0}};
    uint64_t passed[TILE_ROWS];
    panel_terms_of(p, 0, &panel);
    for (size_t query = 0; query < width; query++)
        panel.threshold[query] = own_threshold(c, query, row);
    const tile t = {p->shape, p->dim, codes, terms, panel_at(p, 0), &panel};
    if (product)
        product_screen_rows(product, &t, 0, 1, passed);
    else
        c->space.kernels->screen(&t, 1, passed);
    return (~passed[0] & low_bits(width)) == 0;
}

static void check_codes(const bound_case *c, size_t row) {
    const screen *full = &c->screens.codes;
    const prefix_screen *prefix = &c->screens.prefix;
    uint8_t *codes = alloc_zeroed(TILE_ROWS, full->dim);
    row_terms terms[TILE_ROWS] = {{0}}, prefix_terms[TILE_ROWS] = {{0}};
    double *vector = (double *)query_at(&c->rows, row);
    terms[0] = screen_encode_row(full, vector, c->rows.lengths[row], codes);
    CHECK_PASSES(first_panel_passes(c, &full->panels, row, codes, terms, NULL), "codes");
    product_screen product;
    CHECK(product_screen_init(&product, c->screens.products, TILE_ROWS), "out of memory");
    const exact_row stored = {(uint8_t *)c->data.corpus.data +
                                  row * source_row_bytes(c->space.corpus),
                              c->rows.lengths[row]};
    product_screen_set_rows(&product, &stored, terms, 1);
    product_screen_set_panel(&product, 0);
    CHECK_PASSES(first_panel_passes(c, &full->panels, row, codes, terms, &product), "product");
    product_screen_free(&product);
    CHECK(prefix->width == max_prefix_width(full->dim), "case %d", c->number);
    if (prefix->width) {
        for (size_t query = 0; query < c->queries.count; query++) {
            int32_t dot;
            c->space.kernels->byte_dots(prefix->codes, codes, full->dim,
                                        (pair_list){&(query_row){(uint32_t)query, 0}, 1}, &dot);
            CHECK_PASSES(
                full_codes_pass(prefix, query, own_threshold(c, query, row), dot, terms[0]),
                "one pair's codes");
        }
        prefix_stage stage;
        CHECK(prefix_stage_init(&stage, prefix), "out of memory");
        prefix_stage_add(&stage, prefix, isinf(terms[0].bias) ? NULL : vector);
        prefix_stage_flush(&stage, prefix, full->panels.shape->row_offset, terms, prefix_terms,
                           codes);
        CHECK_PASSES(first_panel_passes(c, &prefix->panels, row, codes, prefix_terms, NULL),
                     "prefix");
        prefix_stage_free(&stage);
    }
    free(codes);
}

static void check_bounds(awkward_case data, int number) {
    bound_case c = {.data = data, .number = number};
    annvil_vectors *corpus = data.corpus.vectors, *queries = data.queries.vectors;
    const screen_request request = {&c.space, &c.queries, &c.rows,      corpus->rows,
                                    1,        1,          PREFIX_ALWAYS};
    task t;
    annvil_error err;
    CHECK(!task_begin(&t, &(annvil_context){.size = sizeof(annvil_context)}, &err) &&
              !exact_space_init(&c.space, data.metric, corpus, queries, NULL) &&
              !query_set_load(&c.queries, &c.space, queries, 0, queries->rows, NULL) &&
              !query_set_load(&c.rows, &c.space, corpus, 0, corpus->rows, NULL) &&
              !screens_init(&c.screens, &request, &t),
          "case %d", number);
    task_end(&t);
    for (size_t row = 0; row < corpus->rows; row++)
        (c.screens.floats.count ? check_floats : check_codes)(&c, row);
    screens_free(&c.screens);
    query_set_free(&c.queries);
    query_set_free(&c.rows);
}

static void check_prunes(shape kind, size_t query_count) {
    const size_t rows = 3000;
    const matrix corpus = make_matrix(kind, rows, 64, ANNVIL_F32);
    const matrix queries = make_matrix(kind, query_count, 64, ANNVIL_F32);
    for (const kernels *const *k = kernels_available(); *k; k++)
        for (annvil_metric metric = ANNVIL_L2; metric <= ANNVIL_IP; metric++) {
            const oracle_job job = {
                .corpus = corpus.vectors, .queries = queries.vectors, .metric = metric, .k = 5};
            oracle_result result;
            CHECK(run_oracle(&job, (*k)->isa, &result) < rows * query_count / 20,
                  "%s, %s: %" PRIu64, (*k)->isa, metric_name(metric), result.scored_pairs);
            oracle_result_free(&result);
        }
    free_matrix(corpus);
    free_matrix(queries);
}

/* The fraction of the rows that met the prefix screen. */
static double prefix_fraction(shape kind, prefix_use use) {
    const size_t rows = 12000;
    const matrix corpus = make_matrix(kind, rows, 128, ANNVIL_F32);
    const matrix queries = make_matrix(kind, 2500, 128, ANNVIL_F32);
    const oracle_job job = {.corpus = corpus.vectors,
                            .queries = queries.vectors,
                            .metric = ANNVIL_L2,
                            .k = 1,
                            .prefix = use};
    oracle_result result;
    run_oracle(&job, "", &result);
    const double fraction = (double)result.prefix_rows / (double)rows;
    oracle_result_free(&result);
    free_matrix(corpus);
    free_matrix(queries);
    return fraction;
}

/* With an argument, which the slow emulators pass, the cost model is left out. */
int main(int count, char **words) {
    (void)words;
    seed = announced_seed();
    for (int number = 0; number < CASES; number++) {
        const awkward_case data = make_case(number, ANNVIL_IP, 30);
        for (const kernels *const *k = kernels_available(); *k; k++) {
            setenv("ANNVIL_ISA", (*k)->isa, 1);
            check_bounds(data, number);
        }
        free_matrix(data.corpus);
        free_matrix(data.queries);
    }
    check_prunes(BELL, MAX_FLOAT_QUERIES);
    check_prunes(FAR_FROM_ORIGIN, MAX_FLOAT_QUERIES + 1);
    if (count > 1)
        return EXIT_SUCCESS;
    CHECK(prefix_fraction(FEW_DIRECTIONS, PREFIX_IF_CHEAPER) > 0.5, "not used where it pays");
    CHECK(prefix_fraction(BELL, PREFIX_IF_CHEAPER) == 0, "used where it cannot pay");
    CHECK(prefix_fraction(BELL, PREFIX_ALWAYS) < 0.6, "kept on where it did not pay");
    return EXIT_SUCCESS;
}
