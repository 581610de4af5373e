/* The parameters of the engines that scan inverted lists. */
#pragma once

#include "engines/engine.h"

enum { LISTS_NPROBE, LISTS_NLIST, LISTS_PQ_M };

extern const char *const nprobe_names[], *const nlist_names[], *const pq_m_names[];
extern const uint32_t nprobe_sweep[];

void lists_make_effective(const annvil_index *index, setting *s, uint32_t k);
