#include "index/hnsw/tile_search.h"

#include <math.h>

/* Enough points to repay fetching a panel, and few enough to stay in the L2 cache. */
#define GATHERED_POINTS ((size_t)16 * TILE_ROWS)
#define MIN_PEAK 1e-30

static float encode(const kernels *k, size_t dim, tile_point point, int offset, uint8_t *codes) {
    const double step = point.peak > MIN_PEAK ? k->common_step(point.vector, dim, point.peak) : 0;
    k->quantise(point.vector, step > 0 ? 1 / step : 0, offset, dim, codes);
    return (float)step;
}

annvil_status panel_lists_init(panel_lists *lists, const kernels *k, size_t dim,
                               const uint32_t *sizes, uint32_t count, annvil_error *err) {
    const size_t width = k->shape.panel_width;
    *lists = (panel_lists){k,
                           dim,
                           round_up(panel_bytes(&k->shape, dim), CACHE_LINE),
                           count,
                           alloc_zeroed(count + 1, sizeof *lists->first_slot),
                           .lengths = alloc_zeroed(count, sizeof *lists->lengths)};
    if (!lists->first_slot || !lists->lengths)
        return fail_memory(err);
    for (uint32_t list = 0; list < count; list++)
        lists->first_slot[list + 1] = lists->first_slot[list] + round_up(sizes[list], width);
    const uint64_t slots = lists->first_slot[count];
    lists->panels = alloc_huge(slots / width, lists->stride);
    lists->ids = alloc_zeroed(slots, sizeof *lists->ids);
    lists->steps = alloc_zeroed(slots, sizeof *lists->steps);
    lists->biases = alloc_zeroed(slots, sizeof *lists->biases);
    return lists->panels && lists->ids && lists->steps && lists->biases ? ANNVIL_OK
                                                                        : fail_memory(err);
}

void panel_lists_free(panel_lists *lists) {
    void *owned[] = {lists->first_slot, lists->lengths, lists->panels,
                     lists->ids,        lists->steps,   lists->biases};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    *lists = (panel_lists){0};
}

/* A panel's first member clears it, since the tile multiplies its unused columns too. */
void panel_lists_store(const panel_lists *lists, uint64_t slot, tile_point point, uint8_t *codes) {
    const tile_shape *shape = &lists->kernels->shape;
    int8_t *panel = lists->panels + slot / shape->panel_width * lists->stride;
    if (slot % shape->panel_width == 0)
        memset(panel, 0, lists->stride);
    lists->steps[slot] = encode(lists->kernels, lists->dim, point, 0, codes);
    lists->biases[slot] = point.bias;
    panel_store(shape, lists->dim, (const int8_t *)codes, slot % shape->panel_width, panel);
}

static size_t room_for(size_t keep) {
    return 2 * keep + MAX_PANEL_WIDTH;
}

annvil_status tile_searcher_init(tile_searcher *s, const kernels *k, size_t dim, size_t max_points,
                                 size_t max_keep, annvil_error *err) {
    *s = (tile_searcher){.kernels = k,
                         .dim = dim,
                         .codes = alloc_huge(max_points, dim),
                         .terms = alloc_aligned(max_points, sizeof *s->terms),
                         .keys = alloc_huge(max_points * room_for(max_keep), sizeof *s->keys),
                         .spare_keys = alloc_aligned(room_for(max_keep), sizeof *s->keys),
                         .key_counts = alloc_aligned(max_points, sizeof *s->key_counts),
                         .gathered = alloc_zeroed(GATHERED_POINTS, dim)};
    return s->codes && s->terms && s->keys && s->spare_keys && s->key_counts && s->gathered
               ? ANNVIL_OK
               : fail_memory(err);
}

void tile_searcher_free(tile_searcher *s) {
    void *owned[] = {s->codes, s->terms, s->keys, s->spare_keys, s->key_counts, s->gathered};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}

void tile_searcher_set(tile_searcher *s, size_t number, tile_point point) {
    const float step =
        encode(s->kernels, s->dim, point, s->kernels->shape.row_offset, s->codes + number * s->dim);
    s->terms[number] = (point_terms){step, point.bias, INFINITY};
}

void tile_searcher_begin(tile_searcher *s, size_t count, size_t keep) {
    s->keep = keep;
    s->room = room_for(keep);
    for (size_t point = 0; point < count; point++) {
        s->key_counts[point] = 0;
        s->terms[point].limit = INFINITY;
    }
}

