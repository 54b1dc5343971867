#include "save/union.h"

#include "base/error.h"
#include "base/map.h"
#include "catalog/dotted.h"
#include "catalog/lookup.h"
#include "catalog/subject.h"
#include "catalog/variable.h"
#include "rules/selection.h"
#include "rules/walk.h"
#include "save/outlines.h"

#include <stdlib.h>
#include <string.h>

/* Until the catalog is finished, an entry's `index` is the number of its slot. */
struct tensor_slot {
    h5ckpt_entry *entry;
    struct hc_blend *blend;
};

struct uniting {
    const struct hc_inputs *inputs;
    h5ckpt_file *merged;
    HC_VECTOR(struct tensor_slot) slots;
    h5ckpt_error **err;
};

/* A tensor that no earlier input has under the same spelling. */
struct newcomer {
    h5ckpt_node *parent;
    const char *name;
    const h5ckpt_entry *entry;
    bool needs_node; /* it is a variable, and `name` is that of the node that is yet to be made */
    bool is_matched;
};

/* Where a tensor of the input went. */
struct merged_tensor {
    h5ckpt_entry *entry;
    bool has_others;
};

/* One input's turn. */
struct merge_input {
    struct uniting *all;
    size_t number;
    const h5ckpt_file *file;
    bool meets_dotted_names;
    struct hc_walk walk; /* a visit's partner is the merged node */
    HC_VECTOR(struct newcomer) newcomers;
    struct merged_tensor *destinations; /* by entry index */
    struct hc_map texts;                /* the metadata that this input has set: a node's id, then the name */
    struct hc_text scratch;
};

static struct hc_input_tensor *source_of(const struct merge_input *input, const h5ckpt_entry *merged)
{
    return &input->all->slots.items[merged->index].blend->sources[input->number];
}

/* Where an earlier input shares a node, this one may have a copy under each of its names. */
static h5ckpt_status add_source(struct merge_input *input, h5ckpt_entry *merged, const h5ckpt_entry *entry)
{
    struct merged_tensor *destination = &input->destinations[entry->index];
    destination->has_others |= destination->entry && destination->entry != merged;
    destination->entry = merged;
    struct hc_input_tensor *source = source_of(input, merged);
    if (source->entry)
        return hc_blend_check_copy(merged, *source, entry, input->all->err);
    *source = (struct hc_input_tensor){input->file, entry};
    return H5CKPT_OK;
}

static h5ckpt_status add_slot(struct uniting *all, h5ckpt_node *node, const h5ckpt_entry *entry,
                              h5ckpt_entry **merged)
{
    h5ckpt_status status = hc_entry_add(node, entry->name, H5CKPT_U8, 0, hc_origin, merged, all->err);
    if (status)
        return status;
    (*merged)->index = (uint32_t)all->slots.count;
    (*merged)->source_key = entry->source_key;
    struct hc_blend *blend = hc_arena_array(hc_catalog_arena(&all->merged->catalog), 1,
                                            sizeof *blend + all->inputs->count * sizeof *blend->sources);
    if (!blend || !HC_APPEND(&all->slots, (struct tensor_slot){*merged, blend}))
        return hc_nomem(all->err);
    blend->count = all->inputs->count;
    return H5CKPT_OK;
}

static h5ckpt_status add_newcomer(struct merge_input *input, struct newcomer newcomer)
{
    return HC_APPEND(&input->newcomers, newcomer) ? H5CKPT_OK : hc_nomem(input->all->err);
}

/* The partner of an earlier visit to the same node, or NULL. A shared node stays shared, unless each path to
 * it may stand for another tensor of an earlier input; then only a cycle does. */
static h5ckpt_node *shared_partner(const struct merge_input *input, const struct hc_visit *child)
{
    const struct hc_visit *visits = input->walk.visits.items;
    uint32_t number = hc_walk_first_visit(&input->walk, child->node);
    if (number && (input->meets_dotted_names || (input->number && hc_is_variable(child->node)))) {
        for (number = child->parent; number && visits[number].node != child->node;)
            number = visits[number].parent;
    }
    return number ? visits[number].partner : NULL;
}

