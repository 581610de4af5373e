#include "exact/block.h"

#include "formats/row_hash.h"

#include <math.h>

#define MAX_STRIP_ROWS 384
#define PAIRS_AT_ONCE 4
#define MAX_PAUSE 64
/* Prepared rows take twice the room of the float screen's. */
#define SCRATCH_ROWS MAX_SUM_TILE_ROWS
_Static_assert(2 * SCRATCH_ROWS >= FLOAT_ROWS, "the float screen shares the scratch rows");
/* The screens may be given up within a block, once this part of the queries has tried them. */
#define TRIAL_DIVISOR 8

static size_t code_bytes(const exact_space *space) {
    return space->metric == ANNVIL_HAMMING ? space->dim : padded_dim(space->dim);
}

size_t block_bytes_per_row(const exact_space *space) {
    /* Twice the stored size, for the readers that rearrange a block. */
    return 2 * source_row_bytes(space->corpus) + (2 + sizeof(float)) * code_bytes(space) +
           3 * sizeof(uint32_t) + max_prefix_width(code_bytes(space)) +
           (2 + support_words(space)) * sizeof(uint64_t) + sizeof(exact_row) +
           2 * sizeof(row_terms) + sizeof(integer_row);
}

size_t block_fixed_bytes(const exact_space *space) {
    return (1 + SCRATCH_ROWS + 1) * space->vector_bytes; /* the last is the product's */
}

static bool takes_turn(backoff *b) {
    const bool is_due = b->pause == 0;
    b->pause -= !is_due;
    return is_due;
}

static void review_turn(backoff *b, bool paid) {
    b->pause = b->last_pause = paid ? 0 : min_u64(max_u64(2 * b->last_pause, 1), MAX_PAUSE);
}

/* The last tile of a block reads codes and terms past its end, so they start as zeros. */
static bool coded_block_init(coded_block *c, size_t rows, size_t width) {
    *c = (coded_block){alloc_aligned(rows, width), alloc_zeroed(rows, sizeof *c->terms)};
    if (c->codes)
        memset(c->codes, 0, rows * width);
    return c->codes && c->terms;
}

bool block_init(block *b, const shared_topk *topk) {
    const scan_job *job = topk->job;
    const exact_space *space = job->space;
    const screens *s = job->screens;
    const size_t rows = round_up(job->plan->block_rows, TILE_ROWS);
    *b = (block){.job = job,
                 .buffer = alloc_huge(rows, source_row_bytes(space->corpus)),
                 .prepared = alloc_aligned(1, space->vector_bytes),
                 .scratch = alloc_aligned(SCRATCH_ROWS, space->vector_bytes),
                 .rows = alloc_aligned(rows, sizeof *b->rows),
                 .passed = alloc_aligned(rows, sizeof *b->passed),
                 .exact = alloc_aligned(rows, sizeof *b->exact),
                 .bytes = alloc_aligned(s->integers.values ? rows : 0, code_bytes(space)),
                 .integers = alloc_zeroed(rows, sizeof *b->integers),
                 .next_copy = alloc_aligned(rows, sizeof *b->next_copy),
                 .last_copy = alloc_aligned(rows, sizeof *b->last_copy),
                 .row_by_hash = alloc_zeroed(rows, sizeof *b->row_by_hash),
                 .row_supports = alloc_aligned(rows * support_words(space), sizeof(uint64_t)),
                 .query_supports =
                     alloc_aligned(job->queries->count * support_words(space), sizeof(uint64_t))};
    return b->buffer && b->prepared && b->scratch && b->rows && b->passed && b->exact && b->bytes &&
           b->integers && b->next_copy && b->last_copy && b->row_by_hash && b->row_supports &&
           b->query_supports && pending_init(&b->pending, topk) &&
           (!s->products || product_screen_init(&b->product, s->products, rows)) &&
           coded_block_init(&b->full, s->floats.count ? 0 : rows, code_bytes(space)) &&
           coded_block_init(&b->prefix, rows, s->prefix.width) &&
           (!s->prefix.width || prefix_stage_init(&b->stage, &s->prefix));
}

