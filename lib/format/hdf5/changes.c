#include "format/hdf5/changes.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/path.h"
#include "catalog/lookup.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LINES = 20 };

struct list {
    struct hc_text *text;
    size_t count;
};

/* Past the cap, the arguments are not even computed. */
#define NOTE(list, ...)                                                                                      \
    do {                                                                                                     \
        if ((list)->count++ < MOST_LINES) {                                                                  \
            hc_text_printf((list)->text, "; ");                                                              \
            hc_text_printable((list)->text, __VA_ARGS__);                                                    \
        }                                                                                                    \
    } while (0)

static const void *find(const h5ckpt_node *node, const struct hc_names *names, const char *name, size_t hint)
{
    const struct hc_item *item = hc_names_find(&node->catalog->store, names, name, hint);
    return item ? item->value : NULL;
}

const h5ckpt_entry *hc_saved_entry(const struct hc_match *match, size_t position)
{
    return match->saved ? hc_find_entry(match->saved, match->node->entries.items[position].name, position)
                        : NULL;
}

bool hc_entries_agree(const h5ckpt_entry *entry, const h5ckpt_entry *saved)
{
    return saved && !entry->problem && entry->dtype == saved->dtype && entry->size == saved->size &&
           hc_shape_equal(entry->rank, entry->shape, saved->rank, saved->shape);
}

static void list_tensors(struct list *list, const struct hc_match *match)
{
    for (size_t i = 0; i < match->node->entries.count; i++) {
        const h5ckpt_entry *entry = match->node->entries.items[i].value, *saved = hc_saved_entry(match, i);
        const struct hc_piece *first = entry->n_pieces ? entry->pieces : NULL;
        const char *unchecked = first && first->checksums ? "" : ", and has no checksums";
        if (!saved)
            NOTE(list, "tensor %s is new%s", hc_key_label(entry).text, unchecked);
        else if (entry->problem)
            NOTE(list, "tensor %s cannot be read: %s", hc_key_label(entry).text, entry->problem->message);
        else if (!hc_entries_agree(entry, saved))
            NOTE(list, "tensor %s was %s of %" PRIu64 " bytes, is now %s of %" PRIu64 "%s",
                 hc_key_label(entry).text, hc_entry_type_label(saved).text, saved->size,
                 hc_entry_type_label(entry).text, entry->size, unchecked);
        else if (first && entry->size && first->checksums != saved->pieces->checksums)
            NOTE(list, "tensor %s now shows another of the saved tensors", hc_key_label(entry).text);
    }
}

static struct hc_label edge_label(const h5ckpt_node *parent, const char *name)
{
    struct hc_label label = parent->depth ? hc_node_label(parent) : (struct hc_label){""};
    size_t length = strlen(label.text);
    if (length)
        hc_clip_put(label.text, sizeof label.text, length++, "/", 1);
    hc_clip_end(label.text, sizeof label.text, hc_escape_at(name, label.text, sizeof label.text, length));
    return label;
}

static void list_edges(struct list *list, const struct hc_match *match, const struct hc_catalog *saved)
{
    const h5ckpt_node *node = match->node;
    for (size_t i = 0; i < node->children.count; i++) {
        const char *name = node->children.items[i].name;
        const h5ckpt_node *child = node->children.items[i].value;
        const h5ckpt_node *before = match->saved ? hc_find_child(match->saved, name, i) : NULL;
        if (before && before->id != child->id)
            NOTE(list, "%s was node %" PRIu32 ", is now node %" PRIu32, edge_label(node, name).text,
                 before->id, child->id);
        else if (!before && child->id < saved->nodes.count && saved->nodes.items[child->id])
            NOTE(list, "%s now leads to node %" PRIu32 ", which was saved as %s", edge_label(node, name).text,
                 child->id, hc_node_label(saved->nodes.items[child->id]).text);
        else if (!before)
            NOTE(list, "%s is new, as node %" PRIu32, edge_label(node, name).text, child->id);
    }
}

static void list_metadata(struct list *list, const h5ckpt_node *node, const h5ckpt_node *saved)
{
    for (size_t i = 0; i < node->metadata.count; i++) {
        const char *name = node->metadata.items[i].name, *before = find(saved, &saved->metadata, name, i);
        if (!before || strcmp(before, node->metadata.items[i].value) != 0)
            NOTE(list, "metadata '%.200s' of %s %s", name, hc_node_label(node).text,
                 before ? "has changed" : "is new");
    }
}

static void list_losses(struct list *list, const h5ckpt_node *node, const h5ckpt_node *saved)
{
    for (size_t i = 0; i < saved->entries.count; i++) {
        if (!hc_find_entry(node, saved->entries.items[i].name, i))
            NOTE(list, "tensor %s is gone", hc_key_label(saved->entries.items[i].value).text);
    }
    for (size_t i = 0; i < saved->children.count; i++) {
        const char *name = saved->children.items[i].name;
        if (!hc_find_child(node, name, i))
            NOTE(list, "%s is gone", edge_label(saved, name).text);
    }
    for (size_t i = 0; i < saved->metadata.count; i++) {
        const char *name = saved->metadata.items[i].name;
        if (!find(node, &node->metadata, name, i))
            NOTE(list, "metadata '%.200s' of %s is gone", name, hc_node_label(saved).text);
    }
}

static void list_differences(struct list *list, const struct hc_match *matches, size_t count,
                             const struct hc_catalog *saved)
{
    bool *searched = hc_array(saved->nodes.count, sizeof *searched);
    list->text->failed |= !searched;
    /* Tensors come first, since those without checksums matter most. */
    for (size_t i = 0; i < count; i++)
        list_tensors(list, &matches[i]);
    for (const struct hc_match *match = matches; searched && match < matches + count; match++) {
        list_edges(list, match, saved);
        if (!match->saved)
            continue;
        list_metadata(list, match->node, match->saved);
        if (!searched[match->saved->id])
            list_losses(list, match->node, match->saved);
        searched[match->saved->id] = true;
    }
    free(searched);
    if (!list->count)
        NOTE(list, "its nodes, tensors and metadata agree with its index, and all checksums apply");
}

void hc_changes_list(const struct hc_match *matches, size_t count, const struct hc_catalog *saved,
                     struct hc_text *text)
{
    struct list list = {text};
    if (saved)
        list_differences(&list, matches, count, saved);
    else
        NOTE(&list, "%s, so no tensor has checksums", matches->node->catalog->checksums_lost);
    for (size_t i = 1; !saved && i < count; i++) {
        if (matches[i].claim != matches[i].node->id)
            NOTE(&list, "%s has no id of its own, and is now node %" PRIu32,
                 hc_node_label(matches[i].node).text, matches[i].node->id);
    }
    if (list.count > MOST_LINES)
        hc_text_printf(text, "; and %zu more", list.count - MOST_LINES);
}
