#include "rules/metadata.h"

#include "base/error.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"

#include <stdlib.h>
#include <string.h>

/* Whether a pair of the list, from `pairs` on, has this name. */
static bool is_set_by(const char *const *pairs, const char *name)
{
    for (; pairs && pairs[0] && pairs[1]; pairs += 2) {
        if (!strcmp(*pairs, name))
            return true;
    }
    return false;
}

static h5ckpt_status add_text(struct hc_selecting *work, const h5ckpt_node *source, struct hc_item item,
                              h5ckpt_node *copy, const char *name)
{
    const char *existing = h5ckpt_metadata(copy, name);
    if (existing && !strcmp(existing, item.value))
        return H5CKPT_OK;
    const struct hc_item_filter *filter = work->filter;
    bool passes = true;
    h5ckpt_status status = filter && filter->metadata
                               ? filter->metadata(filter->context, source, item, existing, &passes, work->err)
                               : H5CKPT_OK;
    return status || existing || !passes ? status : hc_node_add_metadata(copy, name, item.value, work->err);
}

static h5ckpt_status copy_text(struct hc_selecting *work, const h5ckpt_node *source, struct hc_item item,
                               h5ckpt_node *copy, const char *name)
{
    bool is_replaced = !copy->id && is_set_by(work->root_metadata, name);
    return work->kept[copy->id] && !is_replaced ? add_text(work, source, item, copy, name) : H5CKPT_OK;
}

static h5ckpt_status follow_tensor(struct hc_selecting *work, struct hc_visit visit, struct hc_item item,
                                   const h5ckpt_entry *tensor)
{
    uint32_t state;
    if (!hc_automaton_step(work->automaton, visit.state, tensor->name, &state))
        return hc_nomem(work->err);
    if (!hc_state_at(work->automaton, state).selected)
        return H5CKPT_OK;
    struct hc_name buffer;
    const char *tensor_name = tensor->name;
    h5ckpt_status status = hc_find_place(work, state, &visit.partner, &tensor_name, &buffer);
    if (status)
        return status;
    char *name = hc_format("%s%s", tensor_name, item.name + strlen(tensor->name));
    status = name ? copy_text(work, visit.node, item, visit.partner, name) : hc_nomem(work->err);
    free(name);
    return status;
}

/* By any path. The subject may be a file's, where the walk is over an overlay with the same ids. */
static h5ckpt_status find_whether_taken(struct hc_selecting *work, struct hc_subject subject, bool *is_taken)
{
    const struct hc_visit *visits = work->walk.visits.items;
    const h5ckpt_node *node = visits[1].node->catalog->nodes.items[subject.node->id];
    *is_taken = false;
    for (uint32_t number = hc_walk_first_visit(&work->walk, node); number && !*is_taken;
         number = visits[number].next) {
        const h5ckpt_node *copy = visits[number].partner;
        uint32_t state = visits[number].state;
        if (subject.entry && !hc_automaton_step(work->automaton, state, subject.entry->name, &state))
            return hc_nomem(work->err);
        *is_taken = copy && (hc_state_at(work->automaton, state).selected ||
                             (!subject.entry && work->kept[copy->id]));
    }
    return H5CKPT_OK;
}

/* The root's metadata describes the whole checkpoint, so it stays on top even if a prefix is added. */
static h5ckpt_status copy_root_text(struct hc_selecting *work, struct hc_visit visit, struct hc_item item)
{
    struct hc_subject subject;
    bool is_taken = true;
    if (!hc_find_subject(visit.node, item.name, &subject))
        return hc_nomem(work->err);
    h5ckpt_status status = subject.entry || subject.node != visit.node
                               ? find_whether_taken(work, subject, &is_taken)
                               : H5CKPT_OK;
    if (!status && is_taken)
        status = copy_text(work, visit.node, item, hc_catalog_root(work->selection), item.name);
    return status || !is_taken ? status : copy_text(work, visit.node, item, visit.partner, item.name);
}

static h5ckpt_status copy_texts(struct hc_selecting *work, uint32_t number)
{
    struct hc_visit visit = work->walk.visits.items[number];
    bool has_rules = work->automaton->rules.count;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && visit.partner && i < visit.node->metadata.count; i++) {
        struct hc_item item = visit.node->metadata.items[i];
        if (has_rules && !strcmp(item.name, HC_OUTLINE))
            continue;
        const h5ckpt_entry *tensor = has_rules ? hc_tensor_of_metadata(visit.node, item.name) : NULL;
        if (tensor)
            status = follow_tensor(work, visit, item, tensor);
        else if (has_rules && number == 1)
            status = copy_root_text(work, visit, item);
        else
            status = copy_text(work, visit.node, item, visit.partner, item.name);
    }
    return status;
}

/* An outline stays with its container's items, the root's too. Where a rename lifts a container into an outer
 * one's node, the inner one's counts, so the last visit comes first. */
static h5ckpt_status move_outlines(struct hc_selecting *work)
{
    h5ckpt_status status = H5CKPT_OK;
    for (size_t number = work->walk.visits.count; !status && number-- > 1;) {
        struct hc_visit visit = work->walk.visits.items[number];
        struct hc_item item = {HC_OUTLINE, (void *)h5ckpt_metadata(visit.node, HC_OUTLINE)};
        if (visit.partner && item.value)
            status = copy_text(work, visit.node, item, visit.partner, item.name);
    }
    return status;
}

/* Of two with one name, the later counts. */
static h5ckpt_status set_root_metadata(struct hc_selecting *work)
{
    h5ckpt_node *root = hc_catalog_root(work->selection);
    h5ckpt_status status = H5CKPT_OK;
    for (const char *const *pair = work->root_metadata; !status && pair && *pair; pair += 2) {
        if (!pair[1])
            return hc_fail(work->err, H5CKPT_ERR_INVALID, "the metadata '%.200s' has no value", *pair);
        status = hc_check_name(*pair, work->err);
        if (!status && !is_set_by(pair + 2, *pair))
            status = add_text(work, root, (struct hc_item){pair[0], (void *)pair[1]}, root, *pair);
    }
    return status;
}

static h5ckpt_status note_unlisted(struct hc_selecting *work)
{
    const struct hc_item_filter *filter = work->filter;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < filter->unlisted.count; i++) {
        const struct hc_problem *problem = &filter->unlisted.items[i];
        bool is_taken = true;
        if (problem->node)
            status = find_whether_taken(work, (struct hc_subject){problem->node, problem->entry}, &is_taken);
        if (!status && is_taken)
            filter->note_unlisted(filter->context, problem);
    }
    return status;
}

h5ckpt_status hc_select_metadata(struct hc_selecting *work)
{
    h5ckpt_status status = H5CKPT_OK;
    for (uint32_t number = 1; !status && number < work->walk.visits.count; number++)
        status = copy_texts(work, number);
    if (!status && work->automaton->rules.count)
        status = move_outlines(work);
    if (!status)
        status = set_root_metadata(work);
    return status || !work->filter ? status : note_unlisted(work);
}
