/* An array file's rows as vectors. */
#include "data/array.h"

typedef struct array_source {
    annvil_vectors base;
    array_file array;
} array_source;

annvil_dtype dtype_of_elements(element_kind kind, size_t width) {
    if (kind == ELEMENT_BFLOAT)
        return ANNVIL_BF16;
    if (kind == ELEMENT_FLOAT && width <= 4)
        return width == 2 ? ANNVIL_F16 : ANNVIL_F32;
    if (width == 1)
        return kind == ELEMENT_SIGNED ? ANNVIL_I8 : ANNVIL_U8;
    return ANNVIL_F64;
}

static bool needs_conversion(element_kind kind, size_t width) {
    return width > 1 && (kind == ELEMENT_SIGNED || kind == ELEMENT_UNSIGNED);
}

annvil_status elements_to_row(const annvil_vectors *source, element_kind kind, size_t width,
                              const uint8_t *elements, uint64_t row, void *out, annvil_error *err) {
    if (!needs_conversion(kind, width)) {
        memcpy(out, elements, source_row_bytes(source));
        return ANNVIL_OK;
    }
    const bool is_signed = kind == ELEMENT_SIGNED;
    for (size_t i = 0; i < source->dim; i++) {
        const uint64_t bits = integer_element(elements + i * width, width, is_signed);
        const bool negative = is_signed && (int64_t)bits < 0;
        const uint64_t size = negative ? 0 - bits : bits;
        if (size > UINT64_C(1) << 53)
            return fail(err, ANNVIL_E_UNSUPPORTED,
                        "%s: row %" PRIu64 " holds a number that float64 cannot hold exactly; "
                        "save the vectors as floats or bytes",
                        source->name, row);
        ((double *)out)[i] = negative ? -(double)size : (double)size;
    }
    return ANNVIL_OK;
}

static annvil_status read_rows(annvil_vectors *source, uint64_t first, size_t count, void *rows,
                               annvil_error *err) {
    array_file *array = &((array_source *)source)->array;
    const array_layout *layout = &array->layout;
    if (!needs_conversion(layout->kind, layout->width))
        return array_read(array, first, count, rows, err);
    const size_t stored_size = source->dim * layout->width;
    uint8_t *stored = alloc_aligned(count, stored_size);
    annvil_status status = stored ? array_read(array, first, count, stored, err) : fail_memory(err);
    for (size_t i = 0; i < count && !status; i++)
        status = elements_to_row(source, layout->kind, layout->width, stored + i * stored_size,
                                 first + i, (double *)rows + i * source->dim, err);
    free(stored);
    return status;
}

static void close_source(annvil_vectors *source) {
    array_close(&((array_source *)source)->array);
}

annvil_status array_source_open(const source_request *request, annvil_vectors **source) {
    static const source_ops ops = {.read = read_rows, .close = close_source};
    annvil_error *err = request->task->err;
    TRY(source_new(sizeof(array_source), &ops, request->file->path, source, err));
    array_file *array = &((array_source *)*source)->array;
    TRY(array_open(request, array));
    const array_layout *layout = &array->layout;
    if (layout->kind == ELEMENT_BYTE_STRING || layout->kind == ELEMENT_UCS4_STRING)
        return fail(err, ANNVIL_E_FORMAT, "%s: holds text, not vectors; name the file of vectors",
                    (*source)->name);
    (*source)->dtype = dtype_of_elements(layout->kind, layout->width);
    (*source)->random_access = !array->decoder;
    return source_set_shape(*source, layout->rows, layout->columns, err);
}
