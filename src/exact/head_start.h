/* A scan that starts with no thresholds scores about k (1 + ln(rows / k)) rows only to drop them
 * again. A search of a small random sample gives each query a first threshold that k rows almost
 * surely meet. The scan shows whether they did, so a wrong guess costs time and nothing else. */
#pragma once

#include "exact/scan.h"

#define SAMPLE_STRIDE 64

/* One row out of each SAMPLE_STRIDE, so that the corpus's order does not matter. */
uint64_t sampled_row(uint64_t i);

/* Like scan_corpus, with a head start where one pays. */
annvil_status scan_with_head_start(scan_job *job, task *t);
