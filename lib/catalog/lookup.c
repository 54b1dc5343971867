#include "catalog/lookup.h"

#include "base/dtype.h"
#include "base/path.h"

#include <string.h>

static void *find(const h5ckpt_node *node, const struct hc_names *list, const char *name, size_t hint)
{
    const struct hc_item *item = hc_names_find(&node->catalog->store, list, name, hint);
    return item ? item->value : NULL;
}

h5ckpt_node *hc_find_child(const h5ckpt_node *node, const char *name, size_t hint)
{
    return find(node, &node->children, name, hint);
}

h5ckpt_entry *hc_find_entry(const h5ckpt_node *node, const char *name, size_t hint)
{
    return find(node, &node->entries, name, hint);
}

const char *h5ckpt_metadata(const h5ckpt_node *node, const char *name)
{
    return node && name ? find(node, &node->metadata, name, SIZE_MAX) : NULL;
}

static h5ckpt_node *follow(const h5ckpt_node *node, struct hc_segment segment)
{
    struct hc_name name;
    return hc_unescape(segment, &name) ? hc_find_child(node, name.text, SIZE_MAX) : NULL;
}

h5ckpt_node *h5ckpt_find_child(const h5ckpt_node *node, const char *path)
{
    if (!node || !path)
        return NULL;
    h5ckpt_node *found = node->catalog->nodes.items[node->id];
    for (struct hc_segment segment; found && hc_path_next(&path, &segment);)
        found = follow(found, segment);
    return found;
}

const h5ckpt_entry *h5ckpt_find_entry(const h5ckpt_node *node, const char *key)
{
    struct hc_segment segment, next;
    if (!node || !key || !hc_path_next(&key, &segment))
        return NULL;
    for (; node && !hc_segment_is(segment, HC_ATTRIBUTES) && hc_path_next(&key, &next); segment = next)
        node = follow(node, segment);
    /* TensorFlow spells the empty name as nothing after ".ATTRIBUTES/", which leaves an empty segment. */
    if (hc_segment_is(segment, HC_ATTRIBUTES) && hc_path_next(&key, &segment) && hc_path_next(&key, &next))
        return NULL;
    struct hc_name name;
    return node && hc_unescape(segment, &name) ? hc_find_value(node, name.text, SIZE_MAX) : NULL;
}

size_t h5ckpt_node_path(const h5ckpt_node *node, char *out, size_t capacity)
{
    for (const h5ckpt_node *step = node; step && step->parent; step = step->parent) {
        size_t position = step->parent->path_length;
        if (step->parent->depth)
            hc_clip_put(out, capacity, position++, "/", 1);
        hc_escape_at(step->name, out, capacity, position);
    }
    return hc_clip_end(out, capacity, node ? node->path_length : 0);
}

static size_t spell_key(const h5ckpt_entry *entry, const char *infix, char *out, size_t capacity)
{
    if (!entry)
        return hc_clip_end(out, capacity, 0);
    size_t length = h5ckpt_node_path(entry->node, out, capacity);
    if (length)
        hc_clip_put(out, capacity, length++, "/", 1);
    hc_clip_put(out, capacity, length, infix, strlen(infix));
    return hc_clip_end(out, capacity, hc_escape_at(entry->name, out, capacity, length + strlen(infix)));
}

size_t h5ckpt_entry_key(const h5ckpt_entry *entry, char *out, size_t capacity)
{
    return spell_key(entry, HC_ATTRIBUTES "/", out, capacity);
}

void hc_text_add_path(struct hc_text *text, const h5ckpt_node *node)
{
    h5ckpt_node_path(node, hc_text_extend(text, node->path_length), (size_t)node->path_length + 1);
}

void hc_text_add_key(struct hc_text *text, const h5ckpt_entry *entry)
{
    size_t length = h5ckpt_entry_key(entry, NULL, 0);
    h5ckpt_entry_key(entry, hc_text_extend(text, length), length + 1);
}

void hc_text_add_short_key(struct hc_text *text, const h5ckpt_entry *entry)
{
    size_t length = spell_key(entry, "", NULL, 0);
    spell_key(entry, "", hc_text_extend(text, length), length + 1);
}

void hc_text_add_nearest(struct hc_text *text, const h5ckpt_node *from, const char *path)
{
    struct hc_segment segment;
    struct hc_name name;
    while (from && hc_path_next(&path, &segment) && hc_unescape(segment, &name)) {
        if (hc_segment_is(segment, HC_ATTRIBUTES))
            continue;
        size_t distance = SIZE_MAX;
        const struct hc_item *child = hc_names_nearest(&from->children, name.text, &distance);
        bool last = path[strspn(path, "/")] == '\0';
        const struct hc_item *entry =
            last || !child ? hc_names_nearest(&from->entries, name.text, &distance) : NULL;
        if (entry || child)
            hc_path_add(text, entry ? entry->name : child->name);
        from = child && !entry ? child->value : NULL;
    }
}

static void mark_if_cut(struct hc_label *label, size_t length)
{
    if (length >= sizeof label->text)
        memcpy(label->text + sizeof label->text - 4, "...", 4);
}

struct hc_label hc_node_label(const h5ckpt_node *node)
{
    struct hc_label label;
    if (node->depth)
        mark_if_cut(&label, h5ckpt_node_path(node, label.text, sizeof label.text));
    else
        memcpy(label.text, "the root", sizeof "the root");
    return label;
}

struct hc_label hc_key_label(const h5ckpt_entry *entry)
{
    struct hc_label label;
    mark_if_cut(&label, spell_key(entry, "", label.text, sizeof label.text));
    return label;
}

struct hc_label hc_entry_type_label(const h5ckpt_entry *entry)
{
    return hc_type_label(entry->dtype, entry->rank, entry->shape);
}

bool hc_is_above(const h5ckpt_node *ancestor, const h5ckpt_node *node)
{
    if (ancestor->depth >= node->depth)
        return false;
    while (node->depth > ancestor->depth)
        node = node->parent;
    return node == ancestor;
}
