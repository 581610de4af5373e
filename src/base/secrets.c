#include "base/secrets.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

static const struct {
    const char *start;
    server_kind kind;
} schemes[] = {{"postgresql://", SERVER_POSTGRES},
               {"postgres://", SERVER_POSTGRES},
               {"redis://", SERVER_REDIS},
               {"rediss://", SERVER_REDIS}};

server_kind address_kind(const char *text) {
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(text, schemes[i].start, strlen(schemes[i].start)) == 0)
            return schemes[i].kind;
    return SERVER_NONE;
}

/* Also the forms that annvil does not take but would quote, such as postgresql+psycopg2://. */
static bool starts_like_an_address(const char *text) {
    static const char *const stems[] = {"postgres", "redis", "valkey"};
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strncasecmp(text, stems[i], strlen(stems[i])) == 0) {
            while (isalnum((unsigned char)*text) || *text == '+' || *text == '_' || *text == '-')
                text++;
            return strncmp(text, "://", 3) == 0;
        }
    return false;
}

/* `rest` follows the scheme. An @ may only end the user's part. */
static bool has_stray_at(const char *rest) {
    const char *after = rest + strcspn(rest, "@/?" SPACES);
    after += *after == '@';
    return after[strcspn(after, "@" SPACES)] == '@';
}

bool address_is_unambiguous(const char *address) {
    return !strpbrk(address, SPACES) && !has_stray_at(strstr(address, "://") + 3);
}

bool is_login_in_keywords(const char *path) {
    return strstr(path, "password=") && !address_kind(path) && !path_exists(path);
}

static void remove_span(char *start, const char *end) {
    memmove(start, end, strlen(end) + 1);
}

/* libpq decodes %XX in a key, so such a key could be any. */
static bool is_secret_key(const char *key, size_t length) {
    static const char *const words[] = {"password", "secret", "_key", "%"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        for (size_t at = 0; at + strlen(words[i]) <= length; at++)
            if (strncasecmp(key + at, words[i], strlen(words[i])) == 0)
                return true;
    return false;
}

static void hide_parameters(char *rest) {
    char *mark = rest + strcspn(rest, "?" SPACES);
    while (*mark == '?' || *mark == '&') {
        char *end = mark + 1 + strcspn(mark + 1, "&" SPACES);
        if (!is_secret_key(mark + 1, strcspn(mark + 1, "=&" SPACES)))
            mark = end;
        else if (*end == '&')
            remove_span(mark + 1, end + 1);
        else
            remove_span(mark, end);
    }
}

/* What is left of an address still leads to its server, unless it was ambiguous. */
void annvil_hide_passwords(char *text) {
    for (; *text; text++) {
        if (!starts_like_an_address(text))
            continue;
        char *rest = strstr(text, "://") + 3;
        if (has_stray_at(rest))
            remove_span(rest, rest + strcspn(rest, SPACES));
        char *at = rest + strcspn(rest, "@" SPACES), *colon = rest + strcspn(rest, ":@");
        if (*at == '@' && *colon == ':')
            remove_span(colon, colon == rest ? at + 1 : at);
        hide_parameters(rest);
    }
}
