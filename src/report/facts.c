#include "report/facts.h"

#include "base/text.h"

#include <string.h>

static void value_cell(page *p, json_t *value) {
    char members[200] = "", member[80];
    const char *name;
    json_t *number;
    json_object_foreach(value, name, number) {
        if (json_is_string(number))
            snprintf(member, sizeof member, "%s %s", name, json_string_value(number));
        else
            snprintf(member, sizeof member, "%s %.6g", name, json_number_value(number));
        text_list_add(members, sizeof members, member);
    }
    if (json_is_integer(value))
        page_cell(p, "%s", count_label(json_number_value(value)).text);
    else if (json_is_real(value))
        page_cell(p, "%.2f", json_real_value(value));
    else if (json_is_boolean(value))
        page_cell(p, json_is_true(value) ? "yes" : "no");
    else
        page_cell(p, "%s", json_is_string(value) ? json_string_value(value) : members);
}

static void write_sections(page *p, const json_t *record) {
    static const char *const sections[] = {"index", "vectors", "queries", "split"};
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++) {
        json_t *section = json_object_get(record, sections[i]), *value;
        if (!section)
            continue;
        const char *key;
        page_column(p, true, "%s", sections[i]);
        page_column(p, true, "%s", "");
        json_object_foreach(section, key, value) {
            if (json_is_null(value) || (json_is_object(value) && json_object_size(value) == 0))
                continue;
            char name[64];
            snprintf(name, sizeof name, "%s", key);
            for (char *c = strchr(name, '_'); c; c = strchr(c, '_'))
                *c = ' ';
            page_cell(p, "  %s", name);
            value_cell(p, value);
        }
        page_end_table(p);
    }
}

void write_fact_sheet(page *p, const json_t *record) {
    const char *command = json_string_at(record, "command");
    if (strcmp(command, "data list") == 0)
        write_set_list(p, record);
    else if (strcmp(command, "data fetch") == 0)
        write_fetched_set(p, record);
    else
        write_sections(p, record);
}
