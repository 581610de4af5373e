/* Why a true neighbour was missed. Each gets the first of these that applies. */
#pragma once

typedef enum cause {
    CAUSE_TIES,
    CAUSE_MISSING,
    CAUSE_STALE,
    CAUSE_FILTER,
    CAUSE_UNREACHABLE,
    CAUSE_COMPRESSION,
    CAUSE_EFFORT,
    CAUSE_UNKNOWN,
    CAUSES
} cause;

static inline const char *cause_name(int which) {
    static const char *const names[CAUSES] = {"ties",        "missing",     "stale",  "filter",
                                              "unreachable", "compression", "effort", "unknown"};
    return names[which];
}
