/* Neighbours in a rectangular array, with a row for each query. */
#include "data/neighbour_lists.h"

#include "base/text.h"

#define BLOCK_BYTES (1 << 20)
#define BIGANN_HEADER 8

static bool holds_reals(const array_layout *layout) {
    return layout->kind == ELEMENT_FLOAT && layout->width >= 4;
}

static double real_at(const array_layout *layout, const uint8_t *elements, size_t i) {
    return scalar_at(elements, layout->width == 8 ? ANNVIL_F64 : ANNVIL_F32, i);
}

static annvil_status add_entry(const array_layout *layout, const uint8_t *elements, size_t i,
                               neighbour_lists *lists, annvil_error *err) {
    const bool is_signed = layout->kind == ELEMENT_SIGNED;
    const size_t width = layout->width;
    if (holds_reals(layout))
        return entry_add_real(lists, &lists->plain, real_at(layout, elements, i), width, err);
    return entry_add_integer(&lists->plain, integer_element(elements + i * width, width, is_signed),
                             width, is_signed, err);
}

static annvil_status add_block(array_file *array, uint64_t first, size_t rows, uint8_t *block,
                               bool as_distances, neighbour_lists *lists, task *t) {
    const array_layout *layout = &array->layout;
    TRY(task_progress(t, "reading lists", first, layout->rows));
    TRY(array_read(array, first, rows, block, t->err));
    for (size_t i = 0; i < rows * layout->columns; i++) {
        TRY(as_distances ? lists_add_distance(lists, real_at(layout, block, i), t->err)
                         : add_entry(layout, block, i, lists, t->err));
        if (!as_distances && (i + 1) % layout->columns == 0)
            TRY(lists_end_query(lists, t->err));
    }
    return ANNVIL_OK;
}

static annvil_status add_rows(array_file *array, bool as_distances, neighbour_lists *lists,
                              task *t) {
    const array_layout *layout = &array->layout;
    TRY(lists_check_length(lists, layout->columns, t->err));
    if (layout->columns == 0)
        return ANNVIL_OK;
    const size_t row_bytes = layout->columns * layout->width;
    const size_t rows = divide_up(BLOCK_BYTES, row_bytes);
    uint8_t *block = alloc_aligned(min_u64(rows, layout->rows), row_bytes);
    annvil_status status = block ? ANNVIL_OK : fail_memory(t->err);
    lists->plain.present = true;
    for (uint64_t first = 0; first < layout->rows && !status; first += rows)
        status = add_block(array, first, min_u64(rows, layout->rows - first), block, as_distances,
                           lists, t);
    free(block);
    return status;
}

/* Big-ANN's own truth files have no extension, so a size that fits the header counts too. */
bool is_bigann_neighbours(const input_file *file) {
    const uint64_t bytes = size_product(load_uint(file->head, 4) * load_uint(file->head + 4, 4), 8);
    return text_ends_with(file->path, ".bin") || text_ends_with(file->path, ".ibin") ||
           (!strchr(path_name(file->path), '.') && file->size == size_sum(bytes, BIGANN_HEADER));
}

/* uint32 queries and k, every id as 32 bits, and then perhaps every distance as a float32. */
annvil_status bigann_read_neighbours(const source_request *request, neighbour_lists *lists) {
    task *t = request->task;
    array_file array = {.file = *request->file, /* borrowed */
                        .layout = {.kind = ELEMENT_UNSIGNED,
                                   .width = 4,
                                   .offset = BIGANN_HEADER,
                                   .rows = load_uint(request->file->head, 4),
                                   .columns = load_uint(request->file->head + 4, 4)}};
    const uint64_t ids_end = array_end(&array.layout);
    array_file distances = array;
    distances.layout.kind = ELEMENT_FLOAT;
    distances.layout.offset = ids_end;
    const bool has_distances = array.file.size > ids_end;
    TRY(array_check_size(has_distances ? &distances : &array, array.file.size, t->err));
    TRY(add_rows(&array, false, lists, t));
    return has_distances ? add_rows(&distances, true, lists, t) : ANNVIL_OK;
}

/* Opens the first of the named arrays that the file has. Failing that, it says why not the first.
 */
static annvil_status open_first_of(const char *path, const char *const *names, task *t,
                                   array_file *array) {
    annvil_error first_problem = {""};
    annvil_status first_status = ANNVIL_OK;
    for (; *names; names++) {
        input_file file;
        const source_request request = {&file, *names, &(annvil_vectors_options){0}, t};
        annvil_status status = input_open(&file, path, t);
        if (!status && (status = array_open(&request, array)))
            array_close(array);
        input_close(&file);
        if (!status || status == ANNVIL_E_MEMORY)
            return status;
        if (!first_status && t->err)
            first_problem = *t->err;
        first_status = first_status ? first_status : status;
    }
    return fail(t->err, first_status, "%s", first_problem.message);
}

static annvil_status add_ids(array_file *array, neighbour_lists *lists, task *t) {
    const array_layout *layout = &array->layout;
    const bool holds_integers =
        (layout->kind == ELEMENT_SIGNED || layout->kind == ELEMENT_UNSIGNED) && !layout->boolean;
    if (!holds_integers && !holds_reals(layout))
        return fail(t->err, ANNVIL_E_FORMAT,
                    "%s: does not hold integers; save row numbers or integer ids, and write string "
                    "ids as JSON Lines, CSV or Parquet",
                    lists->path);
    return add_rows(array, false, lists, t);
}

static annvil_status add_distances_if_any(neighbour_lists *lists, task *t) {
    static const char *const names[] = {"distances", "D", "scores", NULL};
    array_file array;
    annvil_status status = open_first_of(lists->path, names, t, &array);
    if (status)
        return status == ANNVIL_E_MEMORY ? status : ANNVIL_OK;
    if (holds_reals(&array.layout) && array.layout.rows == lists->queries &&
        array.layout.columns == lists->longest)
        status = add_rows(&array, true, lists, t);
    array_close(&array);
    return status;
}

annvil_status array_read_neighbours(const source_request *request, neighbour_lists *lists) {
    static const char *const names[] = {"neighbors", "neighbours", "ids",   "indices", "labels",
                                        "keys",      "I",          "arr_0", NULL};
    task *t = request->task;
    const bool has_members =
        input_starts_with(request->file, "\x89HDF") || input_starts_with(request->file, "PK\3\4");
    array_file array;
    annvil_status status = ANNVIL_OK;
    if (has_members && !request->member)
        TRY(open_first_of(lists->path, names, t, &array));
    else
        status = array_open(request, &array);
    if (!status)
        status = add_ids(&array, lists, t);
    array_close(&array);
    if (!status && has_members && (!request->member || text_is_one_of(request->member, names)))
        status = add_distances_if_any(lists, t);
    return status;
}
