/* A scan that starts with no thresholds scores about k (1 + ln(rows / k)) rows only to drop them
 * again, and every row if they come from far to near. A search of a small random sample gives each
 * query a first threshold that k rows almost surely meet. The scan shows whether they did, so a
 * wrong guess costs time and nothing else. */
#pragma once

#include "exact/scan.h"

#define MIN_SAMPLE_STRIDE 64

/* Picks one row out of each `stride`, so that the corpus's order does not matter. */
uint64_t sampled_row(uint64_t i, uint64_t stride);

/* Like scan_corpus, but starts from sampled thresholds where that is faster. */
annvil_status scan_with_sampled_thresholds(scan_job *job, task *t);
