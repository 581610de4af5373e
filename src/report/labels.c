#include "report/labels.h"

#include <stdarg.h>

label label_of(const char *format, ...) {
    label l;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(l.text, sizeof l.text, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof l.text) {
        char *end = l.text + sizeof l.text - sizeof "...";
        while (end > l.text && continues_character(*end))
            end--;
        memcpy(end, "...", sizeof "...");
    }
    return l;
}

size_t text_width(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += !continues_character(*text);
    return width;
}

label label_cut(const char *text, size_t characters) {
    if (text_width(text) <= characters)
        return label_of("%s", text);
    int length = 0;
    for (size_t kept = strlen("..."); kept < characters; kept += !continues_character(text[length]))
        length++;
    return label_of("%.*s...", length, text);
}

label value_label(param_value value) {
    if (value.type == PARAM_INTEGER || value.type == PARAM_REAL)
        return label_of("%.15g", value.type == PARAM_REAL ? value.real : (double)value.integer);
    if (value.type == PARAM_BOOLEAN)
        return label_of("%s", value.boolean ? "true" : "false");
    return label_of("%s", value.string);
}

static label with_setting(label l, const params *setting) {
    for (const param *item = setting->items; item < setting->items + setting->count; item++)
        l = label_of("%s%s%s=%s", l.text, *l.text ? " " : "", item->name,
                     value_label(item->value).text);
    return l;
}

label setting_label(const params *setting) {
    return setting->count ? with_setting((label){""}, setting) : (label){"as built"};
}

label runs_as_label(const measurement *m) {
    const params raised = params_difference(&m->effective, &m->search);
    return raised.count ? label_of(" (runs as %s)", setting_label(&raised).text) : (label){""};
}

params build_in_effect(const measurement *m) {
    params build = m->build;
    for (size_t i = 0; i < m->effective_build.count; i++)
        params_set(&build, m->effective_build.items[i].name, m->effective_build.items[i].value);
    return build;
}

label build_label(const measurement *m) {
    const params build = build_in_effect(m);
    return setting_label(&build);
}

label codes_label(const measurement *m) {
    static const char *const names[] = {"bits", "sketch",  "codes",        "dtype",
                                        "pq_m", "pq_bits", "quantization", "dims_per_block"};
    const params build = build_in_effect(m);
    label l = {""};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const param_value *value = params_find(&build, names[i]);
        if (value)
            l = label_of("%s %s=%s", *l.text ? l.text : " with", names[i],
                         value_label(*value).text);
    }
    return l;
}

label engine_codes_label(const point_group *g, size_t engine) {
    label all = {""};
    for (const timed_point *e = g->points; e < g->points + g->count; e++) {
        const label own = e->engine == engine ? codes_label(e->measured) : (label){""};
        const timed_point *first = g->points;
        while (*own.text && (first->engine != engine ||
                             strcmp(codes_label(first->measured).text, own.text) != 0))
            first++;
        if (*own.text && first == e)
            all = *all.text ? label_of("%s or%s", all.text, own.text + strlen(" with")) : own;
    }
    return all;
}

label configuration_label(const measurement *m) {
    const params build = build_in_effect(m);
    const label both = with_setting(with_setting((label){""}, &build), &m->search);
    return *both.text ? label_of("%s%s", both.text, runs_as_label(m).text) : (label){"as built"};
}

label rounded_label(double amount) {
    char digits[40];
    snprintf(digits, sizeof digits, "%.0f", amount);
    label l = {""};
    char *end = l.text;
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return l;
}

label count_label(uint64_t count) {
    return rounded_label((double)count);
}

void list_count(label *list, uint64_t count, const char *noun, const char *rest) {
    if (count)
        text_list_add(list->text, sizeof list->text,
                      label_of("%" PRIu64 " %s%s%s", count, noun, plural(count), rest).text);
}

label amount_label(double amount) {
    if (amount >= 99.95 || amount <= 0)
        return rounded_label(amount);
    return label_of("%.*f", (int)fmin(2 - floor(log10(amount)), 6), amount);
}

