#include "save/outlines.h"

#include "base/error.h"
#include "base/map.h"
#include "catalog/subject.h"
#include "rules/selection.h"
#include "save/json_items.h"

#include <stdlib.h>
#include <string.h>

static void add_span(struct hc_text *text, struct hc_json_span span)
{
    hc_text_add(text, span.start, (size_t)(span.end - span.start));
}

static void add_item(struct hc_text *text, bool is_first, struct hc_json_item item)
{
    hc_text_add(text, ",", !is_first);
    add_span(text, item.name);
    hc_text_add(text, ":", item.name.end > item.name.start);
    add_span(text, item.value);
}

/* Two arrays of keys, of which the later adds its new ones; or two objects, of which the later's members win.
 */
static void add_joined(struct hc_text *text, const char *own, const char *later)
{
    HC_VECTOR(struct hc_json_item) items = {0};
    struct hc_map positions = {0};
    struct hc_text name = {0};
    bool is_object = *own == '{';
    for (int is_later = 0; is_later < 2; is_later++) {
        for (struct hc_json_item item = {0}; !text->failed && hc_json_next(is_later ? later : own, &item);) {
            size_t position;
            bool is_named = hc_json_spell_name(is_object ? item.name : item.value, &name);
            bool is_new = is_named && !hc_map_find(&positions, hc_text_string(&name), name.length, &position);
            text->failed = name.failed || (is_new && !hc_map_add(&positions, hc_text_string(&name),
                                                                 name.length, items.count));
            if (is_new || !is_later)
                text->failed |= !HC_APPEND(&items, item);
            else if (is_object && position < items.count)
                items.items[position] = item;
        }
    }
    hc_text_add(text, own, 1);
    for (size_t i = 0; i < items.count; i++)
        add_item(text, !i, items.items[i]);
    hc_text_add(text, is_object ? "}" : "]", 1);
    free(items.items);
    hc_map_free(&positions);
    hc_text_free(&name);
}

static const char *const merged_members[] = {"\"length\"", "\"arrays\"", "\"keys\"", "\"kinds\"",
                                             "\"values\""};

/* The position in merged_members, or their count. */
static size_t member_number(struct hc_json_item item)
{
    size_t i = 0;
    while (i < HC_COUNT(merged_members) &&
           strncmp(item.name.start, merged_members[i], strlen(merged_members[i])) != 0)
        i++;
    return i;
}

static void add_merged(struct hc_text *text, const char *own, const char *later)
{
    struct hc_json_item pending[HC_COUNT(merged_members)] = {0};
    for (struct hc_json_item item = {0}; hc_json_next(later, &item);) {
        if (member_number(item) < HC_COUNT(pending))
            pending[member_number(item)] = item;
    }
    hc_text_add(text, "{", 1);
    for (struct hc_json_item item = {0}; hc_json_next(own, &item);) {
        size_t number = member_number(item);
        const char *first = item.value.start,
                   *second = number < HC_COUNT(pending) ? pending[number].value.start : NULL;
        bool joins = second && *first == *second && (*first == '{' || *first == '[');
        bool is_longer = second && strtoll(second, NULL, 10) > strtoll(first, NULL, 10);
        struct hc_json_item name_alone = {item.name, {first, first}};
        add_item(text, text->length == 1, joins ? name_alone : is_longer ? pending[number] : item);
        if (joins)
            add_joined(text, first, second);
        if (second)
            pending[number].value.start = NULL;
    }
    for (size_t i = 0; i < HC_COUNT(pending); i++) {
        if (pending[i].value.start)
            add_item(text, text->length == 1, pending[i]);
    }
    hc_text_add(text, "}", 1);
}

h5ckpt_status hc_merge_outline(h5ckpt_node *node, const char *later, h5ckpt_error **err)
{
    const char *own = h5ckpt_metadata(node, HC_OUTLINE);
    if (!own)
        return hc_node_add_metadata(node, HC_OUTLINE, later, err);
    if (!strcmp(own, later) || !(own = hc_json_as_object(own)) || !(later = hc_json_as_object(later)))
        return H5CKPT_OK;
    struct hc_text text = {0};
    add_merged(&text, own, later);
    h5ckpt_status status = text.failed ? hc_nomem(err) : hc_put_metadata(node, HC_OUTLINE, text.data, err);
    hc_text_free(&text);
    return status;
}

h5ckpt_status hc_unmark_bytes(const h5ckpt_entry *entry, h5ckpt_error **err)
{
    char *name = hc_format("%s" HC_BYTES_SUFFIX, entry->name);
    h5ckpt_status status = !name ? hc_nomem(err)
                           : h5ckpt_metadata(entry->node, name)
                               ? hc_put_metadata(entry->node, name, "false", err)
                               : H5CKPT_OK;
    free(name);
    return status;
}
