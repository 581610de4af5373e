/* The command that usually follows: audit, explain, tune, freeze and check, in that order. It takes
 * the inputs from the record's own command line. */
#include "base/quoting.h"
#include "report/page.h"

/* Flags that say what to measure or write, and not what the inputs are. */
static const char *const valued_flags[] = {"--set",     "--selectivity",
                                           "--by",      "--target",
                                           "--max-p99", "--max-ndcg-loss",
                                           "-o",        "--output",
                                           "--html",    "--markdown",
                                           "--csv",     "--svg",
                                           "--budget",  "-k",
                                           "--k",       NULL};
static const char *const switches[] = {"--json", "--verbose", "-v", "--fresh", NULL};

/* The length of the flag that the word starts with, or 0. */
static size_t flag_in(const char *word, size_t length, const char *const *flags) {
    for (; *flags; flags++) {
        const size_t own = strlen(*flags);
        if (strncmp(word, *flags, own) == 0 && (own == length || word[own] == '=' || own == 2))
            return own;
    }
    return 0;
}

/* The operand and input flags, each after a space. NULL unless the record came from the command. */
static const char *inputs_of(const annvil_record *r, arena *a) {
    const label start = label_of("annvil %s ", r->command);
    const char *line = r->command_line, *inputs = "";
    if (!line || strncmp(line, start.text, strlen(start.text)) != 0)
        return NULL;
    bool is_value = false;
    for (line += strlen(start.text); *line && inputs;) {
        const size_t length = shell_word_length(line), quote = *line == '\'';
        const size_t valued = flag_in(line + quote, length - quote, valued_flags);
        if (length == 2 && strncmp(line, "--", 2) == 0)
            return NULL; /* no flag could follow */
        if (!is_value && !valued && !flag_in(line, length, switches))
            inputs = arena_format(a, "%s %.*s", inputs, (int)length, line);
        is_value = !is_value && valued == length;
        line += length + (line[length] == ' ');
    }
    return inputs;
}

static const char *set_flags(const params *setting, arena *a) {
    const char *flags = "";
    for (const param *item = setting->items; item < setting->items + setting->count; item++)
        flags = text_or(
            arena_format(
                a, "%s --set %s", flags,
                shell_quoted(a, label_of("%s=%s", item->name, value_label(item->value).text).text)),
            "");
    return flags;
}

static void suggest(page *p, const char *purpose, const char *command) {
    page_line(p, p->format == ANNVIL_REPORT_HTML ? TONE_PLAIN : TONE_HEADING, "%s", purpose);
    page_code(p, text_or(command, ""));
}

static void suggest_on_inputs(page *p, const annvil_record *r, const char *purpose,
                              const char *command, uint32_t k, const char *more) {
    const char *inputs = inputs_of(r, &p->arena);
    if (inputs)
        suggest(p, purpose,
                arena_format(&p->arena, "annvil %s%s%s%s", command, inputs,
                             k == 10 && !text_equal(command, "freeze") ? ""
                                                                       : label_of(" -k %u", k).text,
                             more));
}

/* `named` is the setting to hold, or NULL for the index's own. */
static const char *purpose_of_freeze(const annvil_record *r, const measurement *named) {
    const index_info *index = r->index;
    const bool is_kept = keeps_its_setting(index), is_effort = named && named->search.count == 1;
    if (!named || (is_kept && named->at_default))
        return "Next, keep it that way in CI:";
    if (is_kept && is_effort && !r->tune)
        return "Once the collection's ef_search has that value, keep it that way in CI:";
    /* A floor under --set would not notice that a saved setting was lost. */
    if (is_effort && (index->server || text_equal(index->library, "faiss") ||
                      text_equal(index->library, "annvil")))
        return "Keep it that way in CI, without --set if you save the setting with the index:";
    return "Once it is applied, keep it that way in CI:";
}

static void suggest_freeze(page *p, const annvil_record *r, uint32_t k, const measurement *named) {
    const tune_info tune = r->tune ? *r->tune : (tune_info){0};
    const char *flags = "";
    if (named && !(keeps_its_setting(r->index) && named->search.count == 1))
        flags = set_flags(&named->search, &p->arena);
    else if (tune.target.known)
        flags = arena_format(&p->arena, " --floor %g", tune.target.value);
    if (flags && tune.max_ndcg_loss.known)
        flags = arena_format(&p->arena, "%s --max-ndcg-loss %g", flags, tune.max_ndcg_loss.value);
    /* A store or a database is written to, which an ordinary lock would take for damage. */
    const bool changes = (r->index->store || r->index->server) && !r->data.sample;
    suggest_on_inputs(p, r, purpose_of_freeze(r, named), "freeze", k,
                      label_of("%s%s", text_or(flags, ""), changes ? " --live" : "").text);
}

static const measurement *if_named(const annvil_record *r, const measurement *m) {
    return strstr(text_or(r->command_line, ""), " --set") ? m : NULL;
}

static void after_audit(page *p, const annvil_record *r, const point_group *g) {
    const timed_point *own = audited_point(g);
    const measurement *named = if_named(r, own->measured);
    if (next_target(own) > 0)
        suggest_on_inputs(p, r, "Next, see where the rest is lost:", "explain", g->under.k,
                          named ? set_flags(&named->search, &p->arena) : "");
    else
        suggest_freeze(p, r, g->under.k, named);
}

/* Only where more effort or re-ranking is the remedy; the advice covers the other causes. */
static void after_explain(page *p, const annvil_record *r) {
    const measurement *m = point_at(r, r->explain->point);
    const double target = next_target(&(timed_point){.measured = m, .recall = m->recall});
    const double *lost = m->loss ? m->loss->to : NULL;
    if (target == 0 && r->explain->findings.count == 0)
        suggest_freeze(p, r, m->k, if_named(r, m));
    else if (target > 0 && lost &&
             m->recall + lost[CAUSE_EFFORT] + lost[CAUSE_COMPRESSION] + lost[CAUSE_UNKNOWN] +
                     lost[CAUSE_FILTER] >
                 target)
        suggest_on_inputs(p, r, "Next, find the cheapest setting, with your own target:", "tune",
                          m->k, label_of(" --target %g", target).text);
}

void write_next_step(page *p, const view *v) {
    const annvil_record *r = v->record;
    const point_group *g = main_group(&v->ranked);
    arena *a = &p->arena;
    if (r->kind == OF_AUDIT && g)
        after_audit(p, r, g);
    else if (r->kind == OF_EXPLAIN)
        after_explain(p, r);
    else if (r->kind == OF_TUNE && r->choice && !r->tune->minimize)
        suggest_freeze(p, r, r->tune->k, r->choice);
    else if (r->kind == OF_FREEZE && r->gate->passed)
        suggest(p, "Next, commit the lock, and run this in CI:",
                arena_format(a, "annvil check %s", shell_quoted(a, r->gate->lock)));
    else if (r->kind == OF_CHECK && r->gate->explain_command)
        suggest(p, "To see why, run:", r->gate->explain_command);
    else if (r->kind == OF_BENCH && g && p->is_brief && !r->merged.count)
        suggest(p, "For plots of the latest benchmark, with every load and target:",
                getenv("XDG_CACHE_HOME")
                    ? "annvil report \"$XDG_CACHE_HOME\"/annvil/runs/last.json --html report.html"
                    : "annvil report ~/.cache/annvil/runs/last.json --html report.html");
}
