#include "hdf5/read/changes.h"

#include "base/dtype.h"
#include "catalog/lookup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CLAUSES = 20 };

struct list {
    struct hc_text *text;
    size_t count;
};

/* Past the cap, the arguments are not even computed. */
#define NOTE(list, ...)                                                                                      \
    do {                                                                                                     \
        if ((list)->count++ < MAX_CLAUSES) {                                                                 \
            hc_text_printf((list)->text, "; ");                                                              \
            hc_text_printable((list)->text, __VA_ARGS__);                                                    \
        }                                                                                                    \
    } while (0)

bool hc_entries_agree(const h5ckpt_entry *entry, const h5ckpt_entry *saved)
{
    return saved && !entry->problem && entry->dtype == saved->dtype && entry->size == saved->size &&
           hc_shape_equal(entry->rank, entry->shape, saved->rank, saved->shape);
}

static void note_change(struct list *list, const h5ckpt_entry *entry, const h5ckpt_entry *saved)
{
    const uint64_t *checksums = entry->n_pieces ? entry->pieces->checksums : NULL;
    const char *unchecked = checksums ? "" : ", and has no checksums";
    struct hc_label key = hc_key_label(entry);
    if (!saved)
        NOTE(list, "tensor %s is new%s", key.text, unchecked);
    else if (entry->problem)
        NOTE(list, "tensor %s cannot be read: %s", key.text, entry->problem->message);
    else if (!hc_entries_agree(entry, saved))
        NOTE(list, "tensor %s was %s of %" PRIu64 " bytes, is now %s of %" PRIu64 "%s", key.text,
             hc_entry_type_label(saved).text, saved->size, hc_entry_type_label(entry).text, entry->size,
             unchecked);
    else if (entry->n_pieces && entry->size && checksums != saved->pieces->checksums)
        NOTE(list, "tensor %s now shows another of the saved tensors", key.text);
    else if (strcmp(key.text, hc_key_label(saved).text) != 0)
        NOTE(list, "tensor %s was saved as %s", key.text, hc_key_label(saved).text);
}

/* Returns how many of the texts are new. */
static size_t note_metadata(struct list *list, const h5ckpt_node *node, const h5ckpt_node *saved)
{
    size_t n_new = 0;
    for (size_t i = 0; i < saved->metadata.count; i++) {
        const struct hc_item *item = &saved->metadata.items[i];
        const char *text = h5ckpt_metadata(node, item->name);
        if (!text || strcmp(text, item->value) != 0)
            NOTE(list, "metadata '%.200s' of %s %s", item->name, hc_node_label(node).text,
                 text ? "has changed" : "is gone");
    }
    for (size_t i = 0; i < node->metadata.count; i++) {
        const char *name = node->metadata.items[i].name;
        if (!h5ckpt_metadata(saved, name)) {
            NOTE(list, "metadata '%.200s' of %s is new", name, hc_node_label(node).text);
            n_new++;
        }
    }
    return n_new;
}

/* Both lists are in the saved order. */
static bool has_same_children(const h5ckpt_node *node, const h5ckpt_node *saved)
{
    bool same = node->children.count == saved->children.count;
    for (size_t i = 0; same && i < node->children.count; i++) {
        const struct hc_item *child = &node->children.items[i], *saved_child = &saved->children.items[i];
        same = !strcmp(child->name, saved_child->name) &&
               ((const h5ckpt_node *)child->value)->id == ((const h5ckpt_node *)saved_child->value)->id;
    }
    return same;
}

/* Returns how many metadata texts are new. A node that is new or gone shows in its parent. */
static size_t note_nodes(struct list *list, const struct hc_catalog *catalog, const struct hc_catalog *saved)
{
    size_t n_new = 0;
    for (size_t id = 0; id < hc_min(catalog->nodes.count, saved->nodes.count); id++) {
        const h5ckpt_node *node = catalog->nodes.items[id], *original = saved->nodes.items[id];
        if (!node || !original)
            continue;
        if (!has_same_children(node, original))
            NOTE(list, "%s has other children", hc_node_label(node).text);
        n_new += note_metadata(list, node, original);
    }
    return n_new;
}

bool hc_changes_list(const struct hc_catalog *catalog, const struct hc_catalog *saved,
                     const h5ckpt_entry *const *originals, struct hc_text *text)
{
    struct list list = {text};
    bool *found = hc_array(saved->entries.count, sizeof *found);
    text->failed |= !found;
    for (size_t i = 0; found && i < catalog->entries.count; i++) {
        note_change(&list, catalog->entries.items[i], originals[i]);
        if (originals[i])
            found[originals[i]->index] = true;
    }
    for (size_t i = 0; found && i < saved->entries.count; i++) {
        if (!found[i])
            NOTE(&list, "tensor %s is gone", hc_key_label(saved->entries.items[i]).text);
    }
    free(found);
    if (!list.count)
        hc_text_printf(text, "; it has the tensors that were saved, and all checksums apply");
    size_t n_new_texts = note_nodes(&list, catalog, saved);
    if (list.count > MAX_CLAUSES)
        hc_text_printf(text, "; and %zu more", list.count - MAX_CLAUSES);
    return n_new_texts && n_new_texts == list.count;
}
