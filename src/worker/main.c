/* Usage: annvil-worker engine NAME, or annvil-worker file PATH. */
#include "worker/served.h"

static const struct {
    const char *op;
    request_handler *handle;
} handlers[] = {{"hello", serve_hello},
                {"plan", serve_plan},
                {"build", serve_build},
                {"open", serve_open},
                {"search", serve_search}};

static annvil_status handle(served *s, const json_t *request, json_t *reply) {
    const char *op = json_string_at(request, "op");
    for (size_t i = 0; i < COUNT_OF(handlers) && op; i++)
        if (strcmp(op, handlers[i].op) == 0)
            return handlers[i].handle(s, request, reply);
    return fail(s->task->err, ANNVIL_E_USAGE, "the request has no known op");
}

static void serve(served *s) {
    char *line = NULL;
    size_t capacity;
    while (getline(&line, &capacity, stdin) > 0) {
        json_t *request = json_loads(line, 0, NULL), *reply = json_object();
        if (handle(s, request, reply))
            json_object_set_new(reply, "error", json_text(s->task->err->message));
        json_dumpf(reply, stdout, JSON_COMPACT);
        fputc('\n', stdout);
        fflush(stdout);
        json_decref(request);
        json_decref(reply);
    }
    free(line);
}

int main(int count, char **words) {
    annvil_error err = {"annvil bench runs this program; it is of no use on its own"};
    task t;
    served s = {.task = &t};
    annvil_status status = task_begin(&t, NULL, &err);
    if (count != 3)
        status = ANNVIL_E_USAGE;
    else if (strcmp(words[1], "file") == 0)
        s.file = words[2];
    else if (!status && strcmp(words[2], null_engine.name) != 0)
        status = builtin_find(words[2], &s.builtin, &err);
    if (status)
        fprintf(stderr, "%s\n", err.message);
    else
        serve(&s);
    annvil_index_close(s.index);
    task_end(&t);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
