/* The binary files of two benchmark collections. Neither has a magic number or stores its type,
 * so the extension decides.
 *
 * TEXMEX:  each row is an int32 length, then that many elements.
 * Big-ANN: uint32 rows, uint32 dimensions, then the rows. */
#include "data/array.h"

#include "base/text.h"

#include <limits.h>
#include <stdio.h>

typedef struct typed_extension {
    const char *extension;
    element_kind kind;
    size_t width;
} typed_extension;

static const typed_extension texmex_types[] = {{".fvecs", ELEMENT_FLOAT, 4},
                                               {".bvecs", ELEMENT_UNSIGNED, 1},
                                               {".ivecs", ELEMENT_SIGNED, 4},
                                               {NULL, 0, 0}};

static const typed_extension bigann_types[] = {
    {".fbin", ELEMENT_FLOAT, 4},     {".f16bin", ELEMENT_FLOAT, 2}, {".ibin", ELEMENT_SIGNED, 4},
    {".u8bin", ELEMENT_UNSIGNED, 1}, {".i8bin", ELEMENT_SIGNED, 1}, {NULL, 0, 0}};

/* The list's terminator if no extension matches. */
static const typed_extension *type_of(const input_file *file, const typed_extension *types) {
    /* Big-ANN's tools name a prefix of base.u8bin base.u8bin.crop_nb_1000000. */
    const char *name = path_name(file->path), *crop = strstr(name, ".crop_nb_");
    char stem[NAME_MAX + 1];
    snprintf(stem, sizeof stem, "%.*s", (int)(crop ? crop - name : NAME_MAX), name);
    while (types->extension && !text_ends_with(stem, types->extension))
        types++;
    return types;
}

static bool is_texmex(const input_file *file) {
    return type_of(file, texmex_types)->extension != NULL;
}

static annvil_status parse_texmex(array_file *array, const char *member, annvil_error *err) {
    (void)member;
    const input_file *file = &array->file;
    const typed_extension *type = type_of(file, texmex_types);
    const uint64_t columns = load_uint(file->head, 4), row_bytes = 4 + columns * type->width;
    array->layout = (array_layout){.kind = type->kind,
                                   .width = type->width,
                                   .rows = file->size / row_bytes,
                                   .columns = columns,
                                   .row_prefix = true};
    if (file->size % row_bytes && !(array->first_rows && array->first_rows <= array->layout.rows))
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: is truncated: it ends inside row %" PRIu64 " of %" PRIu64
                    " dimensions; copy or download it again, or check its extension",
                    file->path, array->layout.rows, columns);
    return ANNVIL_OK;
}

static bool is_bigann(const input_file *file) {
    return type_of(file, bigann_types)->extension != NULL;
}

static annvil_status parse_bigann(array_file *array, const char *member, annvil_error *err) {
    (void)member;
    const input_file *file = &array->file;
    const typed_extension *type = type_of(file, bigann_types);
    array->layout = (array_layout){.kind = type->kind,
                                   .width = type->width,
                                   .offset = 8,
                                   .rows = load_uint(file->head, 4),
                                   .columns = load_uint(file->head + 4, 4)};
    return array_check_size(array, file->size, err);
}

const array_format texmex_format = {is_texmex, parse_texmex, NULL};
const array_format bigann_format = {is_bigann, parse_bigann, NULL};