static h5ckpt_status follow_edge(struct merge_input *input, uint32_t number, struct hc_item edge)
{
    h5ckpt_error **err = input->all->err;
    h5ckpt_node *parent = input->walk.visits.items[number].partner;
    struct hc_visit child = {edge.value, hc_find_child(parent, edge.name, SIZE_MAX), .parent = number};
    if (!child.partner && input->number) {
        struct hc_alike alike = {.wants_nodes = true};
        if (!hc_find_dotted(parent, edge.name, &alike))
            return hc_nomem(err);
        child.partner = (h5ckpt_node *)hc_only_alike(&alike);
    }
    /* A variable may turn out to be an earlier input's plain tensor, and must then leave no node. */
    if (!child.partner && input->number && hc_is_variable(child.node) && !child.node->children.count &&
        !child.node->metadata.count)
        return add_newcomer(input,
                            (struct newcomer){parent, edge.name, child.node->entries.items->value, true});
    h5ckpt_status status = H5CKPT_OK;
    if (!child.partner)
        status = (child.partner = shared_partner(input, &child))
                     ? hc_node_link(parent, edge.name, child.partner, err)
                     : hc_node_child(parent, edge.name, &child.partner, err);
    return status ? status : hc_walk_add(&input->walk, &child, err);
}

static h5ckpt_status expand(struct merge_input *input, uint32_t number)
{
    struct hc_visit visit = input->walk.visits.items[number];
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < visit.node->entries.count; i++) {
        const h5ckpt_entry *entry = visit.node->entries.items[i].value;
        h5ckpt_entry *merged = hc_find_entry(visit.partner, entry->name, i);
        status = merged ? add_source(input, merged, entry)
                        : add_newcomer(input, (struct newcomer){visit.partner, entry->name, entry});
    }
    for (size_t i = 0; !status && i < visit.node->children.count; i++)
        status = follow_edge(input, number, visit.node->children.items[i]);
    return status;
}

/* Replaces `dotted` with the names on the node's path and `name`, joined by dots. */
static bool spell_dotted(const h5ckpt_node *node, const char *name, struct hc_text *dotted)
{
    struct hc_text path = {0};
    hc_text_add_path(&path, node);
    hc_text_clear(dotted);
    hc_text_add_dotted(dotted, hc_text_string(&path));
    hc_text_printf(dotted, "%s", name);
    bool fine = !path.failed && !dotted->failed;
    hc_text_free(&path);
    return fine;
}

/* Looks for the tensor under its dotted name and, if it is a variable's value, under the variable's. */
static bool find_alike(struct merge_input *input, const struct newcomer *newcomer, struct hc_alike *alike)
{
    struct hc_text *dotted = &input->scratch;
    const h5ckpt_node *root = hc_catalog_root(&input->all->merged->catalog);
    bool fine = spell_dotted(newcomer->parent, newcomer->name, dotted);
    if (newcomer->needs_node)
        hc_text_printf(dotted, "." HC_VARIABLE_VALUE);
    fine = fine && !dotted->failed && hc_find_dotted(root, dotted->data, alike);
    char *last_dot = fine && hc_is_variable(newcomer->entry->node) ? strrchr(dotted->data, '.') : NULL;
    if (!last_dot || alike->found[0])
        return fine;
    *last_dot = '\0';
    return hc_find_dotted(root, dotted->data, alike);
}

