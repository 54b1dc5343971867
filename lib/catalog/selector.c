#include "catalog/selector.h"

#include "base/error.h"
#include "base/path.h"

#include <stdlib.h>
#include <string.h>

enum rule_kind { INCLUDE, EXCLUDE, ALLOW, RENAME };

struct hc_rule {
    enum rule_kind kind;
    const char *miss;
    uint32_t end;            /* the position at which it has matched */
    uint32_t next_unmatched; /* see struct hc_outcome */
    /* For a rename: the other side's nodes, and for one by characters how its last name begins. */
    const char *to_path, *to_prefix;
    size_t from_prefix_length, weight;
};

/* What the rules make of a position of the trie. */
struct hc_outcome {
    uint32_t flags;     /* a bit for each kind of pattern that ends here */
    uint32_t rename;    /* 1 + the first rename that ends here, or 0 */
    uint32_t unmatched; /* 1 + the first in the list of patterns that end here, until a path gets here */
    bool leads_to_include;
};

/* A state's key is these two words, then its live positions in rising order. */
enum { KEY_FLAGS, KEY_RENAME, KEY_LIVE };

static const char *raw_name(struct hc_selector *selector, struct hc_segment segment)
{
    struct hc_name name;
    /* A name past the limit exists nowhere, and its escaped form matches nothing just as well. */
    if (!hc_unescape(segment, &name))
        return hc_arena_text(&selector->arena, segment.text, segment.length);
    return hc_arena_string(&selector->arena, name.text);
}

/* Moves the rule's end one segment on. */
static bool extend(struct hc_selector *selector, struct hc_rule *rule, enum hc_segment_kind kind,
                   const char *text)
{
    return text && hc_trie_extend(&selector->trie, &rule->end, kind, text);
}

static bool add_segments(struct hc_selector *selector, struct hc_rule *rule, const char *path)
{
    for (struct hc_segment segment; hc_path_next(&path, &segment);) {
        enum hc_segment_kind pattern_kind = hc_segment_is(segment, "**") ? HC_ANY_DEPTH : HC_GLOB;
        if (!hc_segment_is(segment, HC_ATTRIBUTES) &&
            !extend(selector, rule, rule->kind == RENAME ? HC_LITERAL : pattern_kind,
                    raw_name(selector, segment)))
            return false;
    }
    return true;
}

/* Takes over `miss`. */
static bool end_rule(struct hc_selector *selector, struct hc_rule rule, char *miss)
{
    rule.miss = miss ? hc_arena_string(&selector->arena, miss) : NULL;
    free(miss);
    return rule.miss && HC_APPEND(&selector->rules, rule);
}

static bool add_patterns(struct hc_selector *selector, const char *const *patterns, enum rule_kind kind)
{
    for (; patterns && *patterns; patterns++) {
        struct hc_rule rule = {.kind = kind};
        if (!add_segments(selector, &rule, *patterns) ||
            !end_rule(
                selector, rule,
                hc_format("%s '%s' matches nothing", kind == INCLUDE ? "include" : "exclude", *patterns)))
            return false;
    }
    return true;
}

/* Cuts "a/b/c*" into the path "a/b/" and the raw prefix "c". Without a star the prefix is NULL. */
static bool split_side(struct hc_selector *selector, const char *side, const char **path, const char **prefix)
{
    *path = side;
    *prefix = NULL;
    if (!hc_ends_with(side, "*"))
        return true;
    const char *slash = strrchr(side, '/'), *last = slash ? slash + 1 : side;
    *path = hc_arena_text(&selector->arena, side, (size_t)(last - side));
    *prefix = raw_name(selector, (struct hc_segment){last, strlen(last) - 1});
    return *path && *prefix;
}

