#include "catalog/selector.h"

#include "base/error.h"
#include "base/path.h"

#include <stdlib.h>
#include <string.h>

enum rule_kind { INCLUDE, EXCLUDE, ALLOW, RENAME };

struct hc_rule {
    enum rule_kind kind;
    const char *miss;
    /* For a rename: the other side's nodes, and for one by characters how its last name begins. */
    const char *to_path, *to_prefix;
    size_t from_prefix_length, weight;
};

/* A rule is a run of positions, one for each segment, that ends in END. */
struct hc_position {
    enum { GLOB, LITERAL, PREFIX, ANY_DEPTH, END } kind;
    const char *text;
    uint32_t rule;
};

/* A state's key is these two words, then its live positions in rising order. */
enum { KEY_FLAGS, KEY_RENAME, KEY_LIVE };

static bool glob_matches(const char *glob, const char *name)
{
    const char *after_star = NULL, *retry = NULL;
    while (*name) {
        const char *literal = glob + (glob[0] == '\\' && glob[1]);
        if (*glob == '*') {
            after_star = ++glob;
            retry = name;
        } else if (*literal == *name) {
            glob = literal + 1;
            name++;
        } else if (after_star) {
            glob = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

static bool position_matches(const struct hc_position *position, const char *name)
{
    if (position->kind == LITERAL)
        return !strcmp(position->text, name);
    if (position->kind == PREFIX)
        return !strncmp(position->text, name, strlen(position->text));
    return glob_matches(position->text, name);
}

static const char *raw_name(struct hc_selector *selector, struct hc_segment segment)
{
    struct hc_name name;
    /* A name past the limit exists nowhere, and its escaped form matches nothing just as well. */
    if (!hc_unescape(segment, &name))
        return hc_arena_text(&selector->arena, segment.text, segment.length);
    return hc_arena_string(&selector->arena, name.text);
}

static bool add_position(struct hc_selector *selector, int kind, const char *text)
{
    return text &&
           HC_APPEND(&selector->positions, (struct hc_position){kind, text, (uint32_t)selector->rules.count});
}

static bool add_segments(struct hc_selector *selector, const char *path, bool literal)
{
    for (struct hc_segment segment; hc_path_next(&path, &segment);) {
        int pattern_kind = hc_segment_is(segment, "**") ? ANY_DEPTH : GLOB;
        if (!hc_segment_is(segment, HC_ATTRIBUTES) &&
            !add_position(selector, literal ? LITERAL : pattern_kind, raw_name(selector, segment)))
            return false;
    }
    return true;
}

/* Takes over `miss`. */
static bool end_rule(struct hc_selector *selector, struct hc_rule rule, char *miss)
{
    rule.miss = miss ? hc_arena_string(&selector->arena, miss) : NULL;
    free(miss);
    return rule.miss && add_position(selector, END, "") && HC_APPEND(&selector->rules, rule);
}

static bool add_patterns(struct hc_selector *selector, const char *const *patterns, enum rule_kind kind)
{
    for (; patterns && *patterns; patterns++) {
        if (!add_segments(selector, *patterns, false) ||
            !end_rule(
                selector, (struct hc_rule){.kind = kind},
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
        !add_segments(selector, from_path, true) ||
        (from_prefix && !add_position(selector, PREFIX, from_prefix)))
        return hc_nomem(err);
    if (from_prefix)
        rule.weight = rule.from_prefix_length = strlen(from_prefix);
    selector->has_renames = true;
    char *miss = hc_format("rename '%s' = '%s' matches nothing", rename.program, rename.file);
    return end_rule(selector, rule, miss) ? H5CKPT_OK : hc_nomem(err);
}

static void complete(struct hc_selector *selector, uint32_t number)
{
    const struct hc_rule *rule = &selector->rules.items[number];
    uint32_t *key = selector->next.items;
    if (rule->kind != RENAME) {
        key[KEY_FLAGS] |= 1U << rule->kind;
        selector->hits[number] = true;
    } else if (!key[KEY_RENAME] || rule->weight > selector->rules.items[key[KEY_RENAME] - 1].weight) {
        key[KEY_RENAME] = number + 1;
    }
}

/* Enters a position, and those after it that "**" lets one skip to. */
static void enter(struct hc_selector *selector, uint32_t number)
{
    for (;; number++) {
        const struct hc_position *position = &selector->positions.items[number];
        size_t count = selector->next.count;
        if (position->kind == END)
            complete(selector, position->rule);
        else if (count == KEY_LIVE || selector->next.items[count - 1] < number)
            selector->next.items[selector->next.count++] = number;
        if (position->kind != ANY_DEPTH)
            return;
    }
}

static void begin_state(struct hc_selector *selector, uint32_t flags)
{
    selector->next.items[KEY_FLAGS] = flags;
    selector->next.items[KEY_RENAME] = 0;
    selector->next.count = KEY_LIVE;
}

static bool end_state(struct hc_selector *selector, uint32_t *number)
{
    size_t key_size = selector->next.count * sizeof(uint32_t), found = selector->states.count;
    bool known = hc_map_find(&selector->state_numbers, selector->next.items, key_size, &found);
    *number = (uint32_t)found;
    if (selector->next.items[KEY_RENAME] && !selector->on_other_side)
        selector->hits[selector->next.items[KEY_RENAME] - 1] = true;
    if (known)
        return true;
    const uint32_t *key = hc_arena_copy(&selector->arena, selector->next.items, key_size, 1);
    if (!key)
        return false;
    bool included = key[KEY_FLAGS] & 1U << INCLUDE, excluded = key[KEY_FLAGS] & 1U << EXCLUDE;
    /* Include rules come first, so if any is live, the first live position is one's. */
    bool may_be_included =
        selector->next.count > KEY_LIVE &&
        selector->rules.items[selector->positions.items[key[KEY_LIVE]].rule].kind == INCLUDE;
    struct hc_state state = {.selected = included && !excluded,
                             .hopeless = excluded || (!included && !may_be_included),
                             .allowed = key[KEY_FLAGS] & 1U << ALLOW,
                             .rename = key[KEY_RENAME],
                             .live = key + KEY_LIVE,
                             .n_live = selector->next.count - KEY_LIVE};
    return HC_APPEND(&selector->states, state) && hc_map_add(&selector->state_numbers, key, key_size, found);
}

static bool start(struct hc_selector *selector, const struct hc_rules *rules)
{
    selector->hits = hc_arena_array(&selector->arena, selector->rules.count, 1);
    if (!selector->hits || !HC_RESERVE(&selector->next, selector->positions.count + KEY_LIVE))
        return false;
    bool includes_all = !rules->include || !*rules->include, allows_all = !rules->allow_only;
    begin_state(selector, (includes_all ? 1U << INCLUDE : 0) | (allows_all ? 1U << ALLOW : 0));
    for (uint32_t i = 0; i < selector->positions.count; i++) {
        if (!i || selector->positions.items[i - 1].kind == END)
            enter(selector, i);
    }
    uint32_t root;
    return end_state(selector, &root);
}

h5ckpt_status hc_selector_init(struct hc_selector *selector, const struct hc_rules *rules, h5ckpt_error **err)
{
    *selector = (struct hc_selector){0};
    if (rules->n_renames && !rules->renames)
        return hc_fail(err, H5CKPT_ERR_INVALID, "n_renames is %zu, but renames is NULL", rules->n_renames);
    if (!add_patterns(selector, rules->include, INCLUDE) ||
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
    free(selector->positions.items);
    free(selector->states.items);
    free(selector->next.items);
    hc_map_free(&selector->state_numbers);
    hc_arena_free(&selector->arena);
}

bool hc_selector_step(struct hc_selector *selector, uint32_t from, const char *name, uint32_t *to)
{
    struct hc_state state = hc_state_at(selector, from);
    *to = from;
    if (!state.n_live && !state.rename)
        return true;
    begin_state(selector, (state.live - KEY_LIVE)[KEY_FLAGS]);
    for (size_t i = 0; i < state.n_live; i++) {
        const struct hc_position *position = &selector->positions.items[state.live[i]];
        if (position->kind == ANY_DEPTH)
            enter(selector, state.live[i]);
        else if (position_matches(position, name))
            enter(selector, state.live[i] + 1);
    }
    return end_state(selector, to);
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
