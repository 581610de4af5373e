/* Rows are drawn in the order of a seeded hash of their ids. So a seed gives the same queries, in
 * the same order, however the rows are stored, and mostly the same ones after a collection has
 * grown. */
#include "harness/queries/sample.h"

#include "base/random.h"
#include "formats/row_hash.h"
#include "index/row_set.h"

/* An index that cannot be masked is asked for this many more results, at worst. A row with more
 * copies is a placeholder, such as the vector of an empty text, and is not drawn. */
#define MAX_OWN_ROWS 16
#define MAX_SAMPLED_ROWS (UINT64_C(1) << 30)
/* Of a lock's rows, one in this many may have gone. */
#define ROWS_PER_LOST_ONE 10

typedef struct drawn_row {
    uint64_t own[MAX_OWN_ROWS]; /* the row itself comes first */
    uint64_t own_count;         /* may pass MAX_OWN_ROWS */
    bool is_spent;              /* a copy of it is a query */
} drawn_row;

typedef struct hashed_row {
    uint64_t hash, place; /* the hash first, for compare_u64 */
} hashed_row;

/* More rows than are wanted, since some will not do. */
typedef struct draw {
    const dataset *data;
    arena arena;
    size_t count, taken;
    uint64_t *in_turn; /* the rows, in the order of the draw */
    uint64_t *rows;    /* sorted; the next two are in this order */
    drawn_row *drawn;
    void *vectors;
    hashed_row *by_hash;
    uint64_t *place_of_query; /* among `rows` */
} draw;

static void draw_free(draw *w) {
    arena_free(&w->arena);
    free(w->vectors);
    *w = (draw){.data = w->data};
}

/* Users rely on a seed giving the same rows in every release. */
static double turn_of(const char *id, uint64_t seed) {
    uint64_t hash = mix_bits(seed + SPLITMIX_INCREMENT);
    for (; *id; id++)
        hash = mix_bits(hash + SPLITMIX_INCREMENT + (uint8_t)*id);
    return (double)(hash >> 11);
}

static annvil_status choose_by_seed(draw *w, size_t count, uint64_t seed, task *t) {
    const dataset *d = w->data;
    w->in_turn = arena_alloc(&w->arena, count, sizeof *w->in_turn);
    const topk_heap first = {w->in_turn, arena_alloc(&w->arena, count, sizeof(double)), count};
    if (w->arena.failed)
        return fail_memory(t->err);
    results_begin(first);
    for (uint64_t row = 0; row < d->corpus->rows; row++) {
        char digits[ID_DIGITS];
        const char *id = dataset_id_of_row(d, row, digits);
        const double turn = turn_of(id, seed);
        /* Of several rows under one id, a lock could name only the first. */
        if (turn <= first.distances[0] && !bitset_has(d->excluded, row) &&
            dataset_row_of_id(d, id) == row)
            topk_push(first, turn, row);
        if (row % (1 << 20) == 0)
            TRY(task_progress(t, "sampling", row, d->corpus->rows));
    }
    w->count = results_end(first);
    return ANNVIL_OK;
}

static annvil_status choose_by_id(draw *w, text_list ids, annvil_error *err) {
    w->in_turn = arena_alloc(&w->arena, ids.count, sizeof *w->in_turn);
    if (!w->in_turn)
        return fail_memory(err);
    FOR_EACH (id, ids) {
        w->in_turn[w->count] = dataset_row_of_id(w->data, *id);
        w->count += w->in_turn[w->count] != ID_ABSENT;
    }
    uint64_t *sorted = arena_copy(&w->arena, w->in_turn, ids.count, sizeof *sorted);
    if (!sorted)
        return fail_memory(err);
    if (sort_unique_u64(sorted, w->count) < w->count)
        return fail(err, ANNVIL_E_FORMAT,
                    "the lock names a sampled row twice; restore it, or freeze again");
    return ANNVIL_OK;
}

static const uint8_t *vector_at(const draw *w, size_t place) {
    return (const uint8_t *)w->vectors + place * source_row_bytes(w->data->corpus);
}

static annvil_status note_if_copy(void *state, uint64_t row, const void *stored,
                                  annvil_error *err) {
    (void)err;
    const draw *w = state;
    const uint64_t hash = row_hash(w->data->corpus, stored);
    const hashed_row *at = bsearch(&hash, w->by_hash, w->count, sizeof *at, compare_u64);
    while (at && at > w->by_hash && at[-1].hash == hash)
        at--;
    for (; at && at < w->by_hash + w->count && at->hash == hash; at++) {
        drawn_row *drawn = &w->drawn[at->place];
        if (drawn->own_count > MAX_OWN_ROWS || row == drawn->own[0] ||
            !rows_are_equal(w->data->corpus, stored, vector_at(w, at->place)))
            continue;
        if (drawn->own_count < MAX_OWN_ROWS)
            drawn->own[drawn->own_count] = row;
        drawn->own_count++;
    }
    return ANNVIL_OK;
}

