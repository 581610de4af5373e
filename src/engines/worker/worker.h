/* An engine in a process of its own, which speaks the protocol of docs/engines.md. */
#pragma once

#include "engines/store/address.h"
#include "engines/worker/program.h"

#define WORKER_PROTOCOL 1
/* Far more than a message shows, so that a secret at the edge of that part is still recognised. */
#define WORKER_LOG_TAIL 8192
#define WORKER_MAX_WORDS 8
/* Starts the line in which a database's worker says that it could not tidy up. */
#define WORKER_LEFT_BEHIND "left behind: "

/* ---- command.c ---- */

/* The kind of program that serves an engine. */
typedef struct worker_host {
    const char *searcher;    /* as a record names it */
    const char *null_engine; /* times the host's own calls; NULL if annvil cannot imitate them */
    const char *remedy;      /* for when it cannot be run */
} worker_host;

typedef struct worker_command {
    const char *spec;  /* without the label, any password, or an exec: command's arguments */
    const char *label; /* NULL: the worker names itself */
    const char *file;  /* of a frozen index, or NULL */
    const worker_host *host;
    const char *address; /* of a database or a store, perhaps with its password; or NULL */
    const char *line;    /* of an exec: command, with any secrets; or NULL */
    const char *words[WORKER_MAX_WORDS];
    worker_program *program;                                /* its arena keeps these texts too */
    const char *(*answer)(void *user, const char *request); /* in place of a process, or NULL */
    bool reads_a_store; /* whose shape the worker finds out, and in which it writes nothing */
} worker_command;

/* Reads [LABEL=]SPEC, which it borrows. `python` may be NULL.
 * Call worker_command_free whether or not this succeeds. */
annvil_status worker_command_parse(worker_command *command, const char *spec, const char *python,
                                   annvil_error *err);
/* The same for the worker of a store, which messages call `shown`. It borrows its arguments. */
annvil_status worker_command_for_store(worker_command *command, store_address address,
                                       const char *shown, const annvil_audit_options *options,
                                       annvil_error *err);
/* For a Python worker that is no engine. Likewise. */
annvil_status worker_command_in_python(worker_command *command, const char *spec,
                                       const char *python, annvil_error *err);
void worker_command_free(worker_command *command);

/* ---- process.c ---- */

/* Why a call failed, if the engine is to blame. Only after FAULT_ERROR does the process live on. */
typedef enum worker_fault {
    FAULT_NONE,
    FAULT_ERROR,
    FAULT_CRASH,
    FAULT_TIMEOUT,
    FAULT_MEMORY
} worker_fault;

typedef struct worker_limits {
    double seconds; /* for one request */
    uint64_t bytes; /* 0: none */
} worker_limits;

/* What the task's progress shows while a reply is awaited. */
typedef struct worker_progress {
    const char *stage;
    uint64_t done, total;
} worker_progress;

/* A zeroed one is not running, and may be stopped. */
typedef struct worker {
    pid_t process, guardian;
    int requests, replies, log, lifeline;
    worker_limits limits;
    const worker_progress *progress;
    task *tidies_for; /* set if it has data in a server, which is removed after its end */
    worker_fault fault;
    char *unread;
    size_t unread_size, unread_capacity;
    char log_tail[WORKER_LOG_TAIL + 1];
    worker_program *program; /* the command's */
    bool has_replied, is_paused;
    const char *(*answer)(void *user, const char *request); /* as the command has it */
} worker;

#define worker_blame(w, kind, err, ...) \
    ((w)->fault = (kind), fail(err, ANNVIL_E_UNSUPPORTED, __VA_ARGS__))

/* `limits` and `progress` must be set. The process, and any that it starts, ends with this one. */
annvil_status worker_start(worker *w, const worker_command *command, annvil_error *err);
/* Takes over `request`. The caller releases `*reply`, which is NULL on failure. */
annvil_status worker_call(worker *w, json_t *request, task *t, json_t **reply);
/* Until the next call, so that its idle threads take no time from another worker. */
void worker_pause(worker *w);
void worker_stop(worker *w);

/* A process that removes a folder if this one is killed. A zeroed one may be stopped. */
typedef struct sweeper {
    pid_t process;
    int lifeline;
} sweeper;

annvil_status sweeper_start(sweeper *s, const char *folder, annvil_error *err);
/* Leaves the folder as it is. */
void sweeper_stop(sweeper *s);
