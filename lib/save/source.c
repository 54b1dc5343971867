#include "save/source.h"

#include "base/error.h"
#include "base/hash.h"
#include "catalog/lookup.h"
#include "catalog/shards.h"
#include "rules/reading.h"
#include "save/kinds.h"
#include "team/team.h"
#include "transfer/device.h"
#include "transfer/strings.h"

#include <string.h>

static h5ckpt_status check_shards(const h5ckpt_entry *bound, h5ckpt_error **err)
{
    h5ckpt_status status = hc_check_tiling(bound, bound->rank, bound->shape, HC_DISJOINT_AND_COMPLETE, err);
    if (status)
        hc_error_prefix(err, "%s", hc_key_label(bound).text);
    return status;
}

static h5ckpt_status check_pointer(const h5ckpt_entry *bound, h5ckpt_error **err)
{
    if (bound->pieces->view->mapped && !bound->pieces->view->data && bound->pieces->size)
        return hc_fail(err, H5CKPT_ERR_INVALID, "%s is bound as mapped, and its pointer is NULL",
                       hc_key_label(bound).text);
    return H5CKPT_OK;
}

static h5ckpt_status repack(h5ckpt_graph *graph, struct hc_binding *binding, h5ckpt_error **err)
{
    h5ckpt_entry before = binding->entry;
    /* Strings are stored whole, so even in a team this process must hold all their shards. */
    h5ckpt_status status = check_shards(&binding->entry, err);
    if (!status)
        status = check_pointer(&binding->entry, err);
    if (status)
        return status;
    status = hc_strings_pack(binding, err);
    if (status)
        hc_error_prefix(err, "%s", hc_key_label(&binding->entry).text);
    graph->revision += before.size != binding->entry.size || before.flags != binding->entry.flags;
    return status;
}

/* Follows the pointers of mapped tensors, with which their ties may change, and begins the devices. */
static h5ckpt_status refresh_views(h5ckpt_graph *graph, h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    h5ckpt_device *begun = NULL;
    for (size_t id = 0; id < graph->catalog.nodes.count; id++) {
        const struct hc_names *entries = &graph->catalog.nodes.items[id]->entries;
        for (size_t i = 0; i < entries->count; i++) {
            const h5ckpt_entry *bound = entries->items[i].value;
            struct hc_view *view = (struct hc_view *)bound->pieces->view;
            if (view->mapped && view->data != *view->mapped) {
                view->data = (char *)*view->mapped;
                graph->revision++;
            }
            for (size_t k = 0; !status && k < bound->n_pieces; k++)
                status = hc_device_begin(bound->pieces[k].view->device, &begun, err);
        }
    }
    return status;
}

h5ckpt_status hc_graph_refresh(h5ckpt_graph *graph, h5ckpt_error **err)
{
    h5ckpt_status status = h5ckpt_graph_status(graph, err);
    /* A hook may add hooked nodes, so the count is read anew each time. */
    for (size_t i = 0; !status && i < graph->hooked.count; i++) {
        h5ckpt_node *node = graph->hooked.items[i];
        if (node->hooks->before_save)
            status =
                hc_hook_result(node, "before_save", node->hooks->before_save(node->hooks->user, node), err);
    }
    if (!status && (graph->has_mapped || graph->has_devices))
        status = refresh_views(graph, err);
    for (size_t i = 0; !status && i < graph->strings.count; i++)
        status = repack(graph, hc_binding_of(graph->strings.items[i]), err);
    return status;
}

h5ckpt_status hc_select_for_save(const h5ckpt_team *team, struct hc_choice choice,
                                 const h5ckpt_save_options *options, struct hc_catalog *selection,
                                 h5ckpt_error **err)
{
    struct hc_rules rules = {.include = options->include,
                             .exclude = options->exclude,
                             .renames = options->renames,
                             .n_renames = options->n_renames};
    struct hc_automaton automaton = {0};
    choice.automaton = &automaton;
    choice.cast_floats = options->cast_floats;
    choice.cast_integers = options->cast_integers;
    struct hc_map numbers = {0};
    choice.uncast = &numbers;
    /* TF.js has no type that would hold them as they are. */
    bool spares_numbers =
        (choice.cast_floats || choice.cast_integers) && options->format != H5CKPT_FORMAT_TFJS;
    h5ckpt_status status =
        spares_numbers ? hc_find_python_numbers(choice.root->catalog, &numbers, err) : H5CKPT_OK;
    if (!status)
        status = hc_automaton_init_over(&automaton, &rules, &choice.root, 1, err);
    if (!status)
        status = hc_select(&choice, selection, err);
    hc_map_free(&numbers);
    if (!status)
        status = hc_inherit_kinds(hc_catalog_root(selection), choice.root, err);
    const h5ckpt_graph *graph = hc_graph_of(choice.root);
    for (size_t i = 0; !status && graph && graph->has_mapped && i < selection->entries.count; i++)
        status = check_pointer(selection->entries.items[i]->source, err);
    status = hc_team_agree(team, status, err);
    if (!status)
        status = hc_team_any(team, automaton.hits, automaton.rules.count, err);
    if (!status)
        status = hc_automaton_check_hits(&automaton, err);
    hc_automaton_free(&automaton);
    for (size_t i = 0; !status && !team && graph && graph->has_shards && i < selection->entries.count; i++) {
        if (selection->entries.items[i]->source->flags & HC_SHARDED)
            status = check_shards(selection->entries.items[i]->source, err);
    }
    return status;
}

static uint64_t hash_text(const char *text, uint64_t hash)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) + 1 : 0, hash);
}

static uint64_t hash_list(const char *const *list, uint64_t hash)
{
    for (; list && *list; list++)
        hash = hash_text(*list, hash);
    return hash_text(NULL, hash);
}

uint64_t hc_selection_hash(const h5ckpt_save_options *options)
{
    uint64_t numbers[] = {options->cast_floats, options->cast_integers, options->max_part_bytes,
                          options->n_renames};
    uint64_t hash =
        hash_list(options->exclude, hash_list(options->include, XXH3_64bits(numbers, sizeof numbers)));
    for (size_t i = 0; options->renames && i < options->n_renames; i++)
        hash = hash_text(options->renames[i].file, hash_text(options->renames[i].program, hash));
    return hash;
}
