/* Where a freeze puts each floor. docs/gate.md gives the rates of false alarms. */
#include "commands/freeze/freeze.h"

#include "score/change.h"

#define MIN_MARGIN 0.01
#define MAX_MARGIN 0.04
/* A rebuild moves recall by about its standard error, and a lock has several floors. This many
 * standard errors keep all of them clear 95% of the time. */
#define STANDARD_ERRORS 2.5
#define INTERVAL_STANDARD_ERRORS 1.96
#define QUERIES_STEP 50

/* The default setting, or else the only one that was named. */
static bool is_main_setting(const freeze *f, size_t place) {
    const audit *a = &f->audit;
    for (size_t i = 0; i < a->points.count; i++)
        if (!settings_equal(&a->points.items[i].setting, &a->points.items[place].setting))
            return a->points.items[place].at_default;
    return true;
}

static bool takes_fixed_floor(const freeze *f, size_t place) {
    return f->options.floor && is_main_setting(f, place);
}

annvil_status check_floor_options(const freeze *f) {
    const double *margin = f->options.margin, *floor = f->options.floor;
    annvil_error *err = f->audit.task.err;
    if (margin && !(*margin >= 0 && *margin < 1))
        return fail(err, ANNVIL_E_USAGE, "the margin must be at least 0 and below 1, such as 0.04");
    if (floor && !(*floor > 0 && *floor <= 1))
        return fail(err, ANNVIL_E_USAGE, "--floor is a recall, above 0 and at most 1");
    const double *max_loss = f->options.max_ndcg_loss;
    if ((floor || max_loss) && !is_main_setting(f, 0))
        return fail(err, ANNVIL_E_USAGE,
                    "%s is for one setting: the index's default, or the only one in --set",
                    floor ? "--floor" : "--max-ndcg-loss");
    return max_loss ? check_max_loss_option(*max_loss, f->audit.setup.options.qrels, err)
                    : ANNVIL_OK;
}

static double half_width(const measurement *m) {
    return (m->recall_interval.high - m->recall_interval.low) / 2;
}

/* Recall@1 varies more between builds than its interval shows. The limit is for the settings that
 * users run. The digits are few, so that a lock is the same on every machine. */
static double margin_of(const freeze *f, size_t place) {
    const measurement *m = &f->audit.record->points.items[place];
    if (takes_fixed_floor(f, place))
        return m->recall - *f->options.floor;
    if (f->options.margin)
        return *f->options.margin;
    if (f->audit.points.items[place].k == 1)
        return MAX_MARGIN;
    const double allowance = retraining_allowance(params_number(&m->search, "nprobe"));
    const double margin = fmin(fmax(half_width(m), MIN_MARGIN), MAX_MARGIN) + allowance;
    const bool is_swept =
        f->audit.points.items[0].at_default && !f->audit.points.items[place].at_default;
    return fmin(ceil(margin * 1e4 - 1e-6) / 1e4, is_swept ? 1 : MAX_MARGIN);
}

annvil_status set_floors(freeze *f) {
    audit *a = &f->audit;
    const char *const *overrides = a->setup.options.default_settings;
    for (size_t i = 0; i < a->record->points.count; i++) {
        const measurement *m = &a->record->points.items[i];
        const double recall = m->recall, margin = margin_of(f, i);
        const double floor = takes_fixed_floor(f, i) ? *f->options.floor : fmax(recall - margin, 0);
        if (floor == 0)
            task_warn(&a->task,
                      "recall@%u is %.4f at one setting, within the margin of 0, so its floor "
                      "can never fail; use a smaller --margin",
                      m->k, recall);
        /* A default that the caller chose is not one that a rebuilt index brings along. */
        const bool at_default = (a->points.items[i].at_default ||
                                 (m->at_default && keeps_its_setting(a->record->index))) &&
                                !(overrides && *overrides);
        const double *max_loss = is_main_setting(f, i) ? f->options.max_ndcg_loss : NULL;
        if (max_loss)
            TRY(labels_check_max_loss(&a->setup.data.qrels, a->setup.data.truth, m->k, *max_loss,
                                      a->task.err));
        const recall_floor locked = {.k = m->k,
                                     .search = m->search,
                                     .at_default = at_default,
                                     .measured = figure_of(recall),
                                     .margin = figure_of(margin),
                                     .floor = floor,
                                     .max_ndcg_loss = figure_of(max_loss ? *max_loss : NAN)};
        TRY(LIST_ADD(&f->new.arena, f->new.points, a->task.err, locked));
    }
    return ANNVIL_OK;
}

/* A default margin follows the interval, so only its upper limit can be too narrow. */
double queries_needed(const freeze *f) {
    const double queries = (double)counted_queries(dataset_basis(&f->audit.setup.data, 1));
    double needed = 0;
    const measurement_list *points = &f->audit.record->points;
    for (size_t i = 0; i < points->count; i++) {
        const double margin =
            f->options.margin || takes_fixed_floor(f, i) ? margin_of(f, i) : MAX_MARGIN;
        const double wanted =
            STANDARD_ERRORS * half_width(&points->items[i]) / INTERVAL_STANDARD_ERRORS;
        if (margin > 0)
            needed = fmax(needed, queries * pow(wanted / margin, 2));
    }
    return needed > queries ? fmin(ceil(needed / QUERIES_STEP) * QUERIES_STEP, UINT32_MAX) : 0;
}
