/* annvil's own index file: this header, then sections that start on multiples of 64 bytes.
 * docs/builtin.md says what each engine keeps in them. */
#pragma once

#include "base/files/input.h"
#include "base/files/output.h"

#define INDEX_MAGIC "\211annvil\n"
#define INDEX_FORMAT_VERSION 1
#define INDEX_SECTIONS 12
#define INDEX_VALUES 8
#define INDEX_MAX_ROWS INT32_MAX

enum { SECTION_ROWS, SECTION_IDS, SECTION_MEAN, FIRST_ENGINE_SECTION };

typedef struct file_section {
    uint64_t offset, size;
} file_section;

typedef struct index_header {
    char magic[8];
    uint32_t version;
    uint32_t header_crc; /* of the header, with this field at zero */
    char engine[16], writer[16];
    uint64_t count, seed;
    uint32_t metric, dim, dtype, id_kind;
    uint32_t values[INDEX_VALUES]; /* in the order of the engine's parameters */
    uint32_t rerank;
    uint32_t body_crc; /* of all that follows the header */
    uint64_t size;
    file_section sections[INDEX_SECTIONS];
} index_header;

_Static_assert(sizeof(index_header) == 320, "the header is the format");

uint32_t index_header_crc(const index_header *header);
annvil_status index_body_crc(const input_file *file, task *t, uint32_t *crc);

/* ---- file_read.c ---- */

typedef struct index_reader {
    const input_file *file;
    index_header header;
    annvil_error *err; /* of the call that opens the index */
    void *loaded[INDEX_SECTIONS];
} index_reader;

#define index_damaged(reader, cause)                                                           \
    fail((reader)->err, ANNVIL_E_FORMAT, "%s: is damaged (%s); restore it, or build it again", \
         (reader)->file->path, cause)

/* Checks both checksums. Call index_reader_close whether or not this succeeds. */
annvil_status index_reader_open(index_reader *reader, const input_file *mapped_file, task *t);
void index_reader_close(index_reader *reader);

static inline uint64_t section_size(const index_reader *reader, size_t section) {
    return reader->header.sections[section].size;
}

/* Both require `count` items of `size` bytes, and set the pointer that `data` points to. The first
 * leaves them in the mapping. The second copies them to huge pages, for what is read at random. */
annvil_status section_view(const index_reader *reader, size_t section, uint64_t count, size_t size,
                           void *data);
annvil_status section_load(index_reader *reader, size_t section, uint64_t count, size_t size,
                           void *data);

/* ---- file_write.c ---- */

typedef struct index_writer {
    const output_file *out;
    index_header header; /* the caller fills in what describes the index */
} index_writer;

annvil_status index_writer_begin(index_writer *writer, const output_file *out, annvil_error *err);
void section_reserve(index_writer *writer, size_t section, uint64_t size);
/* Safe from many threads. */
annvil_status section_fill(const index_writer *writer, size_t section, uint64_t offset,
                           const void *data, uint64_t size, annvil_error *err);
annvil_status section_write(index_writer *writer, size_t section, const void *data, uint64_t count,
                            size_t size, annvil_error *err);
/* Writes the header, with the checksums. */
annvil_status index_writer_seal(index_writer *writer, task *t);
