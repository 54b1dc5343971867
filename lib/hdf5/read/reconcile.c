#include "hdf5/read/reconcile.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/ties.h"
#include "hdf5/read/changes.h"
#include "hdf5/read/pieces.h"

#include <stdlib.h>
#include <string.h>

/* Without an index, this many ids may be unused. */
enum { MAX_UNUSED_IDS = 1 << 20 };

struct edited_group {
    h5ckpt_node *node;
    const h5ckpt_node *saved; /* the index's node at the same path, or else with the same id; or NULL */
    int64_t stored_id;        /* its node_id attribute, or -1 */
};

struct reconciling {
    struct hc_catalog *catalog;
    const struct hc_catalog *saved;
    struct edited_group *groups; /* in the order of the walk, so a node's parent comes before it */
    size_t count;
    size_t id_limit;
    uint32_t *id_counts;            /* by id: how many groups have it */
    const h5ckpt_entry **originals; /* by entry: the tensor of that name in its node's saved node, or NULL */
};

struct ranked {
    size_t rank;
    struct hc_item item;
};

static int by_rank(const void *a, const void *b)
{
    return hc_order(((const struct ranked *)a)->rank, ((const struct ranked *)b)->rank);
}

/* Puts the names that `saved_names` has first, in the saved order. */
static h5ckpt_status reorder(const h5ckpt_node *node, struct hc_names *names, const h5ckpt_node *saved,
                             const struct hc_names *saved_names, h5ckpt_error **err)
{
    size_t count = names->count;
    if (count < 2)
        return H5CKPT_OK;
    struct ranked *ranked = hc_array(count, sizeof *ranked);
    if (!ranked)
        return hc_nomem(err);
    for (size_t i = 0; i < count; i++) {
        const struct hc_item *found =
            hc_names_find(&saved->catalog->store, saved_names, names->items[i].name, i);
        ranked[i] = (struct ranked){found ? (size_t)(found - saved_names->items) : saved_names->count + i,
                                    names->items[i]};
    }
    qsort(ranked, count, sizeof *ranked, by_rank);
    /* A new list, since the old list's hash index has the old positions. */
    *names = (struct hc_names){0};
    bool made = hc_names_reserve(&node->catalog->store, names, count);
    for (size_t i = 0; made && i < count; i++)
        made = hc_names_append(&node->catalog->store, names, ranked[i].item.name, ranked[i].item.value);
    free(ranked);
    return made ? H5CKPT_OK : hc_nomem(err);
}

static bool has_unique_id(const struct reconciling *work, const struct edited_group *group)
{
    return group->stored_id > 0 && work->id_counts[group->stored_id] == 1;
}

static h5ckpt_status match_node(struct reconciling *work, struct edited_group *group, h5ckpt_error **err)
{
    h5ckpt_node *node = group->node;
    const h5ckpt_node *saved = hc_catalog_root(work->saved);
    if (node->parent) {
        const h5ckpt_node *saved_parent = work->groups[node->parent->id].saved;
        saved = saved_parent ? hc_find_child(saved_parent, node->name, SIZE_MAX) : NULL;
    }
    if (!saved && has_unique_id(work, group))
        saved = work->saved->nodes.items[group->stored_id];
    group->saved = saved;
    if (!saved)
        return H5CKPT_OK;
    h5ckpt_status status = reorder(node, &node->children, saved, &saved->children, err);
    if (!status)
        status = reorder(node, &node->entries, saved, &saved->entries, err);
    return status ? status : reorder(node, &node->metadata, saved, &saved->metadata, err);
}

/* Of several groups with one id, only the one at the saved path keeps it. */
static h5ckpt_status renumber(struct reconciling *work, h5ckpt_error **err)
{
    size_t next = work->saved ? work->id_limit : 1;
    for (size_t i = 0; i < work->count; i++)
        next = hc_max(next, (uint64_t)(work->groups[i].stored_id + 1));
    if (!HC_RESERVE(&work->catalog->nodes, next + work->count))
        return hc_nomem(err);
    h5ckpt_node **nodes = work->catalog->nodes.items;
    memset(nodes + 1, 0, (next - 1) * sizeof(h5ckpt_node *));
    for (struct edited_group *group = work->groups + 1; group < work->groups + work->count; group++) {
        bool in_place = group->saved && group->saved->id == group->stored_id && !nodes[group->stored_id];
        size_t id = in_place || has_unique_id(work, group) ? (size_t)group->stored_id : next++;
        nodes[id] = group->node;
        group->node->id = (uint32_t)id;
    }
    work->catalog->nodes.count = next;
    return H5CKPT_OK;
}

static h5ckpt_status find_originals(struct reconciling *work, h5ckpt_error **err)
{
    work->originals = hc_array(work->catalog->entries.count, sizeof(h5ckpt_entry *));
    if (!work->originals)
        return hc_nomem(err);
    for (const struct edited_group *group = work->groups; group < work->groups + work->count; group++) {
        for (size_t i = 0; group->saved && i < group->node->entries.count; i++) {
            const h5ckpt_entry *entry = group->node->entries.items[i].value;
            work->originals[entry->index] = hc_find_entry(group->saved, entry->name, i);
        }
    }
    return H5CKPT_OK;
}

