/* Checksums that bind a stored result to the rows that it came from. They catch an edit, not a
 * forgery. Each is a sum with a term for every row, so threads, chunks and shards add theirs up in
 * any order. Parts store them, so the definition in docs/scale.md must not change. */
#pragma once

#include "formats/source.h"
#include "kernels/kernels.h"

/* The checksum of `count` packed rows, which are the source's from `first` on. The rows of a range
 * keep their numbers in the whole source. */
uint64_t rows_checksum(const kernels *k, const annvil_vectors *source, uint64_t first, size_t count,
                       const void *rows);
uint64_t id_checksum(uint64_t row, const char *id, size_t length);

/* Reads the rows from `first` up to `end`. */
annvil_status source_checksum(annvil_vectors *source, uint64_t first, uint64_t end, task *t,
                              uint64_t *checksum);
