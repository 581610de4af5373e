#include "data/array.h"

static const array_format *format_of(const input_file *file) {
    /* Magic numbers before extensions, except IDX's, which is only two zero bytes. */
    static const array_format *const formats[] = {&npy_format, &texmex_format, &bigann_format,
                                                  &idx_format};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises(file))
            return formats[i];
    return NULL;
}

bool array_recognises(const input_file *file) {
    return format_of(file) != NULL;
}

annvil_status array_open(const source_request *request, array_file *array) {
    *array = (array_file){.file = *request->file};
    *request->file = (input_file){0};
    if (request->member)
        return fail(request->task->err, ANNVIL_E_USAGE,
                    "%s: holds one array without a name; leave out ':%s'", array->file.path,
                    request->member);
    return format_of(&array->file)->parse(array, request->member, request->task->err);
}

void array_close(array_file *array) {
    if (array->decoder)
        array->decoder->close(array->decoder_state);
    input_close(&array->file);
    array->decoder = NULL;
}

static uint64_t stored_row_bytes(const array_layout *layout) {
    return size_sum(size_product(layout->columns, layout->width), layout->row_prefix ? 4 : 0);
}

uint64_t array_end(const array_layout *layout) {
    return size_sum(layout->offset, size_product(layout->rows, stored_row_bytes(layout)));
}

annvil_status array_check_size(const array_file *array, uint64_t size, annvil_error *err) {
    const uint64_t end = array_end(&array->layout);
    if (size < end)
        return input_truncated(array->file.path, size, end, err);
    if (size > end)
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: has %" PRIu64 " bytes after the %" PRIu64 " x %" PRIu64
                    " array that its header declares; check its type, or write it as one array",
                    array->file.path, size - end, array->layout.rows, array->layout.columns);
    return ANNVIL_OK;
}

annvil_status array_read_bytes(array_file *array, uint64_t offset, void *bytes, size_t size,
                               annvil_error *err) {
    return array->decoder ? array->decoder->read(array, offset, bytes, size, err)
                          : input_read(&array->file, offset, bytes, size, err);
}

static annvil_status read_transposed(array_file *array, uint64_t first, size_t count,
                                     uint8_t *scratch, uint8_t *elements, annvil_error *err) {
    const array_layout *layout = &array->layout;
    const size_t width = layout->width;
    for (uint64_t column = 0; column < layout->columns; column++) {
        const uint64_t offset = layout->offset + (column * layout->rows + first) * width;
        TRY(array_read_bytes(array, offset, scratch, count * width, err));
        for (size_t i = 0; i < count; i++)
            memcpy(elements + (i * layout->columns + column) * width, scratch + i * width, width);
    }
    return ANNVIL_OK;
}

static annvil_status read_prefixed(array_file *array, uint64_t first, size_t count,
                                   uint8_t *scratch, uint8_t *elements, annvil_error *err) {
    const size_t stride = stored_row_bytes(&array->layout), size = stride - 4;
    TRY(array_read_bytes(array, first * stride, scratch, count * stride, err));
    for (size_t i = 0; i < count; i++) {
        const uint64_t length = load_uint(scratch + i * stride, 4);
        if (length != array->layout.columns)
            return fail(err, ANNVIL_E_FORMAT,
                        "%s: row %" PRIu64 " has %" PRIu64 " dimensions, and row 0 has %" PRIu64
                        "; check that the extension names its type",
                        array->file.path, first + i, length, array->layout.columns);
        memcpy(elements + i * size, scratch + i * stride + 4, size);
    }
    return ANNVIL_OK;
}

static void reverse_each(uint8_t *bytes, size_t size, size_t width) {
    for (uint8_t *item = bytes; item < bytes + size; item += width)
        for (size_t i = 0; i < width / 2; i++) {
            const uint8_t kept = item[i];
            item[i] = item[width - 1 - i];
            item[width - 1 - i] = kept;
        }
}

annvil_status array_read(array_file *array, uint64_t first, size_t count, void *elements,
                         annvil_error *err) {
    const array_layout *layout = &array->layout;
    const size_t stride = stored_row_bytes(layout);
    annvil_status status;
    if (layout->column_major || layout->row_prefix) {
        uint8_t *scratch = alloc_aligned(count, layout->row_prefix ? stride : layout->width);
        if (!scratch)
            return fail_memory(err);
        status = layout->row_prefix ? read_prefixed(array, first, count, scratch, elements, err)
                                    : read_transposed(array, first, count, scratch, elements, err);
        free(scratch);
    } else {
        status =
            array_read_bytes(array, layout->offset + first * stride, elements, count * stride, err);
    }
    if (!status && layout->big_endian)
        reverse_each(elements, count * stride,
                     layout->kind == ELEMENT_UCS4_STRING ? 4 : layout->width);
    return status;
}
