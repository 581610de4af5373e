#pragma once

#include "report/page.h"

/* What the page's script draws. Every ranking is made here, so that the script makes none. NULL
 * means out of memory. */
json_t *html_data(const view *v);
