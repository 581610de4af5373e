/* The cells that several tables have. */
#include "report/page.h"

#include <math.h>

void setting_cell(page *p, const json_t *point) {
    page_cell(p, "%s%s", setting_label(json_object_get(point, "search")).text,
              runs_as_label(point).text);
}

/* Rounded outwards, so that the printed interval still covers. */
label interval_label(const json_t *point) {
    return label_of("%.4f-%.4f",
                    floor(pair_item(point, "recall_interval", 0) * 1e4 + SAVING_ERROR) / 1e4,
                    fabs(ceil(pair_item(point, "recall_interval", 1) * 1e4 - SAVING_ERROR)) / 1e4);
}

void recall_cells(page *p, const json_t *point) {
    page_cell(p, "%.0f", json_number_at(point, "k"));
    page_cell(p, "%.4f", json_number_at(point, "recall"));
    page_cell(p, "%s", interval_label(point).text);
}

void figure_cell(page *p, const json_t *object, const char *key, double scale, int decimals) {
    if (json_is_number(json_object_get(object, key)))
        page_cell(p, "%.*f", decimals, json_number_at(object, key) * scale);
    else
        page_cell(p, "-");
}

void amount_cell(page *p, const json_t *object, const char *key, double scale) {
    if (json_is_number(json_object_get(object, key)))
        page_cell(p, "%s", amount_label(json_number_at(object, key) * scale).text);
    else
        page_cell(p, "-");
}
