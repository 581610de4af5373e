#include "score/recall.h"

uint32_t hits_at_k(const uint64_t *found, const uint64_t *truth, uint32_t k, uint64_t *scratch,
                   size_t *wrong_count) {
    uint64_t *distinct = memcpy(scratch, found, k * sizeof *found);
    uint64_t *right = memcpy(scratch + k, truth, k * sizeof *truth);
    const size_t found_count = sort_unique_u64(distinct, k),
                 right_count = sort_unique_u64(right, k);
    uint32_t hits = 0;
    *wrong_count = 0;
    for (size_t i = 0; i < found_count && distinct[i] != NO_NEIGHBOUR; i++) {
        if (find_sorted_u64(right, right_count, distinct[i]) < right_count)
            hits++;
        else
            scratch[(*wrong_count)++] = distinct[i];
    }
    return hits;
}

static void find_worst(const uint32_t *hits, size_t queries, uint32_t k, recall_summary *summary) {
    size_t *worst = summary->worst;
    for (size_t query = 0; query < queries; query++) {
        size_t at = summary->worst_count;
        while (at > 0 && hits[worst[at - 1]] > hits[query])
            at--;
        if (hits[query] == k || at == WORST_QUERIES)
            continue;
        summary->worst_count += summary->worst_count < WORST_QUERIES;
        memmove(worst + at + 1, worst + at, (summary->worst_count - 1 - at) * sizeof *worst);
        worst[at] = query;
    }
}

annvil_status summarise_recall(const uint32_t *hits, const uint32_t *hits_with_ties, size_t queries,
                               uint32_t k, recall_summary *summary, annvil_error *err) {
    double *recalls = alloc_aligned(queries, sizeof *recalls);
    if (!recalls)
        return fail_memory(err);
    uint64_t total = 0, total_with_ties = 0, below_half = 0;
    for (size_t query = 0; query < queries; query++) {
        recalls[query] = (double)hits[query] / k;
        total += hits[query];
        total_with_ties += hits_with_ties[query];
        below_half += 2 * hits[query] < k;
    }
    const double wanted = (double)queries * k;
    *summary = (recall_summary){.recall = (double)total / wanted,
                                .with_ties = (double)total_with_ties / wanted,
                                .below_half = (double)below_half / (double)queries,
                                .interval = mean_interval(recalls, queries)};
    find_worst(hits, queries, k, summary);
    free(recalls);
    return ANNVIL_OK;
}
