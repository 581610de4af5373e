#include "score/spread.h"

double point_wanted(const json_t *point, size_t query) {
    const json_t *wanted = json_object_get(json_object_get(point, "per_query"), "wanted");
    return json_is_array(wanted) ? json_number_value(json_array_get(wanted, query))
                                 : json_number_at(point, "k");
}

bool recall_spread(const json_t *point, double shares[SPREAD_BANDS]) {
    static const double least_tenths[SPREAD_BANDS] = {10, 9, 7, 5, 0};
    const json_t *hits = json_object_get(json_object_get(point, "per_query"), "hits");
    size_t counts[SPREAD_BANDS] = {0}, queries = 0, query;
    json_t *found;
    json_array_foreach(hits, query, found) {
        const double wanted = point_wanted(point, query);
        size_t band = 0;
        while (band + 1 < SPREAD_BANDS &&
               10 * json_number_value(found) < least_tenths[band] * wanted)
            band++;
        counts[band] += wanted > 0;
        queries += wanted > 0;
    }
    for (size_t band = 0; band < SPREAD_BANDS && queries; band++)
        shares[band] = (double)counts[band] / (double)queries;
    return queries > 0;
}