void block_free(block *b) {
    void *owned[] = {b->buffer,       b->prepared,      b->scratch,   b->rows,       b->passed,
                     b->exact,        b->bytes,         b->integers,  b->full.codes, b->full.terms,
                     b->prefix.codes, b->prefix.terms,  b->next_copy, b->last_copy,  b->row_by_hash,
                     b->row_supports, b->query_supports};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    prefix_stage_free(&b->stage);
    product_screen_free(&b->product);
    pending_free(&b->pending);
}

/* Checks the row and makes it the block's row `i`, ready to be scored. */
static annvil_status prepare_row(block *b, uint64_t row, size_t i, annvil_error *err) {
    const scan_job *job = b->job;
    const exact_space *space = job->space;
    const bool bits = space->metric == ANNVIL_HAMMING;
    const uint8_t *stored = b->stored + (row - b->first) * source_row_bytes(job->corpus);
    void *prepared = bits ? b->full.codes + i * code_bytes(space) : (void *)b->prepared;
    double length;
    TRY(exact_prepare(space, job->corpus, row, stored, prepared, &length, err));
    b->rows[i] = row;
    b->exact[i] = exact_row_of(space, stored, prepared, length);
    b->zero_rows += length == 0;
    if (!zero_means_equal(space->metric))
        shared_topk_mark_equal_queries(b->pending.topk, prepared, length);
    return ANNVIL_OK;
}

static void flush_prefix(block *b) {
    const prefix_screen *p = &b->job->screens->prefix;
    const size_t first = b->count - b->stage.count;
    prefix_stage_flush(&b->stage, p, p->panels.shape->row_offset, b->full.terms + first,
                       b->prefix.terms + first, b->prefix.codes + first * p->width);
}

static void encode_last_row(block *b) {
    const screens *s = b->job->screens;
    const size_t i = b->count - 1, at = i * s->codes.dim;
    const exact_row row = b->exact[i];
    if (s->integers.values)
        b->integers[i] =
            integer_row_of(&s->integers, b->prepared, row.length, b->scratch, b->bytes + at);
    b->full.terms[i] = screen_encode_row(&s->codes, b->prepared, row.length, b->full.codes + at);
    if (b->uses_prefix)
        prefix_stage_add(&b->stage, &s->prefix, isinf(b->full.terms[i].bias) ? NULL : b->prepared);
    if (b->stage.count == TILE_ROWS)
        flush_prefix(b);
}

/* Chains the row `i` to an equal one before it, if the last row with its hash is one. */
static bool chain_if_copy(block *b, size_t i) {
    const size_t size = source_row_bytes(b->job->corpus);
    const exact_row row = b->exact[i];
    const uint32_t offset = (uint32_t)(b->rows[i] - b->first);
    uint64_t hash = size >= 8 ? load_uint((const uint8_t *)row.data + (size - 8) / 2, 8) : 0;
    hash = mix_bits(hash + load_uint((const uint8_t *)&row.length, 8));
    uint32_t *slot = &b->row_by_hash[(hash >> 32) * b->job->plan->block_rows >> 32];
    const bool is_copy = *slot < i && b->exact[*slot].length == row.length &&
                         memcmp(b->exact[*slot].data, row.data, size) == 0;
    if (is_copy)
        b->next_copy[b->last_copy[*slot]] = offset;
    else
        *slot = (uint32_t)i;
    b->next_copy[offset] = 0;
    b->last_copy[*slot] = offset;
    b->has_copies |= is_copy;
    return is_copy;
}

static annvil_status prepare_rows(block *b, bool with_codes, annvil_error *err) {
    const bool chains_copies = b->job->space->metric != ANNVIL_HAMMING;
    b->count = 0;
    b->has_copies = false;
    for (uint64_t row = b->first; row < b->first + b->read; row++) {
        if (bitset_has(b->job->excluded, row))
            continue;
        TRY(prepare_row(b, row, b->count, err));
        if (chains_copies && chain_if_copy(b, b->count))
            continue;
        b->count++;
        if (with_codes)
            encode_last_row(b);
    }
    if (b->stage.count > 0)
        flush_prefix(b);
    return ANNVIL_OK;
}

/* A pair costs twice as much alone as in a tile, so the screens pay while they drop half of the
 * pairs that lose. Bytes are scored faster than a tile. */
static bool screens_paid(const block *b, size_t queries) {
    return b->job->screens->integers.values ||
           b->scored_pairs - b->scored_before <= b->count * queries / 2 + b->pending.admitted;
}