label load_label(conditions c) {
    static const char *const calls[] = {
        [CALLS_SINGLE] = "", [CALLS_BATCHED] = ", batched", [CALLS_UNKNOWN] = ", perhaps batched"};
    if (c.load == LOAD_RATE)
        return label_of("%.15g arrivals a second, %u client%s", c.rate, c.threads,
                        plural(c.threads));
    if (c.load == LOAD_SERIAL)
        return label_of("one thread%s", calls[c.calls]);
    return label_of("%u %s%s%s", c.threads, c.load == LOAD_CLIENTS ? "client" : "thread",
                    plural(c.threads), calls[c.calls]);
}

label timing_label(conditions c) {
    const bool says_single = c.calls == CALLS_SINGLE && load_takes_batches(c.load);
    return label_of("%s%s", load_label(c).text, says_single ? ", one query a call" : "");
}

label queries_label(const data_info *data) {
    const uint64_t used = data->queries, available = data->queries_available,
                   repeated = data->repeated_queries.count;
    return label_of("%s%s queries%s", count_label(used).text,
                    available > used ? label_of(" of %s", count_label(available).text).text : "",
                    repeated ? label_of(" (%s distinct)", count_label(used - repeated).text).text
                             : "");
}

label query_label(const char *id, uint64_t row) {
    return id ? label_cut(id, 64) : label_of("row %" PRIu64, row);
}

const char *recall_remark(const annvil_record *r) {
    if (*recall_bound(r))
        return r->data.against_stored ? " (upper bound, against stored codes)" : " (upper bound)";
    return r->data.against_stored ? " (against stored codes)" : "";
}

const char *recall_bound(const annvil_record *r) {
    return r->data.sample && r->data.sample->upper_bound ? "at most " : "";
}

#define REAL_QUESTIONS                                                                          \
    "Real questions usually score lower: give some with --queries, as vectors, or as lines of " \
    "text with --model."

const char *sample_caveat(const annvil_record *r) {
    if (*recall_bound(r))
        return "The queries are stored rows, which this search finds and is led by, so its recall "
               "is at most what is shown. " REAL_QUESTIONS;
    if (text_equal(r->data.query_source, "spans"))
        return "The queries are short spans of stored texts. " REAL_QUESTIONS;
    return r->data.sample ? "The queries are stored rows. " REAL_QUESTIONS : NULL;
}

label data_label(const annvil_record *r) {
    const char *index = r->index ? text_or(r->index->path, "") : "";
    label path = label_of("%s", text_or(r->data.name, text_or(r->data.corpus, index)));
    while (strlen(path.text) > 1 && text_ends_with(path.text, "/"))
        *strrchr(path.text, '/') = '\0';
    return label_of("%s", path_name(path.text));
}

const char *index_producer(engine_info engine) {
    return text_or(engine.written_by, text_or(engine.library, "annvil"));
}

bool searched_by_reader(const annvil_record *r, const char *name) {
    const engine_info engine = record_engine(r, name);
    return text_equal(engine.searcher, "builtin") && !text_equal(index_producer(engine), "annvil");
}

label engine_label(const annvil_record *r, const char *name) {
    /* Cut first, so that no name is long enough to push the remark out. */
    return label_of("%s%s", label_cut(name, 64).text,
                    searched_by_reader(r, name) ? " (annvil's reader)" : "");
}

const measurement *point_at(const annvil_record *r, size_t place) {
    static const measurement none;
    return place < r->points.count ? &r->points.items[place] : &none;
}

measurement failed_point(const bench_failure *f) {
    return (measurement){.engine = f->engine,
                         .build = f->build,
                         .effective_build = f->effective_build,
                         .search = f->search ? *f->search : (params){0},
                         .k = f->k,
                         .load = f->load,
                         .threads = f->threads,
                         .rate = f->rate,
                         .batched = f->batched};
}