static uint64_t median_of(uint64_t a, uint64_t b, uint64_t c) {
    return max_u64(min_u64(a, b), min_u64(max_u64(a, b), c));
}

/* Quickselect over distinct keys, which keeps the point's lowest `keep` and up to `slack` more, and
 * lowers its limit. It splits without a branch, which would be mispredicted half of the time. */
static void keep_lowest(tile_searcher *s, size_t point, size_t slack) {
    uint64_t *keys = s->keys + point * s->room, *restrict spare = s->spare_keys;
    for (size_t count = s->key_counts[point], kept = 0;;) {
        const uint64_t pivot = median_of(keys[0], keys[count / 2], keys[count - 1]);
        size_t below = 0, above = 0;
        for (size_t i = 0; i < count; i++) {
            const uint64_t key = keys[i];
            keys[below] = spare[above] = key;
            below += key < pivot;
            above += key > pivot;
        }
        if (kept + below >= s->keep + slack) {
            count = below;
            continue;
        }
        keys[below++] = pivot;
        kept += below;
        if (kept >= s->keep) {
            s->terms[point].limit = ranked_distance(pivot);
            s->key_counts[point] = (uint32_t)kept;
            return;
        }
        keys = memcpy(keys + below, spare, above * sizeof *keys);
        count = above;
    }
}

uint64_t *tile_searcher_result(tile_searcher *s, size_t point, size_t *count) {
    if (s->key_counts[point] > s->keep)
        keep_lowest(s, point, 0);
    *count = s->key_counts[point];
    return s->keys + point * s->room;
}

/* Returns the point's limit, which falls whenever it has twice the keys that it keeps. */
static float add_members(tile_searcher *s, uint32_t point, uint64_t columns, const float *distances,
                         const uint32_t *ids) {
    uint64_t *keys = s->keys + point * s->room;
    size_t count = s->key_counts[point];
    for (; columns; columns &= columns - 1) {
        const int column = __builtin_ctzll(columns);
        keys[count++] = ranking_key(distances[column], ids[column]);
    }
    s->key_counts[point] = (uint32_t)count;
    if (count >= 2 * s->keep)
        keep_lowest(s, point, s->keep / 4);
    return s->terms[point].limit;
}

static void scan_gathered(tile_searcher *s, const panel_lists *lists, uint32_t list,
                          const uint32_t *points, size_t count, point_terms *terms) {
    const tile_shape *shape = &s->kernels->shape;
    const size_t width = shape->panel_width;
    const uint64_t end = lists->first_slot[list] + lists->lengths[list];
    for (uint64_t slot = lists->first_slot[list]; slot < end; slot += width) {
        float distances[GATHERED_POINTS * MAX_PANEL_WIDTH];
        uint64_t passed[GATHERED_POINTS];
        const distance_tile t = {shape,
                                 s->dim,
                                 s->gathered,
                                 terms,
                                 lists->panels + slot / width * lists->stride,
                                 lists->steps + slot,
                                 lists->biases + slot};
        s->kernels->tile_distances(&t, divide_up(count, TILE_ROWS), distances, passed);
        const uint64_t members = low_bits(min_u64(width, end - slot));
        uint8_t listed[GATHERED_POINTS];
        size_t listed_count = 0;
        for (size_t r = 0; r < count; r++) {
            listed[listed_count] = (uint8_t)r;
            listed_count += (passed[r] & members) != 0;
        }
        for (size_t i = 0; i < listed_count; i++) {
            const size_t r = listed[i];
            terms[r].limit = add_members(s, points[r], passed[r] & members, distances + r * width,
                                         lists->ids + slot);
        }
    }
}

void tile_searcher_scan(tile_searcher *s, const panel_lists *lists, uint32_t list,
                        const uint32_t *points, size_t count) {
    for (size_t first = 0; first < count && lists->lengths[list] > 0; first += GATHERED_POINTS) {
        const size_t size = min_u64(GATHERED_POINTS, count - first);
        point_terms terms[GATHERED_POINTS];
        for (size_t r = 0; r < round_up(size, TILE_ROWS); r++) {
            const uint32_t point = points[first + min_u64(r, size - 1)];
            memcpy(s->gathered + r * s->dim, s->codes + point * s->dim, s->dim);
            terms[r] = s->terms[point];
        }
        scan_gathered(s, lists, list, points + first, size, terms);
    }
}
