#include "catalog/spelling.h"

#include "base/dtype.h"
#include "base/path.h"

#include <string.h>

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
