#include "format/hdf5/reconcile.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "format/hdf5/changes.h"
#include "format/hdf5/pieces.h"

#include <stdlib.h>
#include <string.h>

/* Without an index, this many ids may be unused. */
enum { MOST_HOLES = 1 << 20 };

struct reconciling {
    struct hc_catalog *catalog;
    const struct hc_catalog *saved;
    struct hc_match *matches; /* in the order of the walk, so a node's parent comes before it */
    size_t count;
    size_t id_limit;
    uint32_t *claimants; /* by id: how many groups have it */
};

struct ranked {
    size_t rank;
    struct hc_item item;
};

static int by_rank(const void *a, const void *b)
{
    return hc_order(((const struct ranked *)a)->rank, ((const struct ranked *)b)->rank);
}

/* Puts first what `saved_names` has, in its order. */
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
    /* A new list, since the old one's index knows the old positions. */
    *names = (struct hc_names){0};
    bool made = hc_names_reserve(&node->catalog->store, names, count);
    for (size_t i = 0; made && i < count; i++)
        made = hc_names_append(&node->catalog->store, names, ranked[i].item.name, ranked[i].item.value);
    free(ranked);
    return made ? H5CKPT_OK : hc_nomem(err);
}

static bool is_sole_claimant(const struct reconciling *work, const struct hc_match *match)
{
    return match->claim > 0 && work->claimants[match->claim] == 1;
}

static h5ckpt_status match_node(struct reconciling *work, struct hc_match *match, h5ckpt_error **err)
{
    h5ckpt_node *node = match->node;
    const h5ckpt_node *saved = hc_catalog_root(work->saved);
    if (node->parent) {
        const h5ckpt_node *saved_parent = work->matches[node->parent->id].saved;
        saved = saved_parent ? hc_find_child(saved_parent, node->name, SIZE_MAX) : NULL;
    }
    if (!saved && is_sole_claimant(work, match))
        saved = work->saved->nodes.items[match->claim];
    match->saved = saved;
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
        next = hc_max(next, (uint64_t)(work->matches[i].claim + 1));
    if (!HC_RESERVE(&work->catalog->nodes, next + work->count))
        return hc_nomem(err);
    h5ckpt_node **nodes = work->catalog->nodes.items;
    memset(nodes + 1, 0, (next - 1) * sizeof(h5ckpt_node *));
    for (struct hc_match *match = work->matches + 1; match < work->matches + work->count; match++) {
        bool in_place = match->saved && match->saved->id == match->claim && !nodes[match->claim];
        size_t id = in_place || is_sole_claimant(work, match) ? (size_t)match->claim : next++;
        nodes[id] = match->node;
        match->node->id = (uint32_t)id;
    }
    work->catalog->nodes.count = next;
    return H5CKPT_OK;
}

static const h5ckpt_entry *origin(const h5ckpt_entry *entry)
{
    return entry->same_as ? entry->same_as : entry;
}

/* The saved tensor whose checksums apply to an entry, by index, or NULL. */
static const h5ckpt_entry **find_vouchers(const struct reconciling *work)
{
    const h5ckpt_entry **vouchers = hc_array(work->catalog->entries.count, sizeof(h5ckpt_entry *));
    for (const struct hc_match *match = work->matches; vouchers && match < work->matches + work->count;
         match++) {
        for (size_t i = 0; i < match->node->entries.count; i++) {
            const h5ckpt_entry *entry = match->node->entries.items[i].value,
                               *saved = hc_saved_entry(match, i);
            /* A virtual dataset has no context: it came with its pieces in the parts, and their checksums. */
            if (hc_entries_agree(entry, saved) && entry->n_pieces && entry->pieces->context)
                vouchers[entry->index] = origin(saved);
        }
    }
    return vouchers;
}

static h5ckpt_status apply_checksums(struct reconciling *work, h5ckpt_error **err)
{
    h5ckpt_entry **entries = work->catalog->entries.items;
    size_t count = work->catalog->entries.count;
    const h5ckpt_entry **vouchers = find_vouchers(work);
    if (!vouchers)
        return hc_nomem(err);
    /* Two names that were saved apart, and are now one dataset, each answer to their own checksums. */
    for (size_t i = 0; i < count; i++) {
        const h5ckpt_entry *owner = entries[i]->same_as;
        if (owner && vouchers[i] && !vouchers[owner->index])
            vouchers[owner->index] = vouchers[i];
        if (owner && vouchers[i] && vouchers[i] != vouchers[owner->index])
            entries[i]->same_as = NULL;
    }
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < count; i++) {
        if (vouchers[i] && !entries[i]->same_as)
            status = hc_pieces_cut_like(entries[i], vouchers[i], err);
    }
    for (size_t i = 0; i < count; i++)
        entries[i]->flags = origin(entries[i])->flags;
    free(vouchers);
    return status ? status : hc_catalog_finish(work->catalog, HC_KEEP_IDS, err);
}

static h5ckpt_status reconcile(struct reconciling *work, const int64_t *claims, h5ckpt_error **err)
{
    for (size_t i = 0; i < work->count; i++) {
        bool possible = i && claims[i] > 0 && (uint64_t)claims[i] < work->id_limit;
        work->matches[i] = (struct hc_match){work->catalog->nodes.items[i], NULL, possible ? claims[i] : -1};
        if (possible)
            work->claimants[claims[i]]++;
    }
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && work->saved && i < work->count; i++)
        status = match_node(work, &work->matches[i], err);
    if (!status)
        status = renumber(work, err);
    if (!status)
        status = hc_catalog_finish(work->catalog, HC_KEEP_IDS, err);
    return status || !work->saved ? status : apply_checksums(work, err);
}

/* In a tree without checksums, damage to a name, type or shape looks like an edit that replaced a saved
 * tensor by a new one. So new tensors are trusted only while every saved one is still there. */
static h5ckpt_status mark_suspects(const struct reconciling *work, h5ckpt_error **err)
{
    bool *found = hc_array(work->saved->entries.count, sizeof *found);
    if (!found)
        return hc_nomem(err);
    size_t n_missing = work->saved->entries.count;
    for (const struct hc_match *match = work->matches; match < work->matches + work->count; match++) {
        for (size_t i = 0; i < match->node->entries.count; i++) {
            const h5ckpt_entry *saved = hc_saved_entry(match, i);
            if (hc_entries_agree(match->node->entries.items[i].value, saved) && !found[saved->index]) {
                found[saved->index] = true;
                n_missing--;
            }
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

h5ckpt_status hc_reconcile(struct hc_catalog *catalog, const struct hc_catalog *saved, const int64_t *claims,
                           bool tree_has_checksums, struct hc_text *changes, h5ckpt_error **err)
{
    struct reconciling work = {catalog, saved, .count = catalog->nodes.count};
    work.id_limit = saved ? saved->nodes.count : work.count + MOST_HOLES;
    work.matches = hc_array(work.count, sizeof *work.matches);
    work.claimants = hc_array(work.id_limit, sizeof *work.claimants);
    h5ckpt_status status = work.matches && work.claimants ? reconcile(&work, claims, err) : hc_nomem(err);
    if (!status && saved && !tree_has_checksums)
        status = mark_suspects(&work, err);
    if (!status)
        hc_changes_list(work.matches, work.count, saved, changes);
    free(work.matches);
    free(work.claimants);
    return status;
}
