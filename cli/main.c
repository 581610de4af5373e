#include "cli.h"

#include <stdlib.h>
#include <string.h>

const command *const commands[] = {&audit_command,        &explain_command,
                                   &tune_command,         &freeze_command,
                                   &check_command,        &compare_command,
                                   &compress_command,     &churn_command,
                                   &bench_command,        &score_command,
                                   &build_command,        &search_command,
                                   &truth_command,        &merge_command,
                                   &report_command,       &data_info_command,
                                   &data_convert_command, &data_split_command,
                                   &data_list_command,    &data_fetch_command,
                                   &demo_command,         NULL};

static bool is_help_flag(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Quotes the command line for a shell. NULL if out of memory, which only costs the provenance. */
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
        char *word = strdup(words[i]);
        if (!word)
            continue;
        annvil_hide_passwords(word); /* before any quote can be taken for a part of one */
        /* Only quotes show where an exec: command ends. */
        const char *quote = word[strspn(word, plain)] || strstr(word, "exec:") ? "'" : "";
        fprintf(out, " %s", quote);
        for (const char *c = word; *c; c++)
            fprintf(out, "%s%c", *c == '\'' ? "'\\'" : "", *c);
        fputs(quote, out);
        free(word);
    }
    fclose(out);
    return line;
}

/* How many words name the command, or 0 if they name another. */
static int command_word_count(const command *cmd, int count, char **words) {
    const size_t length = strcspn(cmd->name, " ");
    if (strncmp(words[1], cmd->name, length) != 0 || words[1][length])
        return 0;
    if (!cmd->name[length])
        return 1;
    return count > 2 && strcmp(words[2], cmd->name + length + 1) == 0 ? 2 : 0;
}

static int run_command(const command *cmd, int count, char **words) {
    const int first = 1 + command_word_count(cmd, count, words);
    for (int i = first; i < count && strcmp(words[i], "--") != 0; i++)
        if (is_help_flag(words[i])) {
            print_help(cmd);
            return EXIT_SUCCESS;
        }
    arguments args = {.operands =
                          (const char **)calloc((size_t)count + MAX_OPERANDS, sizeof(char *))};
    int exit_code = args.operands ? EXIT_USAGE : EXIT_CANNOT_MEASURE;
    if (args.operands && parse_arguments(cmd, count - first, words + first, &args)) {
        char *line = quoted_command_line(count, words);
        console_begin(&args, line);
        exit_code = console_end(cmd->run(&args));
        free(line);
    }
    free((void *)args.operands);
    return exit_code;
}

static const command *command_named(int count, char **words) {
    const command *const *cmd = commands;
    while (*cmd && !command_word_count(*cmd, count, words))
        cmd++;
    return *cmd;
}

static int no_such_command(const char *word) {
    if (strcmp(word, "data") == 0)
        return usage_error("data takes info, convert, split, list or fetch; see 'annvil --help'");
    if (likely_command(word))
        return usage_error("there is no command '%s'; did you mean %s?", word,
                           likely_command(word));
    return usage_error("there is no command '%s'; see 'annvil --help'", word);
}

/* The words start at "help". */
static int run_help(int count, char **words) {
    const char *topic = words[1];
    if (!topic || is_help_flag(topic) || (count == 2 && strcmp(topic, "data") == 0))
        print_overview(stdout);
    else if (strcmp(topic, "--man") == 0)
        print_man_page();
    else if (strcmp(topic, "--completion") == 0)
        return print_completion(words[2] ? words[2] : "bash");
    else if (*topic == '-')
        return usage_error("help takes a command, --man or --completion SHELL, not '%s'", topic);
    else if (command_named(count, words))
        print_help(command_named(count, words));
    else
        return no_such_command(topic);
    return EXIT_SUCCESS;
}

/* Visible, since the Python package calls it. */
ANNVIL_API int main(int count, char **words) {
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (is_help_flag(words[1]) || strcmp(words[1], "help") == 0)
        return run_help(count - 1, words + 1);
    if (strcmp(words[1], "--version") == 0) {
        printf("annvil %s\n", annvil_version());
        return EXIT_SUCCESS;
    }
    const command *cmd = command_named(count, words);
    if (cmd)
        return run_command(cmd, count, words);
    if (count > 2 && is_help_flag(words[2]) && strcmp(words[1], "data") == 0)
        return run_help(2, words);
    return no_such_command(words[1]);
}
