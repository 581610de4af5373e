/* hiredis connects, formats and parses. The writing is done here, since its own raises SIGPIPE in
 * the caller's process once the server is gone. */
#include "data/server/client_module.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#define USUAL_PORT 6379
#define MOST_WORDS 16
#define INTEGER_DIGITS 24

#define say(err, ...) snprintf((err)->message, sizeof(err)->message, __VA_ARGS__)

typedef struct client {
    redisContext *context;
    char *unsent;
    size_t unsent_size, sent;
    int seconds; /* for the login */
} client;

static void close_client(void *handle) {
    client *c = handle;
    redisFree(c->context);
    free(c->unsent);
    free(c);
}

static client_outcome send_request(void *handle, const field *words, size_t count,
                                   annvil_error *err) {
    client *c = handle;
    const char *texts[MOST_WORDS];
    size_t sizes[MOST_WORDS];
    for (size_t i = 0; i < count && i < MOST_WORDS; i++) {
        texts[i] = words[i].data;
        sizes[i] = words[i].size;
    }
    char *command = NULL;
    const long long size =
        count <= MOST_WORDS ? redisFormatCommandArgv(&command, (int)count, texts, sizes) : -1;
    char *unsent = size > 0 ? realloc(c->unsent, c->unsent_size + (size_t)size) : NULL;
    if (unsent) {
        memcpy(unsent + c->unsent_size, command, (size_t)size);
        c->unsent = unsent;
        c->unsent_size += (size_t)size;
    } else {
        say(err, "out of memory");
    }
    redisFreeCommand(command);
    return unsent ? CLIENT_DONE : CLIENT_REFUSED;
}

static client_outcome flush(client *c, const client_calls *calls, annvil_error *err) {
    while (c->sent < c->unsent_size) {
        const ssize_t sent = send(c->context->fd, c->unsent + c->sent, c->unsent_size - c->sent,
                                  MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0) {
            c->sent += (size_t)sent;
        } else if (errno != EAGAIN && errno != EINTR) {
            say(err, "%s", strerror(errno));
            return CLIENT_LOST;
        } else if (!calls->wait(calls->user, c->context->fd, POLLOUT)) {
            return CLIENT_STOPPED;
        }
    }
    c->sent = c->unsent_size = 0;
    return CLIENT_DONE;
}

static client_outcome pass_reply(const redisReply *reply, const client_calls *calls,
                                 annvil_error *err) {
    const bool is_list = reply->type == REDIS_REPLY_ARRAY;
    const size_t count = is_list ? reply->elements : 1;
    field *fields = reply->type == REDIS_REPLY_ERROR
                        ? NULL
                        : calloc(count + 1, sizeof *fields + INTEGER_DIGITS);
    if (!fields) {
        say(err, "%s", reply->type == REDIS_REPLY_ERROR ? reply->str : "out of memory");
        return CLIENT_REFUSED;
    }
    for (size_t i = 0; i < count; i++) {
        const redisReply *item = is_list ? reply->element[i] : reply;
        char *digits = (char *)(fields + count) + i * INTEGER_DIGITS;
        fields[i] = (field){item->str, item->len, FIELD_TEXT};
        if (item->type == REDIS_REPLY_INTEGER)
            fields[i] = (field){digits, (size_t)sprintf(digits, "%lld", item->integer), FIELD_TEXT};
    }
    const bool goes_on = !calls->row || calls->row(calls->user, fields, count);
    free(fields);
    return goes_on ? CLIENT_DONE : CLIENT_STOPPED;
}

static client_outcome receive_reply(void *handle, const client_calls *calls, annvil_error *err) {
    client *c = handle;
    client_outcome outcome = flush(c, calls, err);
    void *reply = NULL;
    while (!outcome && redisGetReplyFromReader(c->context, &reply) == REDIS_OK) {
        if (reply) {
            outcome = pass_reply(reply, calls, err);
            freeReplyObject(reply);
            return outcome;
        }
        if (!calls->wait(calls->user, c->context->fd, POLLIN))
            return CLIENT_STOPPED;
        if (redisBufferRead(c->context) != REDIS_OK)
            break;
    }
    if (!outcome)
        say(err, "%s", c->context->errstr);
    return outcome ? outcome : CLIENT_LOST;
}

/* redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] */
typedef struct address_parts {
    const char *user, *password, *host, *database;
    long port;
} address_parts;

static char *decoded(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        *to++ = *from;
        if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            to[-1] = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
    }
    *to = '\0';
    return text;
}

/* Ends `text` at the first `mark`, and returns what follows; NULL if there is none. */
static char *split_at(char *text, char mark) {
    char *found = strchr(text, mark);
    if (found)
        *found++ = '\0';
    return found;
}

static bool is_number(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

static bool split_address(char *address, address_parts *parts) {
    char *user = strstr(address, "://") + 3, *host = split_at(user, '@');
    char *password = host ? split_at(user, ':') : NULL;
    parts->user = host && *user ? decoded(user) : NULL;
    parts->password = password ? decoded(password) : getenv("REDISCLI_AUTH");
    host = host ? host : user;
    const char *database = split_at(host, '/');
    parts->database = database && *database ? database : NULL;
    char *after_brackets = *host == '[' ? split_at(++host, ']') : NULL;
    const char *port = split_at(after_brackets ? after_brackets : host, ':');
    parts->host = host;
    parts->port = port ? strtol(port, NULL, 10) : USUAL_PORT;
    return *host && !strchr(host, '?') && (!port || is_number(port)) && parts->port <= UINT16_MAX &&
           (!parts->database || is_number(parts->database));
}

static bool wait_for_login(void *handle, int socket, short events) {
    return poll(&(struct pollfd){socket, events, 0}, 1, 1000 * ((client *)handle)->seconds) > 0;
}

/* Either of the last two words may be NULL. */
static bool tell(client *c, const char *command, const char *first, const char *second,
                 annvil_error *err) {
    const char *const texts[] = {command, first, second};
    field words[3];
    size_t count = 0;
    for (size_t i = 0; i < 3; i++)
        if (texts[i])
            words[count++] = (field){texts[i], strlen(texts[i]), FIELD_TEXT};
    say(err, "it timed out, with no reply in %d seconds", c->seconds);
    return !send_request(c, words, count, err) &&
           !receive_reply(c, &(client_calls){c, wait_for_login, NULL}, err);
}

static bool log_in(client *c, const address_parts *parts, const char *name, annvil_error *err) {
    c->context = redisConnectWithTimeout(parts->host, (int)parts->port,
                                         (struct timeval){.tv_sec = c->seconds});
    if (!c->context || c->context->err) {
        say(err, "%s", c->context ? c->context->errstr : "out of memory");
        return false;
    }
    fcntl(c->context->fd, F_SETFD, FD_CLOEXEC);
    if (parts->password && !tell(c, "AUTH", parts->user, parts->password, err)) {
        /* A server that does not know a command quotes its arguments. */
        if (strstr(err->message, "unknown command"))
            say(err, "it does not take a password");
        return false;
    }
    if (parts->database && !tell(c, "SELECT", parts->database, NULL, err))
        return false;
    /* A user may well be denied the naming, so only two of its failures count. */
    if (tell(c, "CLIENT", "SETNAME", name, err))
        return true;
    if (strncmp(err->message, "NOAUTH", 6) == 0) {
        say(err, "it asks for a password; put it in REDISCLI_AUTH");
        return false;
    }
    return isupper((unsigned char)*err->message) && !c->context->err;
}

static void *connect_client(const char *address, const char *name, int seconds, annvil_error *err) {
    char *copy = strdup(address);
    client *c = calloc(1, sizeof *c);
    address_parts parts;
    bool ready = false;
    if (!copy || !c) {
        say(err, "out of memory");
    } else if (strncasecmp(address, "rediss:", 7) == 0) {
        say(err, "annvil has no TLS for Redis; reach it through a tunnel");
    } else if (!split_address(copy, &parts)) {
        say(err, "the address must be redis://HOST, with an optional user, port and database");
    } else {
        c->seconds = seconds;
        ready = log_in(c, &parts, name, err);
    }
    free(copy);
    if (c && !ready)
        close_client(c);
    return ready ? c : NULL;
}

const client_module annvil_redis_module = {connect_client, send_request, receive_reply,
                                           close_client};
