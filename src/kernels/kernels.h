/* The inner loops, one table per instruction set. Blocking, threads and top-k live above them.
 *
 * The float64 sums are a contract: element i goes to lane i mod 16, each lane adds in order with
 * no fused multiply-add, and fold_lanes joins the lanes. Every table gives the same bits. */
#pragma once

#include "kernels/index_kernels.h"

#define LANES 16
#define TILE_ROWS 6
#define MAX_PANEL_WIDTH 64

/* Arrays of doubles and codes are this long, with zeros after `dim`. Stored rows are not padded. */
static inline size_t padded_dim(size_t dim) {
    return (dim + LANES - 1) / LANES * LANES;
}

static inline double fold_lanes(double lane[LANES]) {
    for (size_t width = LANES / 2; width > 0; width /= 2)
        for (size_t i = 0; i < width; i++)
            lane[i] += lane[i + width];
    return lane[0];
}

/* Sums over a float64 query and a stored row of one type, at any alignment. */
typedef struct sum_kernels {
    double (*dot)(const double *query, const void *row, size_t dim);
    double (*squared_distance)(const double *query, const void *row, size_t dim);
    double (*dot_and_square)(const double *query, const void *row, size_t dim, double *square);
    /* Converts the row and returns its squared length. */
    double (*widen)(const void *row, size_t dim, double *wide);
    /* Rounds the row to padded floats. A value that is too large becomes infinite. */
    void (*narrow)(const void *row, size_t dim, float *narrow);
} sum_kernels;

#define MAX_SUM_TILE_ROWS 5
#define SUM_TILE_QUERIES 2

/* Padded float64 vectors, of which every pair is wanted. */
typedef struct sum_tile {
    size_t dim; /* padded */
    const double *queries[SUM_TILE_QUERIES], *rows[MAX_SUM_TILE_ROWS];
    /* Every product, or under l2 every squared difference, is exact in float64. Fusing it with the
     * addition then changes no bit. */
    bool has_exact_terms;
    double sums[SUM_TILE_QUERIES][MAX_SUM_TILE_ROWS];
} sum_tile;

/* The dot product or squared distance, and the row's squared length. */
typedef struct sum_pair {
    double main, square;
} sum_pair;

typedef struct byte_sums {
    int64_t dot, square;
} byte_sums;

/* What a tile kernel asks of its int8 codes.
 *
 * A row is padded_dim codes, each plus `row_offset`. A panel holds `panel_width` queries, span
 * by span: four start bytes per query, which cancel the offset, then for each group of four
 * dimensions four codes per query. The start is an int32 if `span` is 0 (one span for all the
 * dimensions), and otherwise one int16 for each half of a group. */
typedef struct tile_shape {
    size_t panel_width;
    size_t span;
    int code_peak;
    int row_offset;
} tile_shape;

/* A coded vector's terms in the bound of docs/oracle.md: its quantisation step, upper bounds on its
 * norm and its rounding error, and the part of the distance that depends on it alone. */
typedef struct row_terms {
    float step, norm, error, bias;
} row_terms;

typedef struct panel_terms {
    float step[MAX_PANEL_WIDTH], norm[MAX_PANEL_WIDTH], error[MAX_PANEL_WIDTH];
    float threshold[MAX_PANEL_WIDTH];
} panel_terms;

typedef struct tile {
    const tile_shape *shape;
    size_t dim; /* padded */
    const uint8_t *row_codes;
    const row_terms *rows;
    const int8_t *panel_codes; /* aligned to 32 bytes */
    const panel_terms *panel;
} tile;

/* A query and a row, by their places in two arrays. */
typedef struct query_row {
    uint32_t query, row;
} query_row;

typedef struct pair_list {
    query_row *items;
    size_t count;
} pair_list;

/* The limits within which a tile that adds in 16 bits is exact; word_tile.h says why. */
#define WORD_CODE_PEAK 90
#define WORD_SPAN 128
#define WORD_LANE_NORM 181

/* Between a row r and a column c, the distance is
 *   (r.bias + c.bias) - 2 x (r.step x c.step) x the codes' dot,
 * in float32 with no fused multiply-add, so every table gives the same bits. */
typedef struct point_terms {
    float step, bias;
    float limit; /* of the distances that are wanted */
} point_terms;

typedef struct distance_tile {
    const tile_shape *shape;
    size_t dim; /* padded */
    const uint8_t *row_codes;
    const point_terms *rows;
    const int8_t *panel_codes; /* aligned to 32 bytes */
    const float *steps, *biases;
} distance_tile;

