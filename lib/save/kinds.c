#include "save/kinds.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "save/json_items.h"
#include "save/outlines.h"

#include <string.h>

/* These take NULL, so that they can be chained. */

static const char *outline_of(const h5ckpt_node *node)
{
    const char *text = node ? h5ckpt_metadata(node, HC_OUTLINE) : NULL;
    return text ? hc_json_as_object(text) : NULL;
}

static bool begins_with(const char *value, const char *start)
{
    return value && !strncmp(value, start, strlen(start));
}

static const char *member_of(const char *object, const char *quoted_name)
{
    for (struct hc_json_item item = {0}; begins_with(object, "{") && hc_json_next(object, &item);) {
        if (begins_with(item.name.start, quoted_name))
            return item.value.start;
    }
    return NULL;
}

static bool is_array_kind(const char *kind)
{
    const char *as = *kind == '{' ? member_of(kind, "\"as\"") : kind;
    return begins_with(as, "\"numpy\"") || begins_with(as, "\"torch\"");
}

/* Cuts `name` at its dots. */
static const h5ckpt_entry *follow_name(const h5ckpt_node *node, char *name)
{
    for (char *dot; node && (dot = strchr(name, '.')); name = dot + 1) {
        *dot = '\0';
        node = hc_find_child(node, name, SIZE_MAX);
    }
    return node ? hc_find_entry(node, name, SIZE_MAX) : NULL;
}

h5ckpt_status hc_find_python_numbers(const struct hc_catalog *catalog, struct hc_map *numbers,
                                     h5ckpt_error **err)
{
    struct hc_text name = {0};
    bool fine = true;
    for (size_t id = 0; fine && id < catalog->nodes.count; id++) {
        const h5ckpt_node *node = catalog->nodes.items[id];
        const char *kinds = member_of(outline_of(node), "\"kinds\"");
        for (struct hc_json_item item = {0}; fine && begins_with(kinds, "{") && hc_json_next(kinds, &item);) {
            if (is_array_kind(item.value.start))
                continue;
            hc_json_spell_name(item.name, &name);
            uintptr_t entry =
                (uintptr_t)follow_name(node, name.length && !name.failed ? name.data : (char[]){""});
            fine = !name.failed && (hc_map_find(numbers, &entry, sizeof entry, NULL) ||
                                    hc_map_add(numbers, &entry, sizeof entry, 0));
        }
    }
    hc_text_free(&name);
    return fine ? H5CKPT_OK : hc_nomem(err);
}

struct inheritance {
    const h5ckpt_node *top;
    struct hc_text kinds; /* members, each after a comma */
    struct hc_text name;
};

/* If the key leads from `holder` through the top, what is left of it there has this kind. */
static void inherit(struct inheritance *work, const h5ckpt_node *holder, struct hc_json_span key,
                    struct hc_json_span kind)
{
    if (*key.start != '"' || !hc_json_spell_name(key, &work->name) || !work->name.length || work->name.failed)
        return;
    const char *rest = key.start;
    for (char *name = work->name.data, *dot; holder && holder != work->top; name = dot + 1) {
        rest = memchr(rest + 1, '.', (size_t)(key.end - rest - 1));
        if (!rest || !(dot = strchr(name, '.')))
            return;
        *dot = '\0';
        holder = hc_find_child(holder, name, SIZE_MAX);
    }
    if (!holder)
        return;
    hc_text_add(&work->kinds, ",\"", 2);
    hc_text_add(&work->kinds, rest + 1, (size_t)(key.end - rest - 1));
    hc_text_add(&work->kinds, ":", 1);
    hc_text_add(&work->kinds, kind.start, (size_t)(kind.end - kind.start));
}

h5ckpt_status hc_inherit_kinds(h5ckpt_node *copy, const h5ckpt_node *top, h5ckpt_error **err)
{
    static const char torch[] = "\"torch\"";
    struct inheritance work = {top};
    bool are_all_torch = false;
    for (const h5ckpt_node *holder = top->parent; holder; holder = holder->parent) {
        const char *outline = outline_of(holder), *keys = member_of(outline, "\"keys\""),
                   *kinds = member_of(outline, "\"kinds\"");
        bool is_torch = begins_with(member_of(outline, "\"arrays\""), torch);
        are_all_torch |= is_torch && (member_of(outline, "\"dotted\"") || member_of(outline, "\"below\""));
        /* Of two members with one name, the later counts. */
        for (struct hc_json_item key = {0}; is_torch && begins_with(keys, "[") && hc_json_next(keys, &key);)
            inherit(&work, holder, key.value, (struct hc_json_span){torch, torch + strlen(torch)});
        for (struct hc_json_item item = {0}; begins_with(kinds, "{") && hc_json_next(kinds, &item);)
            inherit(&work, holder, item.name, item.value);
    }
    struct hc_text text = {0};
    if (are_all_torch || work.kinds.length)
        hc_text_printf(&text, "{%s\"kinds\":{%s},\"below\":true}",
                       are_all_torch ? "\"arrays\":\"torch\"," : "",
                       work.kinds.length ? work.kinds.data + 1 : "");
    h5ckpt_status status = text.failed || work.kinds.failed || work.name.failed ? hc_nomem(err)
                           : text.length ? hc_merge_outline(copy, text.data, err)
                                         : H5CKPT_OK;
    hc_text_free(&text);
    hc_text_free(&work.kinds);
    hc_text_free(&work.name);
    return status;
}
