/* Rowmaps, lines of text and arrays, as lists of ids. */
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    task t;
    annvil_error err;
    id_list ids = {0}, keys = {0};
    uint64_t repeat;
    if (!task_begin(&t, NULL, &err) &&
        !id_file_read(fuzz_file(data, size, ".ids"), &t, &ids, &keys) &&
        !id_list_index(&ids, &repeat, &err) && ids.count > 0)
        id_list_find(&ids, id_list_at(&ids, 0), strlen(id_list_at(&ids, 0)));
    id_list_free(&ids);
    id_list_free(&keys);
    task_end(&t);
    return 0;
}
