#include "rules/automaton.h"

#include "base/error.h"
#include "base/path.h"
#include "rules/compile.h"

#include <stdlib.h>
#include <string.h>

/* What the rules make of a position of the trie. */
struct hc_outcome {
    uint32_t flags;     /* a bit for each kind of pattern that ends here */
    uint32_t rename;    /* 1 + the first rename that ends here, or 0 */
    uint32_t unmatched; /* 1 + the first in the list of patterns that end here, until a path gets here */
    bool leads_to_include;
};

/* A state's key is these numbers, then its live positions in rising order. A rename that goes by words has
 * ended at the word that begins at KEY_WORD. */
enum { KEY_FLAGS, KEY_RENAME, KEY_WORD, KEY_LIVE };

static void note_outcomes(struct hc_automaton *automaton)
{
    for (uint32_t number = 0; number < automaton->rules.count; number++) {
        struct hc_rule *rule = &automaton->rules.items[number];
        struct hc_outcome *outcome = &automaton->outcomes[rule->end];
        if (rule->kind != HC_RENAME) {
            outcome->flags |= 1U << rule->kind;
            rule->next_unmatched = outcome->unmatched;
            outcome->unmatched = number + 1;
        } else if (!outcome->rename) {
            outcome->rename = number + 1;
        }
        for (uint32_t at = rule->end; rule->kind == HC_INCLUDE && !automaton->outcomes[at].leads_to_include;
             at = hc_trie_parent(&automaton->trie, at))
            automaton->outcomes[at].leads_to_include = true;
    }
}

static void begin_key(struct hc_automaton *automaton, uint32_t flags)
{
    automaton->key.count = KEY_LIVE;
    automaton->key.items[KEY_FLAGS] = flags;
    automaton->key.items[KEY_RENAME] = automaton->key.items[KEY_WORD] = 0;
}

/* Adds the positions that the trie has just reached, by the word that begins at `word`. Its rename takes the
 * place of an earlier word's, but not of the whole name's. */
static void extend_key(struct hc_automaton *automaton, size_t word)
{
    uint32_t *key = automaton->key.items, rename = 0;
    const struct hc_rule *rules = automaton->rules.items;
    for (size_t i = 0; i < automaton->trie.reached.count; i++) {
        uint32_t position = automaton->trie.reached.items[i];
        struct hc_outcome *outcome = &automaton->outcomes[position];
        for (; outcome->unmatched; outcome->unmatched = rules[outcome->unmatched - 1].next_unmatched)
            automaton->hits[outcome->unmatched - 1] = true;
        key[KEY_FLAGS] |= outcome->flags;
        if (outcome->rename && (!rename || rules[outcome->rename - 1].priority > rules[rename - 1].priority))
            rename = outcome->rename;
        if (hc_trie_goes_on(&automaton->trie, position))
            key[automaton->key.count++] = position;
    }
    if (rename && (!key[KEY_RENAME] || rules[key[KEY_RENAME] - 1].by_words)) {
        key[KEY_RENAME] = rename;
        key[KEY_WORD] = (uint32_t)word;
    }
}

static bool find_state(struct hc_automaton *automaton, uint32_t *number)
{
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
    bool included = key[KEY_FLAGS] & 1U << HC_INCLUDE, excluded = key[KEY_FLAGS] & 1U << HC_EXCLUDE;
    bool may_be_included = false;
    for (size_t i = KEY_LIVE; i < automaton->key.count; i++)
        may_be_included |= automaton->outcomes[key[i]].leads_to_include;
    struct hc_state state = {.selected = included && !excluded,
                             .hopeless = excluded || (!included && !may_be_included),
                             .allowed = key[KEY_FLAGS] & 1U << HC_ALLOW,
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
    bool includes_all = !rules->include || !*rules->include, allows_all = !rules->allow_only;
    begin_key(automaton, (includes_all ? 1U << HC_INCLUDE : 0) | (allows_all ? 1U << HC_ALLOW : 0));
    for (int by_words = 0; by_words <= (automaton->words_root != 0); by_words++) {
        hc_trie_start(&automaton->trie, by_words ? automaton->words_root : 0);
        extend_key(automaton, 0);
    }
    uint32_t root;
    return find_state(automaton, &root);
}

h5ckpt_status hc_automaton_init(struct hc_automaton *automaton, const struct hc_rules *rules,
                                h5ckpt_error **err)
{
    *automaton = (struct hc_automaton){0};
    h5ckpt_status status = hc_rules_compile(automaton, rules, err);
    return status || start(automaton, rules) ? status : hc_nomem(err);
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

/* Each word's positions take the place of the last one's, at the end of the key. */
static void step_by_words(struct hc_automaton *automaton, const uint32_t *live, size_t n_live,
                          const char *name)
{
    size_t first = automaton->key.count;
    struct hc_name word;
    memcpy(automaton->key.items + first, live, n_live * sizeof *live);
    automaton->key.count += n_live;
    const char *rest = name + strspn(name, ".");
    do {
        size_t length = hc_min(strcspn(rest, "."), H5CKPT_MAX_NAME_BYTES);
        memcpy(word.text, rest, length);
        word.text[length] = '\0';
        hc_trie_step(&automaton->trie, automaton->key.items + first, automaton->key.count - first, word.text);
        automaton->key.count = first;
        extend_key(automaton, (size_t)(rest - name));
        rest += length + strspn(rest + length, ".");
    } while (*rest);
}

bool hc_automaton_step(struct hc_automaton *automaton, uint32_t from, const char *name, uint32_t *to)
{
    struct hc_state state = hc_state_at(automaton, from);
    *to = from;
    if (!state.n_live && !state.rename)
        return true;
    size_t whole = state.n_live;
    while (automaton->words_root && whole && state.live[whole - 1] >= automaton->words_root)
        whole--;
    begin_key(automaton, (state.live - KEY_LIVE)[KEY_FLAGS]);
    hc_trie_step(&automaton->trie, state.live, whole, name);
    extend_key(automaton, 0);
    if (whole < state.n_live)
        step_by_words(automaton, state.live + whole, state.n_live - whole, name);
    return find_state(automaton, to);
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
    /* What is left of the name stays, as one name. */
    name += (hc_state_at(automaton, state).live - KEY_LIVE)[KEY_WORD];
    const char *left = name + (rule->to_prefix  ? rule->from_prefix_length
                               : rule->by_words ? strcspn(name, ".")
                                                : strlen(name));
    left += rule->to_prefix ? 0 : strspn(left, ".");
    if (!rule->to_prefix && !*left)
        return;
    char *last = hc_format("%s%s", rule->to_prefix ? rule->to_prefix : "", left);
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
    return automaton->hits[i] || automaton->rules.items[i].kind == HC_ALLOW ? NULL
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
