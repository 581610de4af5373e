#include "score/spread.h"

bool recall_spread(const json_t *point, double shares[SPREAD_BANDS]) {
    static const double least_tenths[SPREAD_BANDS] = {10, 9, 7, 5, 0};
    const json_t *hits = json_object_get(json_object_get(point, "per_query"), "hits");
    const double k = json_number_at(point, "k");
    size_t counts[SPREAD_BANDS] = {0}, queries;
    json_t *found;
    json_array_foreach(hits, queries, found) {
        size_t band = 0;
        while (band + 1 < SPREAD_BANDS && 10 * json_number_value(found) < least_tenths[band] * k)
            band++;
        counts[band]++;
    }
    for (size_t band = 0; band < SPREAD_BANDS && queries; band++)
        shares[band] = (double)counts[band] / (double)queries;
    return queries > 0;
}
