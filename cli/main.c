#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const command *const commands[] = {&audit_command,
                                          &freeze_command,
                                          &check_command,
                                          &truth_command,
                                          &search_command,
                                          &score_command,
                                          NULL};

static void print_overview(FILE *out) {
    fputs("annvil measures the recall that an approximate nearest-neighbour index gives up.\n\n"
          "Usage: annvil COMMAND [options]\n\n",
          out);
    for (const command *const *cmd = commands; *cmd; cmd++)
        fprintf(out, "  %-8s %s\n", (*cmd)->name, (*cmd)->summary);
    fputs("\n'annvil COMMAND --help' lists a command's options.\n"
          "Exit codes: 0 measured, 1 a floor was missed, 2 wrong usage, 3 could not measure.\n",
          out);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* As a shell would need it. NULL if there is no memory, which only costs the provenance. */
static char *quoted_command_line(int count, char **words) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@";
    char *line = NULL;
    size_t size;
    FILE *out = open_memstream(&line, &size);
    if (!out)
        return NULL;
    fputs("annvil", out);
    for (int i = 1; i < count; i++) {
        const char *quote = words[i][strspn(words[i], plain)] ? "'" : "";
        fprintf(out, " %s", quote);
        for (const char *c = words[i]; *c; c++)
            fprintf(out, "%s%c", *c == '\'' ? "'\\'" : "", *c);
        fputs(quote, out);
    }
    fclose(out);
    return line;
}

static int run_command(const command *cmd, int count, char **words) {
    for (int i = 2; i < count && strcmp(words[i], "--") != 0; i++)
        if (asks_for_help(words[i])) {
            print_help(cmd);
            return EXIT_SUCCESS;
        }
    arguments args = {0};
    if (!parse_arguments(cmd, count - 2, words + 2, &args))
        return EXIT_USAGE;
    char *line = quoted_command_line(count, words);
    console_begin(&args, line);
    const int exit_code = cmd->run(&args);
    free(line);
    return console_end(exit_code);
}

int main(int count, char **words) {
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (asks_for_help(words[1]) || strcmp(words[1], "help") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(words[1], "--version") == 0) {
        printf("annvil %s\n", annvil_version());
        return EXIT_SUCCESS;
    }
    for (const command *const *cmd = commands; *cmd; cmd++)
        if (strcmp(words[1], (*cmd)->name) == 0)
            return run_command(*cmd, count, words);
    return usage_error("there is no command '%s'; see 'annvil --help'", words[1]);
}
