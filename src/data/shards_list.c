/* Which files of a folder or glob are shards, and in what order. */
#include "data/shards.h"

#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>

#define MAX_DEPTH 8
#define DIGITS "0123456789"

annvil_status folder_list(const char *folder, id_list *names, annvil_error *err) {
    DIR *entries = opendir(folder);
    if (!entries)
        return fail(err, ANNVIL_E_IO, "%s: cannot be listed: %s", folder, strerror(errno));
    annvil_status status = ANNVIL_OK;
    for (const struct dirent *entry = readdir(entries); entry && !status; entry = readdir(entries))
        if (entry->d_name[0] != '.')
            status = id_list_add(names, entry->d_name, strlen(entry->d_name), err);
    closedir(entries);
    return status;
}

bool names_shards(const char *path) {
    return path_is_folder(path) || (strpbrk(path, "*?[") && !path_exists(path));
}

/* What Spark, Hadoop, Hugging Face and people leave beside data. */
static bool is_marker(const char *path) {
    if (fnmatch("part-*.json", path_name(path), 0) == 0)
        return false; /* Spark's JSON Lines */
    return fnmatch("@([._]*|readme*|licen[cs]e*|notice*|success|done|*.@(crc|md|json|yaml|yml|log|"
                   "lock|md5|sha256|done|tmp))",
                   path_name(path), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH
static annvil_status add_folder(const char *folder, int depth, id_list *files, annvil_error *err) {
    if (depth > MAX_DEPTH)
        return fail(err, ANNVIL_E_UNSUPPORTED, "%s: is past the limit of %d nested folders", folder,
                    MAX_DEPTH);
    id_list names = {0};
    annvil_status status = folder_list(folder, &names, err);
    for (size_t i = 0; i < names.count && !status; i++) {
        char *path = path_join(folder, id_list_at(&names, i));
        if (!path)
            status = fail_memory(err);
        else if (strcmp(id_list_at(&names, i), "_delta_log") == 0)
            status = fail(err, ANNVIL_E_UNSUPPORTED,
                          "%s: is a Delta table, whose old files hold rows that are gone; export "
                          "its current rows to Parquet",
                          folder);
        else if (!is_marker(path))
            status = path_is_folder(path) ? add_folder(path, depth + 1, files, err)
                                          : id_list_add(files, path, strlen(path), err);
        free(path);
    }
    id_list_free(&names);
    return status;
}

static annvil_status add_matches(const char *pattern, id_list *files, annvil_error *err) {
    glob_t matches;
    const int outcome = glob(pattern, GLOB_NOSORT, NULL, &matches);
    annvil_status status = outcome == GLOB_NOSPACE ? fail_memory(err) : ANNVIL_OK;
    for (size_t i = 0; outcome == 0 && i < matches.gl_pathc && !status; i++) {
        const char *path = matches.gl_pathv[i];
        if (!is_marker(path) ||
            (text_ends_with(pattern, ".json") && !strchr("._", *path_name(path))))
            status = path_is_folder(path) ? add_folder(path, 1, files, err)
                                          : id_list_add(files, path, strlen(path), err);
    }
    globfree(&matches);
    return status;
}

/* Runs of digits compare as numbers, so 2 comes before 10. */
static int compare_naturally(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    while (*a && *b) {
        size_t length = 1;
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, DIGITS);
            if (length != strspn(b, DIGITS))
                return length < strspn(b, DIGITS) ? -1 : 1;
        }
        const int order = memcmp(a, b, length);
        if (order)
            return order;
        a += length;
        b += length;
    }
    return *a || *b ? strcmp(a, b)
                    : strcmp(*(const char *const *)left, *(const char *const *)right);
}

static annvil_status add_sorted(const id_list *found, id_list *files, annvil_error *err) {
    const char **order = (const char **)alloc_aligned(found->count, sizeof *order);
    if (!order)
        return fail_memory(err);
    for (size_t i = 0; i < found->count; i++)
        order[i] = id_list_at(found, i);
    qsort((void *)order, found->count, sizeof *order, compare_naturally);
    annvil_status status = ANNVIL_OK;
    for (size_t i = 0; i < found->count && !status; i++)
        status = id_list_add(files, order[i], strlen(order[i]), err);
    free((void *)order);
    return status;
}

static const char *extension_of(const char *path) {
    const char *dot = strrchr(path_name(path), '.');
    return dot && !isdigit((unsigned char)dot[1]) ? dot : "";
}

static bool is_named_apart(const char *path) {
    return fnmatch("*@(quer|test|valid|truth|neighbo)*", path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Taking the queries for one more shard, or missing a shard, would shift every later row number. */
static annvil_status check_belong_together(const char *path, const id_list *files,
                                           annvil_error *err) {
    if (!files->text)
        return fail(err, ANNVIL_E_IO, "%s: names no files of vectors; check the path", path);
    const char *first = id_list_at(files, 0), *of = strstr(path_name(first), "-of-");
    const size_t within = strcmp(path, ".") == 0 ? 0 : strlen(path);
    for (size_t i = 1; i < files->count; i++) {
        const char *other = id_list_at(files, i);
        if (strcasecmp(extension_of(first), extension_of(other)) != 0 ||
            (path_is_folder(path) &&
             is_named_apart(first + within) != is_named_apart(other + within)))
            return fail(err, ANNVIL_E_FORMAT,
                        "%s: %s and %s do not look like shards of one set; pick the shards with a "
                        "quoted glob",
                        path, first, other);
    }
    uint64_t expected;
    if (of && text_to_u64(of + 4, strspn(of + 4, DIGITS), &expected) && files->count < expected &&
        (path_is_folder(path) || strstr(path, "*-of-*")))
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: is incomplete: it has %zu of %" PRIu64
                    " shards; fetch the rest, or pick these with a quoted glob",
                    path, files->count, expected);
    return ANNVIL_OK;
}

annvil_status shards_list(const char *path, id_list *files, annvil_error *err) {
    id_list found = {0};
    annvil_status status =
        path_is_folder(path) ? add_folder(path, 0, &found, err) : add_matches(path, &found, err);
    if (!status)
        status = add_sorted(&found, files, err);
    id_list_free(&found);
    return status ? status : check_belong_together(path, files, err);
}

bool would_be_a_shard(const char *path, const char *first_shard, const char *output) {
    if (!path_is_folder(path))
        return fnmatch(path, output, FNM_PATHNAME) == 0;
    char *relative = path_relative(path, output);
    const bool inside = relative && strncmp(relative, "../", 3) != 0;
    free(relative);
    return inside && !is_marker(output) &&
           strcasecmp(extension_of(first_shard), extension_of(output)) == 0;
}