static annvil_status find_copies(draw *w, task *t) {
    annvil_vectors *corpus = w->data->corpus;
    w->rows = arena_copy(&w->arena, w->in_turn, w->count, sizeof *w->rows);
    w->drawn = arena_alloc(&w->arena, w->count, sizeof *w->drawn);
    w->by_hash = arena_alloc(&w->arena, w->count, sizeof *w->by_hash);
    w->place_of_query = arena_alloc(&w->arena, w->count, sizeof *w->place_of_query);
    if (w->arena.failed)
        return fail_memory(t->err);
    sort_unique_u64(w->rows, w->count);
    TRY(source_gather(corpus, w->rows, w->count, t, &w->vectors));
    for (size_t place = 0; place < w->count; place++) {
        w->drawn[place] = (drawn_row){.own = {w->rows[place]}, .own_count = 1};
        w->by_hash[place] = (hashed_row){row_hash(corpus, vector_at(w, place)), place};
    }
    qsort(w->by_hash, w->count, sizeof *w->by_hash, compare_u64);
    return source_each_row(corpus, "sampling", note_if_copy, w, t);
}

/* By angle or by product, every row is as near to a zero vector as any other. */
static bool has_neighbours(const dataset *d, const void *vector) {
    bool has = d->metric != ANNVIL_COSINE && d->metric != ANNVIL_IP;
    for (size_t i = 0; i < d->corpus->dim && !has; i++)
        has = scalar_at(vector, d->corpus->dtype, i) != 0;
    return has;
}

static annvil_status take_in_turn(draw *w, uint64_t wanted, task *t) {
    if (w->count)
        TRY(find_copies(w, t));
    for (size_t turn = 0; turn < w->count && w->taken < wanted; turn++) {
        const size_t place = find_sorted_u64(w->rows, w->count, w->in_turn[turn]);
        drawn_row *drawn = &w->drawn[place];
        if (drawn->own_count > MAX_OWN_ROWS || drawn->is_spent ||
            !has_neighbours(w->data, vector_at(w, place)))
            continue;
        w->place_of_query[w->taken++] = place;
        for (size_t i = 1; i < drawn->own_count; i++) {
            const size_t copy = find_sorted_u64(w->rows, w->count, drawn->own[i]);
            if (copy < w->count)
                w->drawn[copy].is_spent = true;
        }
    }
    return ANNVIL_OK;
}

static annvil_status draw_by_seed(draw *w, const sample_request *request, task *t) {
    const uint64_t most = min_u64(dataset_live_rows(w->data), MAX_SAMPLED_ROWS);
    const uint64_t wanted = min_u64(request->count, most);
    for (uint64_t count = 0; w->taken < wanted && count < most;) {
        count = min_u64(count ? 4 * count : wanted + wanted / 2 + 64, most);
        draw_free(w);
        TRY(choose_by_seed(w, count, request->seed, t));
        TRY(take_in_turn(w, wanted, t));
    }
    const char *name = w->data->corpus->name;
    if (w->taken == 0)
        return fail(t->err, ANNVIL_E_MISMATCH,
                    "%s: has no row to sample: each is deleted, zero, or one of more than %d equal "
                    "vectors; give --queries",
                    name, MAX_OWN_ROWS);
    if (w->taken < request->count)
        task_warn(t, "%s: has only %zu distinct rows to sample, and %" PRIu64 " were asked for",
                  name, w->taken, request->count);
    return ANNVIL_OK;
}

static annvil_status draw_by_id(draw *w, text_list ids, task *t) {
    TRY(choose_by_id(w, ids, t->err));
    TRY(take_in_turn(w, ids.count, t));
    const char *name = w->data->corpus->name;
    const size_t lost = ids.count - w->taken;
    if (lost * ROWS_PER_LOST_ONE > ids.count)
        return fail(t->err, ANNVIL_E_MISMATCH,
                    "%s: has lost %zu of the %zu rows that the lock takes as queries; restore "
                    "them, or freeze again",
                    name, lost, ids.count);
    if (lost)
        task_warn(t,
                  "%s: has lost %zu of the %zu rows that the lock takes as queries, so the floors "
                  "are held to the others",
                  name, lost, ids.count);
    return ANNVIL_OK;
}

static annvil_status list_own_rows(const draw *w, dataset *d, annvil_error *err) {
    uint64_t width = 1;
    for (size_t query = 0; query < w->taken; query++)
        width = max_u64(width, w->drawn[w->place_of_query[query]].own_count);
    TRY(neighbours_new(w->taken, (uint32_t)width, &d->own_rows, err));
    d->sampled_rows = alloc_aligned(w->taken, sizeof *d->sampled_rows);
    if (!d->sampled_rows)
        return fail_memory(err);
    d->query_ids.kind = d->corpus_ids.count ? d->corpus_ids.kind : IDS_INTEGER;
    for (size_t query = 0; query < w->taken; query++) {
        const drawn_row *drawn = &w->drawn[w->place_of_query[query]];
        char digits[ID_DIGITS];
        d->sampled_rows[query] = drawn->own[0];
        TRY(id_list_add_text(&d->query_ids, dataset_id_of_row(d, drawn->own[0], digits), err));
        for (size_t i = 0; i < width; i++)
            d->own_rows->ids[query * width + i] =
                i < drawn->own_count ? drawn->own[i] : NO_NEIGHBOUR;
    }
    return ANNVIL_OK;
}