/* Thresholds are read once for a strip of rows, so strips are short while the thresholds still rise
 * fast. */
static size_t strip_length(const block *b, size_t first, size_t count) {
    const size_t tiles = min_u64(b->rows_seen + first, (size_t)4 * MAX_STRIP_ROWS) / 4 / TILE_ROWS;
    return min_u64(max_u64(tiles, 2) * TILE_ROWS, count - first);
}

/* The rows of a block that meet one panel, with one set of thresholds. */
typedef struct strip {
    size_t first, count, panel, first_query, width;
    uint16_t listed[MAX_STRIP_ROWS]; /* those with a pair that passed */
    size_t listed_count, pairs;
} strip;

static void list_survivors(const block *b, strip *s) {
    const uint64_t columns = low_bits(s->width);
    size_t count = 0;
    /* A branch here would often be mispredicted. */
    for (size_t r = 0; r < s->count; r++) {
        s->listed[count] = (uint16_t)r;
        count += (b->passed[r] & columns) != 0;
    }
    s->listed_count = count;
}

static size_t count_pairs(const block *b, const strip *s) {
    size_t pairs = 0;
    for (size_t at = 0; at < s->listed_count; at++)
        pairs += (size_t)__builtin_popcountll(b->passed[s->listed[at]] & low_bits(s->width));
    return pairs;
}

static void score_survivors(block *b, strip *s) {
    query_row items[MAX_LISTED_PAIRS];
    pair_list pairs = {items, 0};
    for (size_t at = 0; at < s->listed_count; at++) {
        const uint32_t row = (uint32_t)(s->first + s->listed[at]);
        uint64_t left = b->passed[s->listed[at]] & low_bits(s->width);
        do { /* most rows have a few pairs, and a branch for each would be mispredicted */
            for (size_t i = 0; i < PAIRS_AT_ONCE; i++, left &= left - 1) {
                const size_t column = (size_t)__builtin_ctzll(left | UINT64_C(1) << 63);
                items[pairs.count] = (query_row){(uint32_t)(s->first_query + column), row};
                pairs.count += left != 0;
            }
        } while (left);
        if (pairs.count + MAX_PANEL_WIDTH > MAX_LISTED_PAIRS || at + 1 == s->listed_count) {
            s->pairs += pairs.count;
            score_pairs(b, pairs);
            pairs.count = 0;
        }
    }
}

static void screen_by_product(block *b, const tile *t, strip *s) {
    if (!b->has_product_rows)
        product_screen_set_rows(&b->product, b->exact, b->full.terms, b->count);
    if (!b->has_product_panel)
        product_screen_set_panel(&b->product, s->panel);
    b->has_product_rows = b->has_product_panel = true;
    product_screen_rows(&b->product, t, s->first, divide_up(s->count, TILE_ROWS), b->passed);
    list_survivors(b, s);
}

/* Scoring a pair in float64 takes about as long as this many pairs of the float32 product. The
 * first waits for memory, so only the second gains from wider registers. */
static size_t products_per_score(const tile_shape *shape) {
    return shape->panel_width == MAX_PANEL_WIDTH ? 24 : 8;
}

/* Where the codes let so many pairs through that the product may be the cheaper way to drop
 * them. Bytes are scored faster than either. */
static void screen_again_if_crowded(block *b, const tile *t, strip *s) {
    const size_t all = s->count * s->width;
    if (b->uses_prefix || b->job->screens->integers.values || 2 * s->listed_count < s->count)
        return;
    const size_t pairs = count_pairs(b, s), cost = products_per_score(t->shape);
    if (pairs * cost <= all || !takes_turn(&b->product_backoff))
        return;
    screen_by_product(b, t, s);
    const bool paid = pairs * cost > count_pairs(b, s) * cost + all;
    review_turn(&b->product_backoff, paid);
    b->saved_by_product += paid ? all : 0;
}