static h5ckpt_status add_rename(struct hc_selector *selector, h5ckpt_rename rename, bool reversed,
                                h5ckpt_error **err)
{
    if (!rename.program || !rename.file)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a rename has a NULL side; \"\" stands for no prefix");
    if (hc_ends_with(rename.program, "*") != hc_ends_with(rename.file, "*"))
        return hc_fail(err, H5CKPT_ERR_INVALID, "rename '%s' = '%s': both sides must end in '*', or neither",
                       rename.program, rename.file);
    const char *from_path, *from_prefix;
    struct hc_rule rule = {.kind = RENAME, .weight = SIZE_MAX};
    if (!split_side(selector, reversed ? rename.file : rename.program, &from_path, &from_prefix) ||
        !split_side(selector, reversed ? rename.program : rename.file, &rule.to_path, &rule.to_prefix) ||
        !add_segments(selector, &rule, from_path) ||
        (from_prefix && !extend(selector, &rule, HC_PREFIX, from_prefix)))
        return hc_nomem(err);
    if (from_prefix)
        rule.weight = rule.from_prefix_length = strlen(from_prefix);
    selector->has_renames = true;
    char *miss = hc_format("rename '%s' = '%s' matches nothing", rename.program, rename.file);
    return end_rule(selector, rule, miss) ? H5CKPT_OK : hc_nomem(err);
}

static void note_outcomes(struct hc_selector *selector)
{
    for (uint32_t number = 0; number < selector->rules.count; number++) {
        struct hc_rule *rule = &selector->rules.items[number];
        struct hc_outcome *outcome = &selector->outcomes[rule->end];
        if (rule->kind != RENAME) {
            outcome->flags |= 1U << rule->kind;
            rule->next_unmatched = outcome->unmatched;
            outcome->unmatched = number + 1;
        } else if (!outcome->rename) {
            outcome->rename = number + 1;
        }
        for (uint32_t at = rule->end; rule->kind == INCLUDE && !selector->outcomes[at].leads_to_include;
             at = hc_trie_parent(&selector->trie, at))
            selector->outcomes[at].leads_to_include = true;
    }
}

/* Makes the key of the state at the positions that the trie has just reached. */
static void make_key(struct hc_selector *selector, uint32_t flags)
{
    uint32_t *key = selector->key.items, rename = 0;
    const struct hc_rule *rules = selector->rules.items;
    selector->key.count = KEY_LIVE;
    for (size_t i = 0; i < selector->trie.reached.count; i++) {
        uint32_t position = selector->trie.reached.items[i];
        struct hc_outcome *outcome = &selector->outcomes[position];
        for (; outcome->unmatched; outcome->unmatched = rules[outcome->unmatched - 1].next_unmatched)
            selector->hits[outcome->unmatched - 1] = true;
        flags |= outcome->flags;
        if (outcome->rename && (!rename || rules[outcome->rename - 1].weight > rules[rename - 1].weight))
            rename = outcome->rename;
        if (hc_trie_goes_on(&selector->trie, position))
            key[selector->key.count++] = position;
    }
    key[KEY_FLAGS] = flags;
    key[KEY_RENAME] = rename;
}

/* `flags` are those that the path has had so far. */
static bool find_state(struct hc_selector *selector, uint32_t flags, uint32_t *number)
{
    make_key(selector, flags);
    size_t key_size = selector->key.count * sizeof(uint32_t), found = selector->states.count;
    bool known = hc_map_find(&selector->state_numbers, selector->key.items, key_size, &found);
    *number = (uint32_t)found;
    if (selector->key.items[KEY_RENAME] && !selector->on_other_side)
        selector->hits[selector->key.items[KEY_RENAME] - 1] = true;
    if (known)
        return true;
    const uint32_t *key = hc_arena_copy(&selector->arena, selector->key.items, key_size, 1);
    if (!key)
        return false;
    bool included = key[KEY_FLAGS] & 1U << INCLUDE, excluded = key[KEY_FLAGS] & 1U << EXCLUDE;
    bool may_be_included = false;
    for (size_t i = KEY_LIVE; i < selector->key.count; i++)
        may_be_included |= selector->outcomes[key[i]].leads_to_include;
    struct hc_state state = {.selected = included && !excluded,
                             .hopeless = excluded || (!included && !may_be_included),
                             .allowed = key[KEY_FLAGS] & 1U << ALLOW,
                             .rename = key[KEY_RENAME],
                             .live = key + KEY_LIVE,
                             .n_live = selector->key.count - KEY_LIVE};
    return HC_APPEND(&selector->states, state) && hc_map_add(&selector->state_numbers, key, key_size, found);
}