/* The exact spelling has won already, and none of this input's new tensors can be found yet. */
static h5ckpt_status match_alike(struct merge_input *input, struct newcomer *newcomer)
{
    struct hc_alike alike = {0};
    if (!find_alike(input, newcomer, &alike))
        return hc_nomem(input->all->err);
    h5ckpt_entry *merged = (h5ckpt_entry *)hc_only_alike(&alike);
    const h5ckpt_entry *rival = merged ? source_of(input, merged)->entry : NULL;
    /* An input that has both p/q and p.q has two tensors. A rival of another name is a copy of a shared one.
     */
    struct hc_text own = {0}, other = {0};
    bool has_rival = rival && rival != newcomer->entry;
    bool fine = !has_rival || (spell_dotted(newcomer->entry->node, newcomer->entry->name, &own) &&
                               spell_dotted(rival->node, rival->name, &other));
    newcomer->is_matched = fine && merged && (!has_rival || strcmp(own.data, other.data) != 0);
    hc_text_free(&own);
    hc_text_free(&other);
    if (!fine)
        return hc_nomem(input->all->err);
    return newcomer->is_matched ? add_source(input, merged, newcomer->entry) : H5CKPT_OK;
}

static h5ckpt_status place_newcomer(struct merge_input *input, struct newcomer newcomer)
{
    h5ckpt_node *node = newcomer.parent;
    h5ckpt_status status =
        newcomer.needs_node ? hc_node_child(node, newcomer.name, &node, input->all->err) : H5CKPT_OK;
    h5ckpt_entry *merged = status ? NULL : hc_find_entry(node, newcomer.entry->name, SIZE_MAX);
    if (!status && !merged)
        status = add_slot(input->all, node, newcomer.entry, &merged);
    return status ? status : add_source(input, merged, newcomer.entry);
}

/* An input's text replaces an earlier input's, but not another of its own. */
static h5ckpt_status put_text(struct merge_input *input, const h5ckpt_node *saved, h5ckpt_node *node,
                              const char *name, const char *text)
{
    if (!strcmp(name, HC_OUTLINE))
        return hc_merge_outline(node, text, input->all->err);
    struct hc_text *key = &input->scratch;
    hc_text_clear(key);
    hc_text_printf(key, "%" PRIu32 " %s", node->id, name);
    if (key->failed)
        return hc_nomem(input->all->err);
    if (!hc_map_find(&input->texts, key->data, key->length, NULL))
        return hc_map_add(&input->texts, key->data, key->length, 0)
                   ? hc_put_metadata(node, name, text, input->all->err)
                   : hc_nomem(input->all->err);
    if (!strcmp(h5ckpt_metadata(node, name), text) || hc_is_python_hint(name))
        return H5CKPT_OK;
    return hc_file_leave_out(
        input->all->merged, (struct hc_problem){H5CKPT_ERR_UNSUPPORTED, .node = node}, input->all->err,
        "%s: the metadata item '%.200s' of %.200s differs from that of another node, which an earlier "
        "input has as the same one",
        input->file->path, name, hc_node_label(saved).text);
}

/* A tensor's metadata goes where the tensor went. */
static h5ckpt_status lay_text(struct merge_input *input, struct hc_visit visit, struct hc_item item)
{
    const h5ckpt_entry *tensor = hc_tensor_of_metadata(visit.node, item.name);
    if (!tensor || input->destinations[tensor->index].has_others)
        return put_text(input, visit.node, visit.partner, item.name, item.value);
    const h5ckpt_entry *merged = input->destinations[tensor->index].entry;
    char *name = hc_format("%s%s", merged->name, item.name + strlen(tensor->name));
    h5ckpt_status status =
        name ? put_text(input, visit.node, merged->node, name, item.value) : hc_nomem(input->all->err);
    free(name);
    return status;
}

/* What went to several places is a loss whichever of them is selected. */
static h5ckpt_status carry_left_out(struct merge_input *input, const struct hc_problem *saved)
{
    struct hc_problem problem = {saved->status};
    uint32_t visit = saved->node && !saved->entry ? hc_walk_first_visit(&input->walk, saved->node) : 0;
    if (visit && !input->walk.visits.items[visit].next)
        problem.node = input->walk.visits.items[visit].partner;
    if (saved->entry && !input->destinations[saved->entry->index].has_others) {
        problem.entry = input->destinations[saved->entry->index].entry;
        problem.node = problem.entry->node;
    }
    return hc_file_leave_out(input->all->merged, problem, input->all->err, "%s: %s", input->file->path,
                             saved->message);
}

