/* Lets the AVX-512 kernels run on any x86-64 CPU with AVX2, since QEMU has no AVX-512. SIMDe
 * supplies the intrinsics, apart from the conversions that its older releases lack. */
#pragma once

#define EMULATED_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <stdint.h>
#include <string.h>

#define EMULATE_CONVERSION(name, from_register, from, to_register, to, count) \
    static inline to_register name(from_register value) {                     \
        from in[count];                                                       \
        to out[sizeof(to_register) / sizeof(to)] = {0};                       \
        memcpy(in, &value, sizeof in);                                        \
        for (int i = 0; i < (count); i++)                                     \
            out[i] = (to)in[i];                                               \
        to_register result;                                                   \
        memcpy(&result, out, sizeof result);                                  \
        return result;                                                        \
    }

#ifndef _mm512_cvtps_pd
EMULATE_CONVERSION(floats_to_doubles, __m256, float, __m512d, double, 8)
#define _mm512_cvtps_pd floats_to_doubles
#endif
#ifndef _mm512_cvtepi32_pd
EMULATE_CONVERSION(ints_to_doubles, __m256i, int32_t, __m512d, double, 8)
#define _mm512_cvtepi32_pd ints_to_doubles
#endif
#ifndef _mm512_cvtepi32_ps
EMULATE_CONVERSION(ints_to_floats, __m512i, int32_t, __m512, float, 16)
#define _mm512_cvtepi32_ps ints_to_floats
#endif
#ifndef _mm512_cvtepi64_epi8
EMULATE_CONVERSION(low_bytes, __m512i, uint64_t, __m128i, uint8_t, 8)
#define _mm512_cvtepi64_epi8 low_bytes
#endif
/* Some releases give this alias the arguments of the masked form. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
