/* The short texts that every format uses for a record's parts. */
#pragma once

#include "record/record.h"
#include "score/front.h"

/* Longer text is cut between two characters, and ends in "...". */
typedef struct label {
    char text[320];
} label;

label label_of(const char *format, ...) PRINTF_LIKE(1);
/* At most `characters` wide. */
label label_cut(const char *text, size_t characters);
size_t text_width(const char *text);

static inline bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

label value_label(param_value value);
/* "ef=64 rerank=4", or "as built" if there are none. */
label setting_label(const params *setting);
/* Empty, or " (runs as ef=10)" where the engine changed what it was asked for. */
label runs_as_label(const measurement *m);
/* The point's build, with the values that the engine chose itself. */
params build_in_effect(const measurement *m);
label build_label(const measurement *m);
/* That build and the search setting together. */
label configuration_label(const measurement *m);
/* "168,343" */
label count_label(uint64_t count);
label rounded_label(double amount);
/* Adds "2 NOUNs REST" to a list with commas, unless the count is 0. */
void list_count(label *list, uint64_t count, const char *noun, const char *rest);
/* "12,345", "12.3" or "0.0123": an integer, or three digits. */
label amount_label(double amount);
/* "one thread", "8 clients", "4 threads, batched" */
label load_label(conditions c);
/* The same, but it also says "one query a call" where a batch could have been meant. */
label timing_label(conditions c);
/* The data set's name, or else its file's. */
label data_label(const annvil_record *r);
/* "1,000 queries", or "1,000 queries (12 distinct)" if some repeat. */
label queries_label(const data_info *data);
/* The query's id, or else "row 12". */
label query_label(const char *id, uint64_t row);
/* What must follow any mention of the record's recall: empty, or such as " (upper bound)". */
const char *recall_remark(const annvil_record *r);
/* What must go before each figure of its recall: empty, or "at most ". */
const char *recall_bound(const annvil_record *r);
/* What a reader must know if stored rows stood in for its queries; otherwise NULL. */
const char *sample_caveat(const annvil_record *r);

/* The library that wrote the engine's index. */
const char *index_producer(engine_info engine);
/* Whether annvil's reader searched another library's file, at a speed that is not that library's.
 */
bool searched_by_reader(const annvil_record *r, const char *name);
/* The name that may stand beside a speed: "usearch (annvil's reader)". */
label engine_label(const annvil_record *r, const char *name);
/* Empty, or the parts of the build that say which codes are searched: " with bits=4". */
label codes_label(const measurement *m);
/* The same for an engine's points in a group, or empty if it has none: " with bits=4 or bits=8".
 */
label engine_codes_label(const point_group *g, size_t engine);

/* A zeroed point if the record has none at that place. */
const measurement *point_at(const annvil_record *r, size_t place);
/* What was tried, as a point without figures. */
measurement failed_point(const bench_failure *f);

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
