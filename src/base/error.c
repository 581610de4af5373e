#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(annvil_error *err, const char *format, ...) {
    if (!err)
        return;
    /* Formatted apart, so that a message can quote the one that it replaces. */
    annvil_error next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    annvil_hide_passwords(next.message);
    /* Messages quote the files' own bytes, which must not steer a terminal. */
    for (char *c = next.message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';
    *err = next;
}

annvil_status check_reserved(uint32_t reserved, annvil_error *err) {
    if (reserved)
        return fail(err, ANNVIL_E_USAGE, "an option is set that annvil %s does not know",
                    annvil_version());
    return ANNVIL_OK;
}

annvil_status options_copy(void *known, size_t known_size, const void *given, annvil_error *err) {
    memset(known, 0, known_size);
    if (!given)
        return ANNVIL_OK;
    uint32_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return fail(err, ANNVIL_E_USAGE, "an option struct must start with `.size = sizeof`");
    for (size_t at = known_size; at < given_size; at++)
        TRY(check_reserved(((const unsigned char *)given)[at], err));
    memcpy(known, given, given_size < known_size ? given_size : known_size);
    return ANNVIL_OK;
}

const char *annvil_version(void) {
    return ANNVIL_VERSION;
}
