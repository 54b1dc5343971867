#include "restore/targets.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "graph/graph.h"
#include "restore/match.h"
#include "restore/pairing.h"

#include <stdlib.h>

/* The saved node of a target, with the reason if there is none. */
static h5ckpt_status find_saved(const h5ckpt_file *file, const h5ckpt_target *target, h5ckpt_id *id,
                                h5ckpt_error **err)
{
    *id = target->id;
    if (!hc_graph_of(target->node))
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "node %" PRId64 ": the target's node is NULL, or not a graph's", *id);
    if (*id == H5CKPT_ID_OF_PATH && !target->path)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a target has H5CKPT_ID_OF_PATH, but its path is NULL");
    if (*id == H5CKPT_ID_OF_PATH) {
        h5ckpt_status status = h5ckpt_find_node(file, target->path, id, err);
        return status == H5CKPT_ERR_NOT_FOUND ? H5CKPT_ERR_NO_SUCH_NODE : status;
    }
    const h5ckpt_node *saved = h5ckpt_file_node(file, *id);
    if (!saved)
        return hc_fail(err, H5CKPT_ERR_NO_SUCH_NODE,
                       "node %" PRId64 ": no such node; the checkpoint's ids run from 0 to %zu", *id,
                       h5ckpt_file_node_count(file) - 1);
    h5ckpt_id real_id = *id;
    h5ckpt_status status = target->path ? h5ckpt_find_node(file, target->path, &real_id, NULL) : H5CKPT_OK;
    if (status == H5CKPT_ERR_NOT_FOUND)
        return hc_fail(err, H5CKPT_ERR_WRONG_NODE, "node %" PRId64 " is %s, and there is no node %.700s", *id,
                       hc_node_label(saved).text, target->path);
    if (status == H5CKPT_ERR_DUPLICATE)
        return h5ckpt_find_node(file, target->path, &real_id, err);
    if (status)
        return hc_nomem(err);
    if (real_id != *id)
        return hc_fail(err, H5CKPT_ERR_WRONG_NODE, "node %" PRId64 " is %s, but %.700s is node %" PRId64, *id,
                       hc_node_label(saved).text, target->path, real_id);
    return H5CKPT_OK;
}

static void report_target(struct hc_matcher *matcher, const h5ckpt_target *target)
{
    h5ckpt_error *error = NULL;
    struct hc_finding finding = {.key = target->path};
    finding.status = find_saved(matcher->file, target, &finding.node, &error);
    struct hc_label real_path;
    if (finding.status == H5CKPT_ERR_WRONG_NODE) {
        real_path = hc_node_label(h5ckpt_file_node(matcher->file, target->id));
        finding.expected = target->path;
        finding.found = real_path.text;
    }
    if (hc_matcher_allocated(matcher, finding.status && finding.status != H5CKPT_ERR_NOMEM))
        hc_report_add(matcher->report, finding, "%s", h5ckpt_error_message(error));
    h5ckpt_error_free(error);
}

/* The first node below `top` that has a tensor, or NULL. `seen` keeps several targets from searching the same
 * nodes. */
static const h5ckpt_node *first_with_tensors(struct hc_matcher *matcher, const h5ckpt_node *top,
                                             struct hc_map *seen)
{
    HC_VECTOR(const h5ckpt_node *) queue = {0};
    const h5ckpt_node *found = NULL;
    bool fine = HC_APPEND(&queue, top);
    for (size_t next = 0; fine && !found && next < queue.count; next++) {
        const struct hc_names *children = &queue.items[next]->children;
        for (size_t i = 0; fine && !found && i < children->count; i++) {
            const h5ckpt_node *child = children->items[i].value;
            if (hc_is_above(child, top) || hc_map_find(seen, &child, sizeof(void *), NULL))
                continue;
            found = child->entries.count ? child : NULL;
            fine = HC_APPEND(&queue, child) && hc_map_add(seen, &child, sizeof(void *), 0);
        }
    }
    free(queue.items);
    hc_matcher_allocated(matcher, fine);
    return found;
}

/* Targets that only hold other nodes would succeed and restore nothing. */
static void report_containers(struct hc_matcher *matcher, const h5ckpt_target *targets, size_t count)
{
    bool idle = !(matcher->flags & H5CKPT_RECURSIVE) && !matcher->report->findings.count;
    for (size_t i = 0; idle && i < count; i++)
        idle = !h5ckpt_entry_count(targets[i].node);
    struct hc_map seen = {0};
    for (size_t i = 0; idle && !matcher->report->out_of_memory && i < count; i++) {
        const h5ckpt_node *found = first_with_tensors(matcher, targets[i].node, &seen);
        h5ckpt_id id;
        if (found && hc_matcher_allocated(matcher, !find_saved(matcher->file, &targets[i], &id, NULL)))
            hc_report_add(
                matcher->report, (struct hc_finding){H5CKPT_ERR_INVALID, false, id},
                "node %" PRId64
                ": the target has no tensors of its own; H5CKPT_RECURSIVE restores those below it, as in %s",
                id, hc_node_label(found).text);
    }
    hc_map_free(&seen);
}

/* Leaves *range empty for a target that repeats an earlier one, which would pair all its tensors again.
 * `seen` is NULL if none can. */
static h5ckpt_status pair_once(struct hc_matcher *matcher, h5ckpt_node *node, h5ckpt_id id,
                               struct hc_map *seen, struct hc_visit_range *range, h5ckpt_error **err)
{
    const uint64_t key[] = {(uintptr_t)node, (uint64_t)id};
    if (seen && hc_map_find(seen, key, sizeof key, NULL)) {
        *range = (struct hc_visit_range){1, 1};
        return H5CKPT_OK;
    }
    return !seen || hc_map_add(seen, key, sizeof key, 0) ? hc_pair_nodes(matcher, node, id, range, err)
                                                         : hc_nomem(err);
}

/* Every hook runs before any tensor is paired, since a hook may replace bindings below its node. */
h5ckpt_status hc_match_targets(struct hc_matcher *matcher, const h5ckpt_target *targets, size_t count,
                               h5ckpt_error **err)
{
    if (!targets)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the list of %zu targets is NULL", count);
    struct hc_visit_range *ranges = hc_array(count, sizeof *ranges);
    h5ckpt_status status = ranges ? H5CKPT_OK : hc_nomem(err);
    struct hc_map seen = {0};
    bool may_repeat = false;
    for (size_t i = 1; i < count; i++)
        may_repeat |= targets[i - 1].id < 0 || targets[i].id <= targets[i - 1].id;
    for (size_t i = 0; !status && i < count; i++) {
        if (hc_graph_of(targets[i].node))
            status = h5ckpt_graph_status(hc_graph_of(targets[i].node), err);
        h5ckpt_id id;
        if (!status && !find_saved(matcher->file, &targets[i], &id, NULL))
            status = pair_once(matcher, targets[i].node, id, may_repeat ? &seen : NULL, &ranges[i], err);
    }
    hc_map_free(&seen);
    for (size_t i = 0; !status && i < count; i++) {
        if (!ranges[i].start)
            report_target(matcher, &targets[i]);
        else if (ranges[i].start < ranges[i].end)
            hc_match_tensors(matcher, ranges[i]);
    }
    if (!status)
        report_containers(matcher, targets, count);
    free(ranges);
    return status;
}
