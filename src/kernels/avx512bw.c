/* AVX-512 without VNNI, as on Skylake: AVX2's tile, in registers of twice the width. */
#include "kernels/avx512_common.h"

typedef uint16_t words __attribute__((vector_size(64)));

KERNEL_BODY words multiply_pairs(ints row, words queries) {
    return (words)_mm512_maddubs_epi16((__m512i)row, (__m512i)queries);
}

KERNEL_BODY ints add_pairs(words sums) {
    return (ints)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1));
}

#include "kernels/word_tile.h"

#include "kernels/tile_loops.h"

const kernels kernels_avx512bw = {
    .isa = "avx512bw",
    .index = &index_kernels_avx2,
    .shape = WORD_TILE_SHAPE,
    .finest_step = common_step,
    COMMON_KERNELS,
};
