#include "engines/list_parameters.h"

const char *const nprobe_names[] = {"nprobe", NULL};
const char *const nlist_names[] = {"nlist", NULL};
const char *const pq_m_names[] = {"pq_m", NULL};
const uint32_t nprobe_sweep[] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 0};

void lists_make_effective(const annvil_index *index, setting *s, uint32_t k) {
    (void)k;
    s->values[LISTS_NPROBE] =
        (uint32_t)min_u64(s->values[LISTS_NPROBE], index->built.values[LISTS_NLIST]);
}
