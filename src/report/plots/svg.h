/* What the pictures share. Each has its own background, and no style sheet, so that it looks the
 * same wherever it is pasted. */
#pragma once

#include "report/labels.h"

#define SVG_WIDTH 900
#define SVG_GRID "stroke=\"#e4e7ec\""
#define SVG_TITLE "font-size=\"16\" font-weight=\"600\" fill=\"#171b22\""

void svg_begin(FILE *out, size_t width, size_t height, const char *title);
const char *series_colour(size_t series);
void put_text(FILE *out, double x, double y, const char *attributes, const char *text);
void put_mark(FILE *out, double x, double y, size_t series, bool faint, const char *title);

/* "during: ef=64" */
label filtering_label(const measurement *m);
void write_selectivity_svg(FILE *out, const annvil_record *r);