static h5ckpt_status lay_tensors(struct merge_input *input)
{
    struct hc_visit root = {hc_catalog_root(&input->file->catalog),
                            hc_catalog_root(&input->all->merged->catalog)};
    h5ckpt_status status = hc_walk_begin(&input->walk, &root, input->all->err);
    for (uint32_t number = 1; !status && number < input->walk.visits.count; number++)
        status = expand(input, number);
    for (size_t i = 0; !status && input->number && i < input->newcomers.count; i++)
        status = match_alike(input, &input->newcomers.items[i]);
    for (size_t i = 0; !status && i < input->newcomers.count; i++)
        status = input->newcomers.items[i].is_matched ? H5CKPT_OK
                                                      : place_newcomer(input, input->newcomers.items[i]);
    return status;
}

static h5ckpt_status lay_input(struct uniting *all, size_t number)
{
    const h5ckpt_file *file = all->inputs->files[number];
    struct merge_input input = {all, number, file, all->merged->catalog.store.most_dots > 0};
    input.destinations = hc_array(file->catalog.entries.count, sizeof *input.destinations);
    h5ckpt_status status =
        input.destinations ? hc_catalog_check_verifiable(&file->catalog, all->err) : hc_nomem(all->err);
    if (!status)
        status = lay_tensors(&input);
    for (size_t i = 0; !status && i < file->catalog.entries.count; i++) {
        if (file->catalog.entries.items[i]->dtype == H5CKPT_STRING && input.destinations[i].entry)
            status = hc_unmark_bytes(input.destinations[i].entry, all->err);
    }
    for (uint32_t at = 1; !status && at < input.walk.visits.count; at++) {
        struct hc_visit visit = input.walk.visits.items[at];
        for (size_t i = 0; !status && i < visit.node->metadata.count; i++)
            status = lay_text(&input, visit, visit.node->metadata.items[i]);
    }
    for (size_t i = 0; !status && i < file->left_out.count; i++)
        status = carry_left_out(&input, &file->left_out.items[i]);
    if (status)
        hc_error_prefix(all->err, "%s", file->path);
    hc_walk_free(&input.walk);
    free(input.newcomers.items);
    free(input.destinations);
    hc_map_free(&input.texts);
    hc_text_free(&input.scratch);
    return status;
}

/* Tensors that are read from the same sources are tied. */
static h5ckpt_status settle_slots(struct uniting *all)
{
    struct hc_map first_readers = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0, first; !status && i < all->slots.count; i++) {
        struct tensor_slot slot = all->slots.items[i];
        if ((status = hc_blend_settle(slot.blend, all->inputs, slot.entry, all->err)) || slot.entry->problem)
            continue;
        size_t size = slot.blend->count * sizeof *slot.blend->sources;
        if (hc_map_find(&first_readers, slot.blend->sources, size, &first))
            slot.entry->same_as = all->slots.items[first].entry;
        else if (!hc_map_add(&first_readers, slot.blend->sources, size, i))
            status = hc_nomem(all->err);
    }
    hc_map_free(&first_readers);
    return status;
}

h5ckpt_status hc_unite(h5ckpt_file *merged, const struct hc_inputs *inputs, h5ckpt_error **err)
{
    struct uniting all = {inputs, merged, .err = err};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t number = 0; !status && number < inputs->count; number++)
        status = lay_input(&all, number);
    if (!status)
        status = settle_slots(&all);
    free(all.slots.items);
    return status ? status : hc_catalog_finish(&merged->catalog, HC_BREADTH_FIRST_IDS, err);
}