#define MAX_FLOAT_QUERIES 30
#define FLOAT_ROWS 4

/* Rows of floats at any alignment, and a few queries side by side. */
typedef struct float_tile {
    size_t dim; /* padded */
    const void *rows[FLOAT_ROWS];
    const float *queries;
    size_t count;
    const void *ahead; /* to prefetch meanwhile */
    size_t ahead_bytes;
} float_tile;

typedef struct row_dots {
    float square, dots[MAX_FLOAT_QUERIES];
} row_dots;

/* A centred vector's squared length, and its largest absolute value. */
typedef struct centred {
    double square, peak;
} centred;

typedef struct kernels {
    const char *isa;
    const index_kernels *index;
    sum_kernels sums[DTYPE_COUNT];
    /* The sums that the metric needs, for a float32 row. It prefetches a line of `next` for each
     * line of `row`, since prefetching a whole row at once would stall the core. */
    sum_pair (*prefetching_sums)(annvil_metric metric, const double *query, const void *row,
                                 size_t dim, const void *next);
    /* Fills the tile's sums, with the bits that `squared_distance` gives under l2 and `dot`
     * otherwise. */
    void (*tile_sums)(annvil_metric metric, sum_tile *t);
    size_t sum_tile_rows; /* those of a sum_tile that it uses */
    byte_sums (*signed_bytes)(const int16_t *query, const void *row, size_t dim);
    byte_sums (*unsigned_bytes)(const int16_t *query, const void *row, size_t dim);
    uint32_t (*hamming)(const uint8_t *a, const uint8_t *b, size_t bytes);
    /* A row's term in the checksums of formats/source_checksum.h. */
    uint64_t (*checksum)(uint64_t row, const uint8_t *bytes, size_t size);

    /* From here on `dim` is padded. */
    tile_shape shape;
    /* row = (row x factor - mean) x unit */
    centred (*centre)(double *row, const double *mean, double factor, double unit, size_t dim);
    /* The smallest quantisation step whose codes the tile can multiply exactly. */
    double (*finest_step)(const double *row, size_t dim, double peak);
    /* The same for the tiles of all tables. Every table gives the same bits. */
    double (*common_step)(const double *row, size_t dim, double peak);
    /* code = round(row x inverse_step) + offset; returns the sum of squared roundings. */
    double (*quantise)(const double *row, double inverse_step, int offset, size_t dim,
                       uint8_t *codes);
    /* For `tiles` x TILE_ROWS rows, sets bit q of passed[r] where, for row r and query q, in
     * float32, q.step x (r.step x codes' dot) - r.bias + q.norm x r.error + q.error x r.norm >=
     * q.threshold */
    void (*screen)(const tile *t, size_t tiles, uint64_t *passed);
    /* For `tiles` x TILE_ROWS rows, writes panel_width distances each, and sets bit c of passed[r]
     * where that of column c is at most the row's limit. */
    void (*tile_distances)(const distance_tile *t, size_t tiles, float *distances,
                           uint64_t *passed);
    /* Each pair's dot product, of any bytes and not only codes. The rows' are unsigned if the
     * shape has a row_offset. */
    void (*byte_dots)(const int8_t *queries, const uint8_t *rows, size_t dim, pair_list pairs,
                      int32_t *dots);
    /* Multiplies TILE_ROWS rows, of any `dim`, by `width` columns. These lie in whole groups, each
     * a matrix of `dim` rows and LANES columns. */
    void (*project)(const float *rows, size_t dim, const float *columns, size_t width,
                    float *products, size_t stride);
    /* The dot products of a float tile. Each sum is spread over at least four lanes. */
    void (*float_dots)(const float_tile *t, row_dots result[FLOAT_ROWS]);
} kernels;

extern const kernels kernels_scalar, kernels_avx2, kernels_avx512bw, kernels_avx512, kernels_neon;

/* The tables that this CPU can run, slowest first, then NULL. */
const kernels *const *kernels_available(void);
/* The fastest of them that ANNVIL_ISA allows. */
annvil_status kernels_choose(const kernels **chosen, annvil_error *err);

size_t panel_bytes(const tile_shape *shape, size_t dim);
/* Writes one query's codes, which carry no offset, into its column of a panel. */
void panel_store(const tile_shape *shape, size_t dim, const int8_t *codes, size_t column,
                 int8_t *panel);

/* Reads one query's codes back from a panel. */
void panel_load(const tile_shape *shape, size_t dim, const int8_t *panel, size_t column,
                int8_t *codes);

/* The finest step for tiles that add in 32 bits. */
double step_from_peak(const double *row, size_t dim, double peak);
