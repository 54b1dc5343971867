#include "rules/automaton.h"

#include "base/error.h"
#include "base/path.h"

#include <stdlib.h>
#include <string.h>

enum rule_kind { INCLUDE, EXCLUDE, ALLOW, RENAME };

struct hc_rule {
    enum rule_kind kind;
    const char *miss;        /* the message for when it matches nothing */
    uint32_t end;            /* the position at which it has matched */
    uint32_t next_unmatched; /* see struct hc_outcome */
    /* For a rename: the path that it leads to and, if it ends in a star, how the new last name begins. */
    const char *to_path, *to_prefix;
    size_t from_prefix_length;
    size_t priority; /* among renames that match one name: a whole name first, then the longest prefix */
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

static const char *raw_name(struct hc_automaton *automaton, struct hc_segment segment)
{
    struct hc_name name;
    /* A name too long to unescape is too long for any node. Kept escaped, it matches nothing, as it should.
     */
    if (!hc_unescape(segment, &name))
        return hc_arena_text(&automaton->arena, segment.text, segment.length);
    return hc_arena_string(&automaton->arena, name.text);
}

/* Moves the rule's end one segment on. */
static bool extend(struct hc_automaton *automaton, struct hc_rule *rule, enum hc_segment_kind kind,
                   const char *text)
{
    return text && hc_trie_extend(&automaton->trie, &rule->end, kind, text);
}

static bool add_segments(struct hc_automaton *automaton, struct hc_rule *rule, const char *path)
{
    for (struct hc_segment segment; hc_path_next(&path, &segment);) {
        enum hc_segment_kind pattern_kind = hc_segment_is(segment, "**") ? HC_ANY_DEPTH : HC_GLOB;
        if (!hc_segment_is(segment, HC_ATTRIBUTES) &&
            !extend(automaton, rule, rule->kind == RENAME ? HC_LITERAL : pattern_kind,
                    raw_name(automaton, segment)))
            return false;
    }
    return true;
}

/* Takes over `miss`. */
static bool end_rule(struct hc_automaton *automaton, struct hc_rule rule, char *miss)
{
    rule.miss = miss ? hc_arena_string(&automaton->arena, miss) : NULL;
    free(miss);
    return rule.miss && HC_APPEND(&automaton->rules, rule);
}

static bool add_patterns(struct hc_automaton *automaton, const char *const *patterns, enum rule_kind kind)
{
    for (; patterns && *patterns; patterns++) {
        struct hc_rule rule = {.kind = kind};
        if (!add_segments(automaton, &rule, *patterns) ||
            !end_rule(
                automaton, rule,
                hc_format("%s '%s' matches nothing", kind == INCLUDE ? "include" : "exclude", *patterns)))
            return false;
    }
    return true;
}

/* Cuts "a/b/c*" into the path "a/b/" and the raw prefix "c". Without a star the prefix is NULL. */
static bool split_side(struct hc_automaton *automaton, const char *side, const char **path,
                       const char **prefix)
{
    *path = side;
    *prefix = NULL;
    if (!hc_ends_with(side, "*"))
        return true;
    const char *slash = strrchr(side, '/'), *last = slash ? slash + 1 : side;
    *path = hc_arena_text(&automaton->arena, side, (size_t)(last - side));
    *prefix = raw_name(automaton, (struct hc_segment){last, strlen(last) - 1});
    return *path && *prefix;
}

static h5ckpt_status add_rename(struct hc_automaton *automaton, h5ckpt_rename rename, bool reversed,
                                h5ckpt_error **err)
{
    if (!rename.program || !rename.file)
        return hc_fail(err, H5CKPT_ERR_INVALID, "a rename has a NULL side; \"\" stands for no prefix");
    if (hc_ends_with(rename.program, "*") != hc_ends_with(rename.file, "*"))
        return hc_fail(err, H5CKPT_ERR_INVALID, "rename '%s' = '%s': both sides must end in '*', or neither",
                       rename.program, rename.file);
    const char *from_path, *from_prefix;
    struct hc_rule rule = {.kind = RENAME, .priority = SIZE_MAX};
    if (!split_side(automaton, reversed ? rename.file : rename.program, &from_path, &from_prefix) ||
        !split_side(automaton, reversed ? rename.program : rename.file, &rule.to_path, &rule.to_prefix) ||
        !add_segments(automaton, &rule, from_path) ||
        (from_prefix && !extend(automaton, &rule, HC_PREFIX, from_prefix)))
        return hc_nomem(err);
    if (from_prefix)
        rule.priority = rule.from_prefix_length = strlen(from_prefix);
    automaton->has_renames = true;
    char *miss = hc_format("rename '%s' = '%s' matches nothing", rename.program, rename.file);
    return end_rule(automaton, rule, miss) ? H5CKPT_OK : hc_nomem(err);
}

static void note_outcomes(struct hc_automaton *automaton)
{
    for (uint32_t number = 0; number < automaton->rules.count; number++) {
        struct hc_rule *rule = &automaton->rules.items[number];
        struct hc_outcome *outcome = &automaton->outcomes[rule->end];
        if (rule->kind != RENAME) {
            outcome->flags |= 1U << rule->kind;
            rule->next_unmatched = outcome->unmatched;
            outcome->unmatched = number + 1;
        } else if (!outcome->rename) {
            outcome->rename = number + 1;
        }
        for (uint32_t at = rule->end; rule->kind == INCLUDE && !automaton->outcomes[at].leads_to_include;
             at = hc_trie_parent(&automaton->trie, at))
            automaton->outcomes[at].leads_to_include = true;
    }
}

/* Makes the key of the state at the positions that the trie has just reached. */
static void make_key(struct hc_automaton *automaton, uint32_t flags)
{
    uint32_t *key = automaton->key.items, rename = 0;
    const struct hc_rule *rules = automaton->rules.items;
    automaton->key.count = KEY_LIVE;
    for (size_t i = 0; i < automaton->trie.reached.count; i++) {
        uint32_t position = automaton->trie.reached.items[i];
        struct hc_outcome *outcome = &automaton->outcomes[position];
        for (; outcome->unmatched; outcome->unmatched = rules[outcome->unmatched - 1].next_unmatched)
            automaton->hits[outcome->unmatched - 1] = true;
        flags |= outcome->flags;
        if (outcome->rename && (!rename || rules[outcome->rename - 1].priority > rules[rename - 1].priority))
            rename = outcome->rename;
        if (hc_trie_goes_on(&automaton->trie, position))
            key[automaton->key.count++] = position;
    }
    key[KEY_FLAGS] = flags;
    key[KEY_RENAME] = rename;
}

/* `flags` are those that the path has had so far. */
static bool find_state(struct hc_automaton *automaton, uint32_t flags, uint32_t *number)
{
    make_key(automaton, flags);
    size_t key_size = automaton->key.count * sizeof(uint32_t), found = automaton->states.count;
    bool known = hc_map_find(&automaton->state_numbers, automaton->key.items, key_size, &found);
    *number = (uint32_t)found;
    if (automaton->key.items[KEY_RENAME] && !automaton->ignores_rename_hits)
        automaton->hits[automaton->key.items[KEY_RENAME] - 1] = true;
    if (known)
        return true;
    const uint32_t *key = hc_arena_copy(&automaton->arena, automaton->key.items, key_size, 1);
    if (!key)
        return false;
    bool included = key[KEY_FLAGS] & 1U << INCLUDE, excluded = key[KEY_FLAGS] & 1U << EXCLUDE;
    bool may_be_included = false;
    for (size_t i = KEY_LIVE; i < automaton->key.count; i++)
        may_be_included |= automaton->outcomes[key[i]].leads_to_include;
    struct hc_state state = {.selected = included && !excluded,
                             .hopeless = excluded || (!included && !may_be_included),
                             .allowed = key[KEY_FLAGS] & 1U << ALLOW,
                             .rename = key[KEY_RENAME],
                             .live = key + KEY_LIVE,
                             .n_live = automaton->key.count - KEY_LIVE};
    return HC_APPEND(&automaton->states, state) &&
           hc_map_add(&automaton->state_numbers, key, key_size, found);
}

static bool start(struct hc_automaton *automaton, const struct hc_rules *rules)
{
    size_t n_positions = automaton->trie.positions.count;
    automaton->outcomes = hc_arena_array(&automaton->arena, n_positions, sizeof *automaton->outcomes);
    automaton->hits = hc_arena_array(&automaton->arena, automaton->rules.count, 1);
    if (!automaton->outcomes || !automaton->hits || !HC_RESERVE(&automaton->key, n_positions + KEY_LIVE))
        return false;
    note_outcomes(automaton);
    hc_trie_start(&automaton->trie);
    bool includes_all = !rules->include || !*rules->include, allows_all = !rules->allow_only;
    uint32_t root;
    return find_state(automaton, (includes_all ? 1U << INCLUDE : 0) | (allows_all ? 1U << ALLOW : 0), &root);
}

h5ckpt_status hc_automaton_init(struct hc_automaton *automaton, const struct hc_rules *rules,
                                h5ckpt_error **err)
{
    *automaton = (struct hc_automaton){0};
    if (rules->n_renames && !rules->renames)
        return hc_fail(err, H5CKPT_ERR_INVALID, "n_renames is %zu, but renames is NULL", rules->n_renames);
    if (!hc_trie_init(&automaton->trie) || !add_patterns(automaton, rules->include, INCLUDE) ||
        !add_patterns(automaton, rules->exclude, EXCLUDE) ||
        !add_patterns(automaton, rules->allow_only, ALLOW))
        return hc_nomem(err);
    for (size_t i = 0; i < rules->n_renames; i++) {
        h5ckpt_status status = add_rename(automaton, rules->renames[i], rules->reversed, err);
        if (status)
            return status;
    }
    return start(automaton, rules) ? H5CKPT_OK : hc_nomem(err);
}

void hc_automaton_free(struct hc_automaton *automaton)
{
    free(automaton->rules.items);
    hc_trie_free(&automaton->trie);
    free(automaton->states.items);
    free(automaton->key.items);
    hc_map_free(&automaton->state_numbers);
    hc_arena_free(&automaton->arena);
}

bool hc_automaton_step(struct hc_automaton *automaton, uint32_t from, const char *name, uint32_t *to)
{
    struct hc_state state = hc_state_at(automaton, from);
    *to = from;
    if (!state.n_live && !state.rename)
        return true;
    hc_trie_step(&automaton->trie, state.live, state.n_live, name);
    return find_state(automaton, (state.live - KEY_LIVE)[KEY_FLAGS], to);
}

void hc_automaton_rename(const struct hc_automaton *automaton, uint32_t state, const char *name,
                         struct hc_text *path)
{
    const struct hc_rule *rule = &automaton->rules.items[hc_state_at(automaton, state).rename - 1];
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

bool hc_automaton_walk(struct hc_automaton *automaton, const char *path, uint32_t *to)
{
    struct hc_name name;
    *to = 0;
    for (struct hc_segment segment; hc_path_next(&path, &segment) && hc_unescape(segment, &name);) {
        if (!hc_segment_is(segment, HC_ATTRIBUTES) && !hc_automaton_step(automaton, *to, name.text, to))
            return false;
    }
    return true;
}

const char *hc_automaton_miss(const struct hc_automaton *automaton, size_t i)
{
    return automaton->hits[i] || automaton->rules.items[i].kind == ALLOW ? NULL
                                                                         : automaton->rules.items[i].miss;
}

h5ckpt_status hc_automaton_check_hits(const struct hc_automaton *automaton, h5ckpt_error **err)
{
    for (size_t i = 0; i < automaton->rules.count; i++) {
        if (hc_automaton_miss(automaton, i))
            return hc_fail(err, H5CKPT_ERR_NOT_FOUND, "%s", hc_automaton_miss(automaton, i));
    }
    return H5CKPT_OK;
}

bool h5ckpt_pattern_matches(const char *pattern, const char *path)
{
    if (!pattern || !path)
        return false;
    struct hc_automaton automaton;
    uint32_t state;
    bool matches = !hc_automaton_init(&automaton,
                                      &(struct hc_rules){.include = (const char *[]){pattern, NULL}}, NULL) &&
                   hc_automaton_walk(&automaton, path, &state) && hc_state_at(&automaton, state).selected;
    hc_automaton_free(&automaton);
    return matches;
}
