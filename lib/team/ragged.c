#include "team/ragged.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/map.h"
#include "catalog/lookup.h"
#include "graph/graph.h"
#include "team/team.h"

#include <stdlib.h>

/* One rank's rows of one tensor. Rank 0 fills in the last two. */
struct rows {
    uint64_t key_hash, count, first, total;
};

typedef HC_VECTOR(struct rows) rows_list;

struct ragged_cursor {
    const h5ckpt_graph *graph;
    size_t node, entry;
};

static h5ckpt_entry *next_ragged(struct ragged_cursor *at)
{
    for (; at->graph->has_ragged && at->node < at->graph->catalog.nodes.count; at->node++, at->entry = 0) {
        const struct hc_names *entries = &at->graph->catalog.nodes.items[at->node]->entries;
        while (at->entry < entries->count) {
            h5ckpt_entry *entry = entries->items[at->entry++].value;
            if (entry->flags & H5CKPT_TENSOR_RAGGED)
                return entry;
        }
    }
    return NULL;
}

static h5ckpt_status place(h5ckpt_entry *entry, struct rows rows, bool is_shard, h5ckpt_error **err)
{
    uint64_t *shape = hc_binding_of(entry)->shape, before = shape[0], size;
    shape[0] = rows.total;
    if (!hc_shape_bytes(entry->rank, shape, h5ckpt_dtype_size(entry->dtype), &size)) {
        shape[0] = before;
        return hc_fail(err, H5CKPT_ERR_LIMIT, "%s: the size of all ranks' rows overflows",
                       hc_key_label(entry).text);
    }
    /* A team's plan is never used again, and one that was made alone still suits when it is alone again. */
    entry->size = size;
    entry->flags = is_shard ? entry->flags | HC_SHARDED : entry->flags & ~HC_SHARDED;
    *(uint64_t *)entry->pieces->box.offset = rows.first;
    return H5CKPT_OK;
}

static h5ckpt_status list_rows(const h5ckpt_graph *graph, rows_list *list, h5ckpt_error **err)
{
    struct hc_text key = {0};
    struct ragged_cursor at = {graph};
    bool is_listed = true;
    for (const h5ckpt_entry *entry; is_listed && (entry = next_ragged(&at));) {
        hc_text_clear(&key);
        hc_text_add_key(&key, entry);
        is_listed = !key.failed && HC_APPEND(list, (struct rows){XXH3_64bits(key.data, key.length),
                                                                 entry->pieces->box.extent[0]});
    }
    hc_text_free(&key);
    return is_listed ? H5CKPT_OK : hc_nomem(err);
}

/* A tensor's first holder keeps its running total. */
static h5ckpt_status add_up(struct rows *all, size_t count, h5ckpt_error **err)
{
    struct hc_map holders = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0, holder = 0; !status && i < count; holder = ++i) {
        if (!hc_map_find(&holders, &all[i].key_hash, sizeof(uint64_t), &holder) &&
            !hc_map_add(&holders, &all[i].key_hash, sizeof(uint64_t), holder = i))
            status = hc_nomem(err);
        all[i].first = all[holder].total;
        if (__builtin_add_overflow(all[i].first, all[i].count, &all[holder].total))
            status = hc_fail(err, H5CKPT_ERR_LIMIT, "the number of rows of a ragged tensor overflows");
    }
    for (size_t i = 0, holder; !status && i < count; i++) {
        if (hc_map_find(&holders, &all[i].key_hash, sizeof(uint64_t), &holder))
            all[i].total = all[holder].total;
    }
    hc_map_free(&holders);
    return status;
}

/* Leaves in *all, for free(), the rows of every rank. This one's begin at *own. */
static h5ckpt_status exchange(const h5ckpt_team *team, const rows_list *list, void **all, size_t *own,
                              h5ckpt_error **err)
{
    char *gathered;
    uint64_t *sizes, size = 0;
    h5ckpt_status status = hc_team_gather(team, list->items ? (const void *)list->items : "",
                                          list->count * sizeof *list->items, &gathered, &sizes, err);
    for (uint32_t rank = 0; !status && rank < team->size; size += sizes[rank++])
        *own = rank == team->rank ? size / sizeof(struct rows) : *own;
    free(sizes);
    *all = hc_team_leads(team) ? gathered : NULL;
    if (!*all)
        free(gathered);
    if (!status)
        status = hc_team_agree(team, *all ? add_up(*all, size / sizeof(struct rows), err) : H5CKPT_OK, err);
    return status ? status : hc_team_share(team, all, &size, err);
}

static h5ckpt_status join_across(const h5ckpt_team *team, h5ckpt_graph *graph, h5ckpt_error **err)
{
    rows_list list = {0};
    void *all = NULL;
    size_t own = 0;
    h5ckpt_status status = hc_team_agree(team, list_rows(graph, &list, err), err);
    if (!status)
        status = exchange(team, &list, &all, &own, err);
    struct ragged_cursor at = {graph};
    for (h5ckpt_entry *entry; !status && (entry = next_ragged(&at));)
        status = place(entry, ((const struct rows *)all)[own++], true, err);
    free(list.items);
    free(all);
    return hc_team_agree(team, status, err);
}

h5ckpt_status hc_join_rows(const h5ckpt_team *team, h5ckpt_graph *graph, h5ckpt_error **err)
{
    uint64_t any_is_ragged = graph->has_ragged;
    h5ckpt_status status = hc_team_maximum(team, &any_is_ragged, 1, err);
    if (!status && any_is_ragged && team && team->size > 1)
        return join_across(team, graph, err);
    struct ragged_cursor at = {graph};
    for (h5ckpt_entry *entry; !status && (entry = next_ragged(&at));)
        status = place(entry, (struct rows){.total = entry->pieces->box.extent[0]}, false, err);
    return status;
}
