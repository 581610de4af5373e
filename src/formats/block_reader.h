/* Hands a source's rows to several threads, a block at a time, in no fixed order. A stream is read
 * by one thread at a time, but if it has segments, such as Parquet's row groups, a thread that
 * would wait opens the next one. */
#pragma once

#include "formats/source.h"

#include <pthread.h>

/* Each has a decoder's buffers, which no memory budget counts. */
#define MAX_OPEN_SEGMENTS 8

typedef struct open_segment {
    annvil_vectors *source;
    uint64_t next, end;
    bool is_busy;
} open_segment;

typedef struct block_reader {
    annvil_vectors *source;
    size_t block_rows;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t released;
    uint64_t unclaimed, end;
    open_segment segments[MAX_OPEN_SEGMENTS];
} block_reader;

typedef struct row_block {
    uint64_t first;
    size_t count;
    const uint8_t *stored; /* the caller's buffer, or the source's own memory */
} row_block;

void block_reader_init(block_reader *r, annvil_vectors *source, size_t block_rows);
void block_reader_free(block_reader *r);
/* Gives an empty block at the end. After a failure, `first` is the block that failed. */
annvil_status block_reader_next(block_reader *r, uint8_t *buffer, row_block *block,
                                annvil_error *err);
/* No further block starts at or after this row. */
void block_reader_stop_at(block_reader *r, uint64_t row);
