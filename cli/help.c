/* Help and the man page, both from the tables of commands and flags. */
#include "cli.h"

#include <string.h>

#define HELP_COLUMN 27
#define PURPOSE "measures the recall that an approximate nearest-neighbour index gives up"
#define EXIT_CODES "0 measured, 1 a floor or target was missed, 2 wrong usage, 3 could not measure"

const char *help_of(const option_use *use) {
    return use->help ? use->help : flags[use->id].help;
}

static const char *value_of(const option_use *use) {
    const char *value = use->value ? use->value : flags[use->id].value;
    return value ? value : "";
}

void print_overview(FILE *out) {
    fputs("annvil " PURPOSE ".\n\n"
          "Start with:\n"
          "  annvil demo\n"
          "  annvil audit docs.usearch --corpus docs.parquet --queries queries.parquet\n"
          "  annvil audit chroma_db --queries questions.txt --model NAME\n\n"
          "Usage: annvil COMMAND [options]\n\n",
          out);
    for (const command *const *cmd = commands; *cmd; cmd++) {
        const int column = fprintf(out, "  %-13s ", (*cmd)->name);
        print_folded(out, (*cmd)->summary, (size_t)column, (size_t)column, SCREEN_WIDTH);
    }
    fputs("\n'annvil COMMAND --help' gives a command's examples and options.\n"
          "'annvil help --man' prints the man page.\n"
          "'annvil help --completion SHELL' prints the completion for bash, zsh or fish.\n"
          "Exit codes: " EXIT_CODES ".\n",
          out);
}

static void print_option(const option_use *use) {
    const flag *f = &flags[use->id];
    const int column = printf("  %s %-*s ", f->name, 23 - (int)strlen(f->name), value_of(use));
    print_folded(stdout, help_of(use), (size_t)column, HELP_COLUMN, SCREEN_WIDTH);
}

static bool is_main_option(const command *cmd, option_id id) {
    for (size_t i = 0; i < MAX_MAIN_OPTIONS; i++)
        if (cmd->main_options[i] == id)
            return true;
    return false;
}

void print_help(const command *cmd) {
    printf("%s\n\nExamples:\n  %s\n", cmd->summary, cmd->example);
    for (const char *const *example = cmd->more_examples; *example; example++)
        printf("  %s\n", *example);
    printf("\nUsage: annvil %s%s%s", cmd->name, *cmd->operands ? " " : "", cmd->operands);
    for (const option_use *use = cmd->options; use->id; use++)
        if (use->required)
            printf(" %s %s", flags[use->id].name, value_of(use));
    printf(" [options]\n\n%s, with defaults in brackets:\n",
           *cmd->main_options ? "Main options" : "Options");
    for (size_t i = 0; i < MAX_MAIN_OPTIONS; i++)
        for (const option_use *use = cmd->options; use->id; use++)
            if (use->id == cmd->main_options[i])
                print_option(use);
    fputs(*cmd->main_options ? "\nOther options:\n" : "", stdout);
    for (const option_use *use = cmd->options; use->id; use++)
        if (!is_main_option(cmd, use->id))
            print_option(use);
    if (cmd->more_help)
        cmd->more_help();
}

/* `before` and `after` are roff's own. */
static void put_roff(const char *before, const char *text, const char *after) {
    printf("%s\\&", before);
    for (; *text; text++)
        if (strchr("-'\\", *text))
            fputs(*text == '-' ? "\\-" : *text == '\'' ? "\\(aq" : "\\e", stdout);
        else
            putchar(*text);
    fputs(after, stdout);
}

void print_man_page(void) {
    printf(
        ".TH ANNVIL 1 \"\" \"annvil %s\"\n.SH NAME\nannvil \\- " PURPOSE "\n"
        ".SH SYNOPSIS\n\\fBannvil\\fR COMMAND [options]\n.SH COMMANDS\nDefaults are in brackets.\n",
        annvil_version());
    for (const command *const *cmd = commands; *cmd; cmd++) {
        put_roff(".SS annvil ", (*cmd)->name, " ");
        put_roff("", (*cmd)->operands, "\n");
        put_roff("", (*cmd)->summary, "\n");
        for (const option_use *use = (*cmd)->options; use->id; use++) {
            put_roff(".TP\n\\fB", flags[use->id].name, "\\fR ");
            put_roff("", value_of(use), "\n");
            put_roff("", help_of(use), use->required ? " (required)\n" : "\n");
        }
        if ((*cmd)->more_help) {
            fputs(".PP\n.nf", stdout); /* it starts with a line break */
            (*cmd)->more_help();
            puts(".fi");
        }
        put_roff(".PP\nExample: \\fB", (*cmd)->example, "\\fR\n");
    }
    fputs(".SH EXIT STATUS\n" EXIT_CODES ".\n.SH ENVIRONMENT\n"
          ".TP\n.B ANNVIL_ISA\ncaps the kernels: scalar, avx2, avx512bw, avx512 or neon\n"
          ".TP\n.B ANNVIL_PYTHON\nthe Python that runs other libraries\n"
          ".TP\n.B ANNVIL_VERBOSE\nprints whole reports, as \\-\\-verbose does\n"
          ".TP\n.B COLUMNS\nif above 100, the width of messages and whole reports\n"
          ".TP\n.B ANNVIL_MIRROR\nserves the standard data sets\n"
          ".TP\n.B ANNVIL_STALL_SECONDS\nhow long a download may stay silent\n"
          ".TP\n.B XDG_CACHE_HOME\nholds those sets, cached truths, and the runs of bench\n"
          ".TP\n.B TMPDIR\nholds temporary copies\n"
          ".TP\n.B NO_COLOR\nturns off colour and bars\n",
          stdout);
}