/* Returns the number of pairs that passed. */
static size_t screen_against_panel(block *b, const panels *p, coded_block rows, size_t panel) {
    strip s;
    panel_terms terms;
    s.panel = panel;
    s.first_query = panel * p->shape->panel_width;
    s.width = min_u64(p->shape->panel_width, p->query_count - s.first_query);
    s.pairs = 0;
    b->has_product_panel = false;
    panel_terms_of(p, panel, &terms);
    for (s.first = 0; s.first < b->count; s.first += s.count) {
        s.count = strip_length(b, s.first, b->count);
        for (size_t column = 0; column < p->shape->panel_width; column++)
            terms.threshold[column] =
                column < s.width ? shared_topk_threshold(b->pending.topk, s.first_query + column)
                                 : INFINITY;
        const tile t = {
            p->shape,           p->dim, rows.codes + s.first * p->dim, rows.terms + s.first,
            panel_at(p, panel), &terms};
        if (b->uses_codes) {
            b->job->space->kernels->screen(&t, divide_up(s.count, TILE_ROWS), b->passed);
            list_survivors(b, &s);
            screen_again_if_crowded(b, &t, &s);
        } else {
            screen_by_product(b, &t, &s);
        }
        score_survivors(b, &s);
    }
    return s.pairs;
}

static annvil_status search_by_codes(block *b, annvil_error *err) {
    const screens *s = b->job->screens;
    b->uses_codes = takes_turn(&b->codes_backoff);
    b->uses_prefix =
        b->uses_codes && s->prefix.width && !b->job->sample_of && takes_turn(&b->prefix_backoff);
    b->has_product_rows = false;
    b->saved_by_product = 0;
    TRY(prepare_rows(b, true, err));
    const panels *p = b->uses_prefix ? &s->prefix.panels : &s->codes.panels;
    const size_t all = b->count * p->query_count;
    size_t pairs = 0;
    for (size_t panel = 0; panel < p->count; panel++) {
        const size_t queries_done = panel * p->shape->panel_width;
        if (panel * TRIAL_DIVISOR >= p->count && !screens_paid(b, queries_done)) {
            score_all_pairs(b, queries_done);
            return ANNVIL_OK;
        }
        pairs += screen_against_panel(b, p, b->uses_prefix ? b->prefix : b->full, panel);
    }
    if (b->uses_prefix) {
        review_turn(&b->prefix_backoff,
                    all == 0 || prefix_was_faster(s, (double)pairs / (double)all));
        b->prefix_rows += b->count;
    } else if (b->uses_codes) {
        review_turn(&b->codes_backoff, 2 * b->saved_by_product <= all);
    }
    return ANNVIL_OK;
}

static annvil_status search_by_floats(block *b, annvil_error *err) {
    const float_screen *s = &b->job->screens->floats;
    b->count = b->read;
    b->has_copies = false;
    for (size_t first = 0, count; first < b->read; first += count) {
        count = strip_length(b, first, b->read);
        float thresholds[MAX_FLOAT_QUERIES];
        for (size_t query = 0; query < s->count; query++)
            thresholds[query] = shared_topk_threshold(b->pending.topk, query);
        float_screen_rows(s, b->stored + first * source_row_bytes(b->job->corpus), count,
                          thresholds, (float *)b->scratch, b->passed);
        for (size_t r = 0; r < count; r++) {
            if (!b->passed[r] || bitset_has(b->job->excluded, b->first + first + r))
                continue;
            TRY(prepare_row(b, b->first + first + r, 0, err));
            for (uint64_t left = b->passed[r]; left; left &= left - 1)
                score_pair(b, (size_t)__builtin_ctzll(left), 0);
        }
    }
    return ANNVIL_OK;
}

static annvil_status search_bits(block *b, annvil_error *err) {
    TRY(prepare_rows(b, false, err));
    for (size_t query = 0; query < b->job->queries->count; query++)
        for (size_t i = 0; i < b->count; i++)
            score_pair(b, query, i);
    return ANNVIL_OK;
}

annvil_status block_search(block *b, annvil_error *err) {
    if (b->job->space->metric == ANNVIL_HAMMING)
        return search_bits(b, err);
    b->scored_before = b->scored_pairs;
    if (takes_turn(&b->screens_backoff)) {
        TRY(b->job->screens->floats.count ? search_by_floats(b, err) : search_by_codes(b, err));
        review_turn(&b->screens_backoff, screens_paid(b, b->job->queries->count));
    } else {
        TRY(prepare_rows(b, false, err));
        score_all_pairs(b, 0);
    }
    b->rows_seen += b->count;
    return ANNVIL_OK;
}
