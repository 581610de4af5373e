/* Each shell's script is one switch on the words typed so far, made from the tables of commands
 * and flags. Where it offers nothing, the shell offers files. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

typedef struct shell {
    const char *name;
    const char *head, *tail;
    const char *before_pattern, *after_pattern, *only_for_flags, *before_offers, *after_offers;
    const char *before_help; /* NULL if the shell shows none */
} shell;

static const shell shells[] = {
    {.name = "bash",
     .head = "_annvil() {\n"
             "    local now=${COMP_WORDS[COMP_CWORD]} offers=()\n"
             "    case \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n",
     .before_pattern = "    ",
     .after_pattern = ") ",
     .only_for_flags = "[[ $now == -* ]] && ",
     .before_offers = "offers=(",
     .after_offers = " ) ;;\n",
     .tail = "    esac\n"
             "    mapfile -t COMPREPLY < <(compgen -W \"${offers[*]}\" -- \"$now\")\n"
             "}\n"
             "complete -o default -F _annvil annvil\n"},
    {.name = "zsh",
     .head = "#compdef annvil\n"
             "_annvil() {\n"
             "    local -a offers\n"
             "    case \"${words[2,CURRENT-1]} \" in\n",
     .before_pattern = "    ",
     .after_pattern = ") ",
     .only_for_flags = "[[ $PREFIX == -* ]] && ",
     .before_offers = "offers=(",
     .after_offers = " ) ;;\n",
     .before_help = ":",
     .tail = "    esac\n"
             "    if (( $#offers )); then _describe annvil offers; else _files; fi\n"
             "}\n"
             "if [[ $funcstack[1] == _annvil ]]; then _annvil; else compdef _annvil annvil; fi\n"},
    {.name = "fish",
     .head = "function __annvil_offers\n"
             "    set -l words (commandline -opc)\n"
             "    set -l offers\n"
             "    switch \"$words[2..] \"\n",
     .before_pattern = "    case \"",
     .after_pattern = "\"; ",
     .only_for_flags = "string match -q -- '-*' (commandline -ct); and ",
     .before_offers = "set offers",
     .after_offers = "\n",
     .before_help = "\t",
     .tail = "    end\n"
             "    set -q offers[1]; and printf '%s\\n' $offers\n"
             "end\n"
             "complete -c annvil -n '__annvil_offers >/dev/null' -f -a '(__annvil_offers)'\n"},
};

static void begin_case(const shell *sh, const char *pattern, bool only_for_flags) {
    fputs(sh->before_pattern, stdout);
    const bool is_quoted = strchr(sh->before_pattern, '"');
    for (const char *c = pattern; *c; c++)
        printf("%s%c", *c == ' ' && !is_quoted ? "\\" : "", *c);
    printf("%s%s%s", sh->after_pattern, only_for_flags ? sh->only_for_flags : "",
           sh->before_offers);
}

/* Offers the first word of `words`. */
static void offer(const shell *sh, const char *words, const char *help) {
    printf(" \\\n        '%.*s", (int)strcspn(words, " "), words);
    if (help && sh->before_help) {
        fputs(sh->before_help, stdout);
        for (const char *c = help; *c; c++)
            printf("%s%c", *c == '\'' ? "'\\'" : "", *c);
    }
    putchar('\'');
}

static void offer_commands(const shell *sh) {
    begin_case(sh, " ", false);
    for (const command *const *cmd = commands; *cmd; cmd++)
        if (!strchr((*cmd)->name, ' '))
            offer(sh, (*cmd)->name, (*cmd)->summary);
    offer(sh, "data", "inspect, convert, split and fetch data sets");
    fputs(sh->after_offers, stdout);

    begin_case(sh, "data ", false);
    for (const command *const *cmd = commands; *cmd; cmd++) {
        const char *space = strchr((*cmd)->name, ' ');
        if (space)
            offer(sh, space + 1, (*cmd)->summary);
    }
    fputs(sh->after_offers, stdout);
}

static void offer_values(const shell *sh) {
    static const struct {
        option_id id;
        const char *words[5];
    } choices[] = {{OPT_METRIC, {"l2", "cosine", "ip", "hamming"}},
                   {OPT_SEARCHER, {"builtin", "library"}},
                   {OPT_FORMAT, {"annvil", "usearch", "hnswlib"}},
                   {OPT_RESULTS_AS, {"rows", "ids"}},
                   {OPT_TRUTH_AS, {"rows", "ids"}}};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "* %s ", flags[choices[i].id].name);
        begin_case(sh, pattern, false);
        for (const char *const *word = choices[i].words; *word; word++)
            offer(sh, *word, NULL);
        fputs(sh->after_offers, stdout);
    }
}

static void offer_flags(const shell *sh, const command *cmd) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s *", cmd->name);
    begin_case(sh, pattern, true);
    offer(sh, "--help", "list the options");
    for (const option_use *use = cmd->options; use->id; use++)
        offer(sh, flags[use->id].name, help_of(use));
    fputs(sh->after_offers, stdout);
}

int print_completion(const char *shell_name) {
    for (const shell *sh = shells; sh < shells + sizeof shells / sizeof *shells; sh++) {
        if (strcmp(sh->name, shell_name) != 0)
            continue;
        fputs(sh->head, stdout);
        offer_commands(sh);
        offer_values(sh);
        for (const command *const *cmd = commands; *cmd; cmd++)
            offer_flags(sh, *cmd);
        fputs(sh->tail, stdout);
        return EXIT_SUCCESS;
    }
    return usage_error("there is completion for bash, zsh and fish, not for '%s'", shell_name);
}
