#include "rules/reading.h"

#include "base/error.h"
#include "base/path.h"
#include "rules/walk.h"

#include <stdlib.h>
#include <string.h>

static bool any_has_dot(const char *const *patterns)
{
    for (; patterns && *patterns; patterns++) {
        if (strchr(*patterns, '.'))
            return true;
    }
    return false;
}

static bool have_dots(const struct hc_rules *rules, const h5ckpt_node *const *roots, size_t n_roots)
{
    bool found = any_has_dot(rules->include) || any_has_dot(rules->exclude) || any_has_dot(rules->allow_only);
    for (size_t i = 0; !found && i < rules->n_renames; i++)
        found = strchr(rules->reversed ? rules->renames[i].file : rules->renames[i].program, '.') != NULL;
    for (size_t i = 0; !found && i < n_roots; i++)
        found = roots[i]->catalog->store.most_dots > 0;
    return found;
}

static h5ckpt_status expand(struct hc_automaton *automaton, struct hc_walk *walk, uint32_t number,
                            h5ckpt_error **err)
{
    struct hc_visit from = walk->visits.items[number];
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < from.node->entries.count; i++) {
        if (!hc_automaton_step(automaton, from.state, from.node->entries.items[i].name, &(uint32_t){0}))
            status = hc_nomem(err);
    }
    for (size_t i = 0; !status && i < from.node->children.count; i++) {
        struct hc_visit child = {.node = from.node->children.items[i].value, .parent = number};
        if (hc_walk_is_above_start(walk, child.node))
            continue;
        if (!hc_automaton_step(automaton, from.state, from.node->children.items[i].name, &child.state))
            status = hc_nomem(err);
        else if (hc_state_at(automaton, child.state).n_live && !hc_walk_closes_cycle(walk, &child))
            status = hc_walk_add(walk, &child, err);
    }
    return status;
}

static h5ckpt_status find_hits(struct hc_automaton *automaton, const h5ckpt_node *root, h5ckpt_error **err)
{
    struct hc_walk walk = {0};
    h5ckpt_status status =
        hc_walk_begin(&walk, &(struct hc_visit){root->catalog->nodes.items[root->id]}, err);
    for (uint32_t number = 1; !status && number < walk.visits.count; number++)
        status = expand(automaton, &walk, number, err);
    hc_walk_free(&walk);
    return status;
}

h5ckpt_status hc_automaton_init_over(struct hc_automaton *automaton, const struct hc_rules *rules,
                                     const h5ckpt_node *const *roots, size_t n_roots, h5ckpt_error **err)
{
    h5ckpt_status status = hc_automaton_init(automaton, rules, err);
    size_t count = automaton->rules.count;
    if (status || !count || !have_dots(rules, roots, n_roots))
        return status;
    for (size_t i = 0; !status && i < n_roots; i++)
        status = find_hits(automaton, roots[i], err);
    uint8_t *misses = status ? NULL : hc_array(count, 1);
    if (!misses)
        return status ? status : hc_nomem(err);
    for (size_t i = 0; i < count; i++)
        misses[i] = !automaton->hits[i];
    struct hc_rules read = *rules;
    read.by_words = memchr(misses, true, count) ? misses : NULL;
    hc_automaton_free(automaton);
    status = hc_automaton_init(automaton, &read, err);
    free(misses);
    return status;
}

/* One that is not part of "..", "./", ".E" or ".ATTRIBUTES". */
static bool has_single_dot(const char *pattern)
{
    for (struct hc_segment segment; hc_path_next(&pattern, &segment);) {
        bool is_special = hc_segment_is(segment, HC_ATTRIBUTES) || hc_segment_is(segment, ".E");
        for (const char *at = segment.text; !is_special && at < pattern; at++) {
            if (*at == '.' && *++at != '.')
                return true;
        }
    }
    return false;
}

static bool matches(const char *pattern, const char *path, uint8_t by_words)
{
    struct hc_automaton automaton;
    struct hc_rules rules = {.include = (const char *[]){pattern, NULL}, .by_words = &by_words};
    uint32_t state;
    bool is_taken = !hc_automaton_init(&automaton, &rules, NULL) &&
                    hc_automaton_walk(&automaton, path, &state) && hc_state_at(&automaton, state).selected;
    hc_automaton_free(&automaton);
    return is_taken;
}

bool h5ckpt_pattern_matches(const char *pattern, const char *path)
{
    return pattern && path &&
           (matches(pattern, path, false) || (has_single_dot(pattern) && matches(pattern, path, true)));
}
