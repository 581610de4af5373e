#include "engines/apply_line.h"

#include "base/text.h"

static json_t *code_to_apply(const annvil_index *index, const setting *s, size_t swept) {
    const engine *e = index->engine;
    json_t *line = json_sprintf("%s%u%s", e->apply[0], s->values[swept], e->apply[1]);
    for (size_t slot = 0; slot < MAX_PARAMETERS && line; slot++) {
        const parameter *p = &e->parameters[slot];
        const uint32_t value = s->values[slot];
        if (!p->apply[0] || value == index->usual.values[slot])
            continue;
        json_t *longer =
            json_sprintf("%s %s%s%s", json_string_value(line), p->apply[0],
                         p->words ? p->words[value - 1] : number_text_of(value).text, p->apply[1]);
        json_decref(line);
        line = longer;
    }
    if (!line || !e->apply[2] || !index->reranks_itself || !s->rerank)
        return line;
    json_t *both =
        json_sprintf("%s; %s%u%s", json_string_value(line), e->apply[2], s->rerank, e->apply[3]);
    json_decref(line);
    return both;
}

json_t *line_to_apply(const annvil_index *index, const setting *s) {
    const engine *e = index->engine;
    const size_t slot = effort_slot(e);
    if (slot == MAX_PARAMETERS)
        return json_null();
    if (e->apply[0])
        return code_to_apply(index, s, slot);
    const char *name = e->parameters[slot].names[0];
    return s->rerank && index->reranks_itself
               ? json_sprintf("--set %s=%u --set rerank=%u", name, s->values[slot], s->rerank)
               : json_sprintf("--set %s=%u", name, s->values[slot]);
}
