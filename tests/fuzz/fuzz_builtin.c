/* The input gets a right size and right checksums, so that it reaches the checks behind them. */
#include "fuzz/fuzz_index.h"
#include "index/file.h"

#include <zlib.h>

static void seal(uint8_t *bytes, size_t size) {
    index_header header;
    memcpy(&header, bytes, sizeof header);
    header.size = size;
    header.body_crc = (uint32_t)crc32_z(0, bytes + sizeof header, size - sizeof header);
    header.header_crc = index_header_crc(&header);
    memcpy(bytes, &header, sizeof header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const annvil_context context = {.size = sizeof context, .threads = 1};
    uint8_t *bytes = alloc_aligned(size, 1);
    if (!bytes)
        abort();
    memcpy(bytes, data, size);
    if (size >= sizeof(index_header))
        seal(bytes, size);
    annvil_index *index;
    if (!annvil_index_open(fuzz_file(bytes, size, ".annvil"), &(annvil_index_options){0}, &context,
                           &index, NULL)) {
        fuzz_search(index);
        if (index->ids && !annvil_index_id(index, index->count - 1))
            abort();
    }
    annvil_index_close(index);
    free(bytes);
    return 0;
}
