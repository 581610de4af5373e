/* How near the int8 tile comes to this core's peak, which is the same multiplications on registers
 * alone, with no loads and no test against the thresholds. x86-64 only. */
#include "base/random.h"
#include "base/task.h"
#include "exact/panels.h"

#include <immintrin.h>
#include <math.h>
#include <stdio.h>

#define ROWS 384
#define CHAINS 12
#define TURNS 2000000
#define ROUNDS 25

/* These return the multiplications done. The empty asm keeps the compiler from folding them. */
__attribute__((target("avx512f,avx512vnni"))) static double registers_avx512(void) {
    __v16si sums[CHAINS] = {0};
    __m512i codes = _mm512_set1_epi8(3);
    for (int turn = 0; turn < TURNS; turn++)
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            sums[i] = (__v16si)_mm512_dpbusd_epi32((__m512i)sums[i], codes, codes);
            // NOLINTNEXTLINE(portability-no-assembler): an empty one, with no instruction.
            __asm__ volatile("" : "+v"(sums[i]), "+v"(codes));
        }
    return 64.0 * CHAINS * TURNS;
}

__attribute__((target("avx512f,avx512bw"))) static double registers_avx512bw(void) {
    __v32hu sums[CHAINS] = {0};
    __m512i codes = _mm512_set1_epi8(3);
    for (int turn = 0; turn < TURNS; turn++)
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            sums[i] += (__v32hu)_mm512_maddubs_epi16(codes, codes);
            // NOLINTNEXTLINE(portability-no-assembler): an empty one, with no instruction.
            __asm__ volatile("" : "+v"(sums[i]), "+v"(codes));
        }
    return 64.0 * CHAINS * TURNS;
}

__attribute__((target("avx2"))) static double registers_avx2(void) {
    __v16hu sums[CHAINS] = {0};
    __m256i codes = _mm256_set1_epi8(3);
    for (int turn = 0; turn < TURNS; turn++)
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            sums[i] += (__v16hu)_mm256_maddubs_epi16(codes, codes);
            // NOLINTNEXTLINE(portability-no-assembler): an empty one, with no instruction.
            __asm__ volatile("" : "+x"(sums[i]), "+x"(codes));
        }
    return 32.0 * CHAINS * TURNS;
}

static void *random_codes(size_t size) {
    uint8_t *codes = alloc_aligned(size, 1);
    uint64_t seed = size;
    if (!codes)
        exit(EXIT_FAILURE);
    for (size_t i = 0; i < size; i++)
        codes[i] = (uint8_t)random_below(&seed, 64);
    return codes;
}

static void compare(const kernels *k, double (*registers)(void), size_t dim) {
    static const row_terms rows[ROWS];
    static const panel_terms terms;
    uint64_t passed[ROWS];
    uint8_t *row_codes = random_codes(ROWS * dim);
    int8_t *panel = random_codes(panel_bytes(&k->shape, dim));
    const tile t = {&k->shape, dim, row_codes, rows, panel, &terms};
    const size_t each = ROWS * dim * k->shape.panel_width, calls = 1500000000 / each;
    double peak = 0, reached = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = monotonic_seconds(), done = registers(), middle = monotonic_seconds();
        for (size_t call = 0; call < calls; call++)
            k->screen(&t, ROWS / TILE_ROWS, passed);
        reached = fmax(reached, (double)(calls * each) / (monotonic_seconds() - middle));
        peak = fmax(peak, done / (middle - start));
    }
    printf("%-6s %3zu dimensions: %3.0f of %3.0f billion multiplications a second, %.0f%%\n",
           k->isa, dim, reached / 1e9, peak / 1e9, 100 * reached / peak);
    free(row_codes);
    free(panel);
}

int main(void) {
    static const size_t dims[] = {48, 128, 768};
    for (const kernels *const *k = kernels_available() + 1; *k; k++)
        for (size_t i = 0; i < COUNT_OF(dims); i++)
            compare(*k,
                    *k == &kernels_avx512     ? registers_avx512
                    : *k == &kernels_avx512bw ? registers_avx512bw
                                              : registers_avx2,
                    dims[i]);
    return EXIT_SUCCESS;
}
