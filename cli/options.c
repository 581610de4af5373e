/* Parses the command line. Abbreviations are not accepted, so new flags break no script. */
#include "cli.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

int usage_error(const char *format, ...) {
    va_list list;
    va_start(list, format);
    char message[4096];
    vsnprintf(message, sizeof message, format, list);
    va_end(list);
    annvil_hide_passwords(message);
    print_message("annvil: %s", message);
    return EXIT_USAGE;
}

/* Compares in any letter case, and takes _ for -. */
static bool is_named(const char *spelling, const char *name) {
    spelling = spelling ? spelling + strspn(spelling, "-") : "";
    size_t i = 0;
    while (spelling[i] && spelling[i] == (name[i] == '_' ? '-' : tolower((unsigned char)name[i])))
        i++;
    return i > 0 && !spelling[i] && !name[i];
}

option_id option_named(const command *cmd, const char *name) {
    const option_use *use = cmd->options;
    while (use->id && !is_named(flags[use->id].name, name) && !is_named(flags[use->id].alias, name))
        use++;
    return use->id;
}

/* Whether `word` is the flag. Sets `*value` for the forms --flag=VALUE and -kVALUE. */
static bool matches(const char *word, const char *spelling, const char **value) {
    const size_t length = spelling ? strlen(spelling) : 0;
    if (!spelling || strncmp(word, spelling, length) != 0)
        return false;
    *value = word[length] ? word + length + (word[length] == '=') : NULL;
    return !word[length] || word[length] == '=' || length == 2;
}

static bool take_option(const command *cmd, char ***next, char **end, arguments *args) {
    const char *word = *(*next)++, *value = NULL;
    const option_use *use = cmd->options;
    while (use->id && !matches(word, flags[use->id].name, &value) &&
           !matches(word, flags[use->id].alias, &value))
        use++;
    if (!use->id && likely_flag(cmd, word))
        return REJECT("%s has no option '%s'; did you mean %s?", cmd->name, word,
                      likely_flag(cmd, word));
    if (!use->id)
        return REJECT("%s has no option '%s'; see 'annvil %s --help'", cmd->name, word, cmd->name);
    const flag *o = &flags[use->id];
    if (!o->value && value)
        return REJECT("%s takes no value", o->name);
    if (o->value && !value && *next < end && strncmp(**next, "--", 2) != 0)
        value = *(*next)++;
    if (o->value && (!value || !*value))
        return REJECT("%s needs a value: %s %s", o->name, o->name, o->value);
    return set_option(use->id, value ? value : "", args);
}

bool parse_arguments(const command *cmd, int count, char **words, arguments *args) {
    size_t operands = 0;
    bool only_operands = false;
    for (char **next = words, **end = words + count; next < end;) {
        if (!only_operands && strcmp(*next, "--") == 0) {
            only_operands = true;
            next++;
        } else if (!only_operands && (*next)[0] == '-' && (*next)[1]) {
            if (!take_option(cmd, &next, end, args))
                return false;
        } else if (operands == cmd->max_operands) {
            return REJECT("%s takes %s, and '%s' is one too many", cmd->name,
                          cmd->max_operands ? cmd->operands : "no operand", *next);
        } else {
            args->operands[operands++] = *next++;
        }
    }
    static const option_id parts[] = {OPT_CORPUS, OPT_QUERIES};
    for (size_t i = 0; i < (args->values[OPT_SAMPLE_QUERIES] ? 1U : 2U); i++)
        if (!args->values[parts[i]])
            args->values[parts[i]] = args->values[OPT_DATASET];
    if (operands < cmd->min_operands)
        return REJECT("%s needs %s, as in: %s", cmd->name, cmd->operands, cmd->example);
    for (const option_use *use = cmd->options; use->id; use++)
        if (use->required && !args->values[use->id])
            return REJECT("%s needs %s %s: %s", cmd->name, flags[use->id].name,
                          flags[use->id].value, help_of(use));
    return true;
}