static annvil_status hand_over(draw *w, dataset *d, task *t) {
    const annvil_vectors *corpus = d->corpus;
    const size_t size = source_row_bytes(corpus);
    TRY(list_own_rows(w, d, t->err));
    const char *name = arena_format(&w->arena, "the sample of %s", corpus->name);
    uint8_t *rows = name ? alloc_aligned(w->taken, size) : NULL;
    if (!rows)
        return fail_memory(t->err);
    for (size_t query = 0; query < w->taken; query++)
        memcpy(rows + query * size, vector_at(w, w->place_of_query[query]), size);
    const made_queries made = {QUERIES_FROM_ROWS, name, rows, w->taken, corpus->dim, corpus->dtype};
    return dataset_set_queries(d, &made, t);
}

annvil_status sample_queries(dataset *d, const sample_request *request, task *t) {
    draw w = {.data = d};
    annvil_status status =
        request->ids.count ? draw_by_id(&w, request->ids, t) : draw_by_seed(&w, request, t);
    if (!status)
        status = hand_over(&w, d, t);
    draw_free(&w);
    return status;
}

annvil_status sample_rows(dataset *d, const sample_request *request, task *t) {
    draw w = {.data = d};
    annvil_status status =
        request->ids.count ? draw_by_id(&w, request->ids, t) : draw_by_seed(&w, request, t);
    if (!status)
        status = list_own_rows(&w, d, t->err);
    annvil_neighbours_close(d->own_rows);
    d->own_rows = NULL;
    draw_free(&w);
    return status;
}

typedef struct own_row {
    uint64_t row, query; /* the row first, for compare_u64 */
} own_row;

/* Counts each query's positions, and lists them if the map has room for that. No row is the own row
 * of two queries, since those would be copies of each other. */
static uint64_t list_positions(const id_map *map, const own_row *own, size_t count,
                               uint64_t *found) {
    annvil_neighbours *lists = map->own_positions;
    uint64_t most = 1;
    for (uint64_t position = 0; position < map->positions; position++) {
        const own_row *at =
            bsearch(&map->row_of_position[position], own, count, sizeof *own, compare_u64);
        if (at && lists)
            lists->ids[at->query * lists->k + found[at->query]] = position;
        if (at)
            most = max_u64(most, ++found[at->query]);
    }
    return most;
}

annvil_status sample_map_positions(id_map *map, const dataset *d, annvil_error *err) {
    const annvil_neighbours *rows = d->own_rows;
    own_row *own = alloc_aligned(rows->queries * rows->k, sizeof *own);
    uint64_t *found = alloc_zeroed(2 * rows->queries, sizeof *found);
    annvil_status status = own && found ? ANNVIL_OK : fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; !status && i < rows->queries * rows->k; i++)
        if (rows->ids[i] != NO_NEIGHBOUR)
            own[count++] = (own_row){rows->ids[i], i / rows->k};
    if (!status) {
        qsort(own, count, sizeof *own, compare_u64);
        const uint64_t width = list_positions(map, own, count, found);
        status = width <= MAX_MASKED
                     ? neighbours_new(rows->queries, (uint32_t)width, &map->own_positions, err)
                     : fail(err, ANNVIL_E_UNSUPPORTED,
                            "%s: the index has %" PRIu64 " entries for one of these rows, and up "
                            "to %d can be left out; give --queries",
                            d->queries->name, width, MAX_MASKED);
    }
    if (!status) {
        memset(map->own_positions->ids, 0xff,
               rows->queries * map->own_positions->k * sizeof(uint64_t));
        list_positions(map, own, count, found + rows->queries);
    }
    free(own);
    free(found);
    return status;
}

annvil_status sample_take_labels(const annvil_index *index, const id_map *map, const dataset *d,
                                 task *t) {
    const size_t queries = d->queries->rows;
    own_row *own = alloc_aligned(queries, sizeof *own);
    uint64_t *positions = alloc_aligned(queries, sizeof *positions);
    annvil_status status = own && positions ? ANNVIL_OK : fail_memory(t->err);
    for (size_t query = 0; query < queries && !status; query++) {
        own[query] = (own_row){d->sampled_rows[query], query};
        positions[query] = NO_NEIGHBOUR;
    }
    if (!status)
        qsort(own, queries, sizeof *own, compare_u64);
    for (uint64_t position = 0; position < map->positions && !status; position++) {
        const own_row *at =
            bsearch(&map->row_of_position[position], own, queries, sizeof *own, compare_u64);
        if (at)
            positions[at->query] = position;
    }
    if (!status)
        status = index->engine->take_labels(index, positions, queries, t);
    free(own);
    free(positions);
    return status;
}

uint64_t sample_count_copies(const dataset *d) {
    uint64_t copies = 0;
    for (size_t query = 0; query < d->own_rows->queries; query++)
        copies += mask_of(d->own_rows, query).count - 1;
    return copies;
}