static h5ckpt_status apply_checksums(struct reconciling *work, h5ckpt_error **err)
{
    h5ckpt_entry **entries = work->catalog->entries.items;
    size_t count = work->catalog->entries.count;
    /* By entry: the saved tensor whose checksums it takes, or NULL. */
    const h5ckpt_entry **sources = hc_array(count, sizeof(h5ckpt_entry *));
    if (!sources)
        return hc_nomem(err);
    for (size_t i = 0; i < count; i++) {
        /* A virtual dataset has no context: it came with its pieces in the parts, and their checksums. */
        if (hc_entries_agree(entries[i], work->originals[i]) && entries[i]->n_pieces &&
            entries[i]->pieces->context)
            sources[i] = hc_entry_origin(work->originals[i]);
    }
    /* Two names that were saved apart, and are now one dataset, are each checked against their own checksums.
     */
    for (size_t i = 0; i < count; i++) {
        const h5ckpt_entry *owner = entries[i]->same_as;
        if (owner && sources[i] && !sources[owner->index])
            sources[owner->index] = sources[i];
        if (owner && sources[i] && sources[i] != sources[owner->index])
            entries[i]->same_as = NULL;
    }
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < count; i++) {
        if (sources[i] && !entries[i]->same_as)
            status = hc_pieces_cut_like(entries[i], sources[i], err);
    }
    for (size_t i = 0; i < count; i++)
        entries[i]->flags = hc_entry_origin(entries[i])->flags;
    free(sources);
    return status ? status : hc_catalog_finish(work->catalog, HC_KEEP_IDS, err);
}

static h5ckpt_status reconcile_nodes(struct reconciling *work, const int64_t *stored_ids, h5ckpt_error **err)
{
    for (size_t i = 0; i < work->count; i++) {
        bool possible = i && stored_ids[i] > 0 && (uint64_t)stored_ids[i] < work->id_limit;
        work->groups[i] =
            (struct edited_group){work->catalog->nodes.items[i], NULL, possible ? stored_ids[i] : -1};
        if (possible)
            work->id_counts[stored_ids[i]]++;
    }
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && work->saved && i < work->count; i++)
        status = match_node(work, &work->groups[i], err);
    if (!status)
        status = renumber(work, err);
    return status ? status : hc_catalog_finish(work->catalog, HC_KEEP_IDS, err);
}

/* In a tree without checksums, damage to a name, type or shape looks like an edit that replaced a saved
 * tensor by a new one. So new tensors are trusted only while every saved one is still there. */
static h5ckpt_status mark_suspects(const struct reconciling *work, h5ckpt_error **err)
{
    bool *found = hc_array(work->saved->entries.count, sizeof *found);
    if (!found)
        return hc_nomem(err);
    size_t n_missing = work->saved->entries.count;
    for (size_t i = 0; i < work->catalog->entries.count; i++) {
        const h5ckpt_entry *saved = work->originals[i];
        if (saved && hc_entries_agree(work->catalog->entries.items[i], saved) && !found[saved->index]) {
            found[saved->index] = true;
            n_missing--;
        }
    }
    free(found);
    for (size_t i = 0; n_missing && i < work->catalog->entries.count; i++) {
        h5ckpt_entry *entry = work->catalog->entries.items[i];
        if (entry->n_pieces && !entry->pieces->checksums)
            entry->flags |= HC_SUSPECT;
    }
    return H5CKPT_OK;
}

static h5ckpt_status reconcile_tensors(struct reconciling *work, bool tree_has_checksums,
                                       struct hc_text *changes, h5ckpt_error **err)
{
    h5ckpt_status status = find_originals(work, err);
    if (!status)
        status = apply_checksums(work, err);
    for (size_t i = 0; !status && i < work->catalog->entries.count; i++)
        work->catalog->entries.items[i]->flags |= work->originals[i] ? 0 : HC_ADDED;
    if (!status && !tree_has_checksums)
        status = mark_suspects(work, err);
    if (!status)
        work->catalog->is_only_annotated =
            hc_changes_list(work->catalog, work->saved, work->originals, changes);
    return status;
}

h5ckpt_status hc_reconcile(struct hc_catalog *catalog, const struct hc_catalog *saved,
                           const int64_t *stored_ids, bool tree_has_checksums, struct hc_text *changes,
                           h5ckpt_error **err)
{
    struct reconciling work = {catalog, saved, .count = catalog->nodes.count};
    work.id_limit = saved ? saved->nodes.count : work.count + MAX_UNUSED_IDS;
    work.groups = hc_array(work.count, sizeof *work.groups);
    work.id_counts = hc_array(work.id_limit, sizeof *work.id_counts);
    h5ckpt_status status =
        work.groups && work.id_counts ? reconcile_nodes(&work, stored_ids, err) : hc_nomem(err);
    if (!status && saved)
        status = reconcile_tensors(&work, tree_has_checksums, changes, err);
    else if (!status)
        hc_text_printable(changes, "; %s, so no tensor has checksums", catalog->checksums_lost);
    free(work.originals);
    free(work.groups);
    free(work.id_counts);
    return status;
}
