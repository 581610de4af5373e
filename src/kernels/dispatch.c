#include "kernels/kernels.h"

#include <pthread.h>
#include <strings.h>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

static const kernels *available[5];

static void detect(void) {
    size_t count = 0;
    available[count++] = &kernels_scalar;
#ifdef __x86_64__
    /* These also ask whether the system saves the wide registers. Every AVX2 CPU has F16C. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("popcnt")) {
        available[count++] = &kernels_avx2;
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
            __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
            available[count++] = &kernels_avx512bw;
            if (__builtin_cpu_supports("avx512vnni"))
                available[count++] = &kernels_avx512;
        }
    }
#elif defined(__aarch64__) && defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
        available[count++] = &kernels_neon;
#endif
    available[count] = NULL;
}

const kernels *const *kernels_available(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    return available;
}

annvil_status kernels_choose(const kernels **chosen, annvil_error *err) {
    static const char *const narrowest_first[] = {"scalar", "neon", "avx2", "avx512bw", "avx512"};
    const char *cap = getenv("ANNVIL_ISA");
    if (!cap || !*cap)
        cap = "avx512";
    *chosen = &kernels_scalar;
    for (size_t i = 0; i < COUNT_OF(narrowest_first); i++) {
        for (const kernels *const *table = kernels_available(); *table; table++)
            if (strcmp((*table)->isa, narrowest_first[i]) == 0)
                *chosen = *table;
        if (strcasecmp(cap, narrowest_first[i]) == 0)
            return ANNVIL_OK;
    }
    return fail(err, ANNVIL_E_USAGE,
                "ANNVIL_ISA is '%s'; use scalar, avx2, avx512bw, avx512 or neon", cap);
}