static bool start(struct hc_selector *selector, const struct hc_rules *rules)
{
    size_t n_positions = selector->trie.positions.count;
    selector->outcomes = hc_arena_array(&selector->arena, n_positions, sizeof *selector->outcomes);
    selector->hits = hc_arena_array(&selector->arena, selector->rules.count, 1);
    if (!selector->outcomes || !selector->hits || !HC_RESERVE(&selector->key, n_positions + KEY_LIVE))
        return false;
    note_outcomes(selector);
    hc_trie_start(&selector->trie);
    bool includes_all = !rules->include || !*rules->include, allows_all = !rules->allow_only;
    uint32_t root;
    return find_state(selector, (includes_all ? 1U << INCLUDE : 0) | (allows_all ? 1U << ALLOW : 0), &root);
}

h5ckpt_status hc_selector_init(struct hc_selector *selector, const struct hc_rules *rules, h5ckpt_error **err)
{
    *selector = (struct hc_selector){0};
    if (rules->n_renames && !rules->renames)
        return hc_fail(err, H5CKPT_ERR_INVALID, "n_renames is %zu, but renames is NULL", rules->n_renames);
    if (!hc_trie_init(&selector->trie) || !add_patterns(selector, rules->include, INCLUDE) ||
        !add_patterns(selector, rules->exclude, EXCLUDE) || !add_patterns(selector, rules->allow_only, ALLOW))
        return hc_nomem(err);
    for (size_t i = 0; i < rules->n_renames; i++) {
        h5ckpt_status status = add_rename(selector, rules->renames[i], rules->reversed, err);
        if (status)
            return status;
    }
    return start(selector, rules) ? H5CKPT_OK : hc_nomem(err);
}

void hc_selector_free(struct hc_selector *selector)
{
    free(selector->rules.items);
    hc_trie_free(&selector->trie);
    free(selector->states.items);
    free(selector->key.items);
    hc_map_free(&selector->state_numbers);
    hc_arena_free(&selector->arena);
}

bool hc_selector_step(struct hc_selector *selector, uint32_t from, const char *name, uint32_t *to)
{
    struct hc_state state = hc_state_at(selector, from);
    *to = from;
    if (!state.n_live && !state.rename)
        return true;
    hc_trie_step(&selector->trie, state.live, state.n_live, name);
    return find_state(selector, (state.live - KEY_LIVE)[KEY_FLAGS], to);
}

void hc_selector_rename(const struct hc_selector *selector, uint32_t state, const char *name,
                        struct hc_text *path)
{
    const struct hc_rule *rule = &selector->rules.items[hc_state_at(selector, state).rename - 1];
    hc_text_clear(path);
    const char *rest = rule->to_path;
    for (struct hc_segment segment; hc_path_next(&rest, &segment);) {
        if (!hc_segment_is(segment, HC_ATTRIBUTES))
            hc_text_printf(path, "%s%.*s", path->length ? "/" : "", (int)segment.length, segment.text);
    }
    if (!rule->to_prefix)
        return;
    char *last = hc_format("%s%s", rule->to_prefix, name + rule->from_prefix_length);
    path->failed |= !last;
    if (last)
        hc_path_add(path, last);
    free(last);
}

bool hc_selector_walk(struct hc_selector *selector, const char *path, uint32_t *to)
{
    struct hc_name name;
    *to = 0;
    for (struct hc_segment segment; hc_path_next(&path, &segment) && hc_unescape(segment, &name);) {
        if (!hc_segment_is(segment, HC_ATTRIBUTES) && !hc_selector_step(selector, *to, name.text, to))
            return false;
    }
    return true;
}

const char *hc_selector_miss(const struct hc_selector *selector, size_t i)
{
    return selector->hits[i] || selector->rules.items[i].kind == ALLOW ? NULL : selector->rules.items[i].miss;
}

h5ckpt_status hc_selector_check_hits(const struct hc_selector *selector, h5ckpt_error **err)
{
    for (size_t i = 0; i < selector->rules.count; i++) {
        if (hc_selector_miss(selector, i))
            return hc_fail(err, H5CKPT_ERR_NOT_FOUND, "%s", hc_selector_miss(selector, i));
    }
    return H5CKPT_OK;
}

bool h5ckpt_pattern_matches(const char *pattern, const char *path)
{
    if (!pattern || !path)
        return false;
    struct hc_selector selector;
    uint32_t state;
    bool matches =
        !hc_selector_init(&selector, &(struct hc_rules){.include = (const char *[]){pattern, NULL}}, NULL) &&
        hc_selector_walk(&selector, path, &state) && hc_state_at(&selector, state).selected;
    hc_selector_free(&selector);
    return matches;
}
