/* An error is a status and a sentence that names the file, the cause and the remedy. */
#pragma once

#include "annvil/annvil.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

void error_set(annvil_error *err, const char *format, ...) PRINTF_LIKE(2);

/* A macro, so that compilers and analysers see which status comes back. */
#define fail(err, status, ...) (error_set((err), __VA_ARGS__), (status))

#define fail_memory(err) fail(err, ANNVIL_E_MEMORY, "out of memory")

/* Only for functions that own nothing at that point. */
#define TRY(call)                           \
    do {                                    \
        const annvil_status tried = (call); \
        if (tried != ANNVIL_OK)             \
            return tried;                   \
    } while (0)

/* Copies a caller's option struct, which may be NULL or from another release, over a zeroed one. */
annvil_status options_copy(void *known, size_t known_size, const void *given, annvil_error *err);
/* A later release can give a reserved field a meaning only if no program has been setting it. */
annvil_status check_reserved(uint32_t reserved, annvil_error *err);
