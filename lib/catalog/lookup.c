#include "catalog/lookup.h"

#include "base/path.h"
#include "catalog/variable.h"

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

h5ckpt_node *hc_follow_path(const h5ckpt_node *node, const char *path)
{
    if (!node || !path)
        return NULL;
    h5ckpt_node *found = node->catalog->nodes.items[node->id];
    for (struct hc_segment segment; found && hc_path_next(&path, &segment);)
        found = follow(found, segment);
    return found;
}

const h5ckpt_entry *hc_follow_key(const h5ckpt_node *node, const char *key)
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

bool hc_is_above(const h5ckpt_node *ancestor, const h5ckpt_node *node)
{
    if (ancestor->depth >= node->depth)
        return false;
    while (node->depth > ancestor->depth)
        node = node->parent;
    return node == ancestor;
}
