#include "rules/trie.h"

#include <stdlib.h>
#include <string.h>

/* A glob or a prefix cannot be looked up by a name. It is indexed by a substring that every name that
 * it matches must contain, and a name is tried only on those whose substring it contains. */
enum { BY_SUBSTRING = HC_OTHER_ROOT + 1 };

/* The place after a segment. In the fields that lead to other positions, 0 means none. */
struct hc_position {
    enum hc_segment_kind kind;
    const char *text;
    uint32_t parent;
    uint32_t any_depth;         /* the branch for "**" */
    bool has_branches;          /* other than that one */
    uint32_t substring_lengths; /* 1 + the first in the list of its branches' substrings' lengths, or 0 */
    uint32_t next_with_substring,
        n_with_substring;          /* siblings with one substring are a list, which the first counts */
    uint64_t reached_in, tried_in; /* the last step that reached it, and that tried its list */
};

struct hc_substring_length {
    size_t length;
    uint32_t next;
};

/* What a branch is looked up by. */
struct label {
    uint32_t from, kind; /* a segment's kind, or BY_SUBSTRING */
    const char *text;
    size_t length;
};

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
    if (position->kind == HC_PREFIX)
        return !strncmp(position->text, name, strlen(position->text));
    return glob_matches(position->text, name);
}

static uint32_t find_branch(const struct hc_trie *trie, struct label label)
{
    size_t key[] = {label.from, label.kind, 0}, to;
    bool found = hc_map_find(&trie->texts, label.text, label.length, &key[2]) &&
                 hc_map_find(&trie->branches, key, sizeof key, &to);
    return found ? (uint32_t)to : 0;
}

static bool add_branch(struct hc_trie *trie, struct label label, uint32_t to)
{
    size_t key[] = {label.from, label.kind, trie->n_texts};
    return (hc_map_find(&trie->texts, label.text, label.length, &key[2]) ||
            hc_map_add(&trie->texts, label.text, label.length, trie->n_texts++)) &&
           hc_map_add(&trie->branches, key, sizeof key, to);
}

/* Of the runs between stars and escapes, the one that the fewest siblings are indexed by; then the longest.
 */
static struct label choose_substring(const struct hc_trie *trie, const struct hc_position *position)
{
    struct label best = {position->parent, BY_SUBSTRING, "", 0}, substring = best;
    uint32_t fewest = UINT32_MAX;
    for (substring.text = position->text; *substring.text; substring.text += hc_max(substring.length, 1)) {
        substring.length = strcspn(substring.text, "*\\");
        /* Without such a branch this reads the root's count, which is 0. */
        uint32_t count = trie->positions.items[find_branch(trie, substring)].n_with_substring;
        if (substring.length && (count < fewest || (count == fewest && substring.length > best.length))) {
            best = substring;
            fewest = count;
        }
    }
    return best;
}

static bool note_substring_length(struct hc_trie *trie, struct hc_position *position, size_t length)
{
    for (uint32_t i = position->substring_lengths; i; i = trie->substring_lengths.items[i - 1].next) {
        if (trie->substring_lengths.items[i - 1].length == length)
            return true;
    }
    if (!HC_APPEND(&trie->substring_lengths,
                   (struct hc_substring_length){length, position->substring_lengths}))
        return false;
    position->substring_lengths = (uint32_t)trie->substring_lengths.count;
    return true;
}

static bool index_by_substring(struct hc_trie *trie, uint32_t number)
{
    struct hc_position *positions = trie->positions.items;
    struct label substring = choose_substring(trie, &positions[number]);
    uint32_t first = find_branch(trie, substring);
    positions[first ? first : number].n_with_substring++;
    if (!first)
        return add_branch(trie, substring, number) &&
               note_substring_length(trie, &positions[substring.from], substring.length);
    positions[number].next_with_substring = positions[first].next_with_substring;
    positions[first].next_with_substring = number;
    return true;
}

/* A step reaches a position at most once, so with this room it cannot fail. */
static bool add_position(struct hc_trie *trie, struct hc_position position)
{
    return trie->positions.count < UINT32_MAX && HC_APPEND(&trie->positions, position) &&
           HC_RESERVE(&trie->reached, trie->positions.count);
}

bool hc_trie_init(struct hc_trie *trie)
{
    *trie = (struct hc_trie){0};
    return add_position(trie, (struct hc_position){HC_LITERAL, ""});
}

void hc_trie_free(struct hc_trie *trie)
{
    free(trie->positions.items);
    free(trie->substring_lengths.items);
    free(trie->reached.items);
    hc_map_free(&trie->texts);
    hc_map_free(&trie->branches);
}

bool hc_trie_extend(struct hc_trie *trie, uint32_t *position, enum hc_segment_kind kind, const char *text)
{
    if (kind == HC_GLOB && !strpbrk(text, "*\\"))
        kind = HC_LITERAL;
    struct label label = {*position, kind, text, strlen(text)};
    *position = find_branch(trie, label);
    if (*position)
        return true;
    *position = (uint32_t)trie->positions.count;
    if (!add_position(trie, (struct hc_position){kind, text, label.from}) ||
        !add_branch(trie, label, *position))
        return false;
    if (kind == HC_ANY_DEPTH)
        trie->positions.items[label.from].any_depth = *position;
    else if (kind != HC_OTHER_ROOT)
        trie->positions.items[label.from].has_branches = true;
    return (kind != HC_GLOB && kind != HC_PREFIX) || index_by_substring(trie, *position);
}

uint32_t hc_trie_parent(const struct hc_trie *trie, uint32_t position)
{
    return trie->positions.items[position].parent;
}

bool hc_trie_goes_on(const struct hc_trie *trie, uint32_t position)
{
    return trie->positions.items[position].has_branches ||
           trie->positions.items[position].kind == HC_ANY_DEPTH;
}

/* Reaches a position, and those after it that "**" lets one skip to. */
static void reach(struct hc_trie *trie, uint32_t number)
{
    do {
        struct hc_position *position = &trie->positions.items[number];
        if (position->reached_in == trie->n_steps)
            return;
        position->reached_in = trie->n_steps;
        trie->reached.items[trie->reached.count++] = number;
        number = position->any_depth;
    } while (number);
}

static void try_substring(struct hc_trie *trie, struct label substring, const char *name)
{
    uint32_t number = find_branch(trie, substring);
    if (!number || trie->positions.items[number].tried_in == trie->n_steps)
        return;
    trie->positions.items[number].tried_in = trie->n_steps;
    for (; number; number = trie->positions.items[number].next_with_substring) {
        if (position_matches(&trie->positions.items[number], name))
            reach(trie, number);
    }
}

static void step_from(struct hc_trie *trie, uint32_t from, const char *name, size_t name_length)
{
    const struct hc_position *position = &trie->positions.items[from];
    if (position->kind == HC_ANY_DEPTH)
        reach(trie, from);
    uint32_t literal = find_branch(trie, (struct label){from, HC_LITERAL, name, name_length});
    if (literal)
        reach(trie, literal);
    for (uint32_t i = position->substring_lengths; i; i = trie->substring_lengths.items[i - 1].next) {
        size_t length = trie->substring_lengths.items[i - 1].length;
        /* The empty substring is the same at every offset. */
        for (size_t at = 0; at + length <= name_length && (length || !at); at++)
            try_substring(trie, (struct label){from, BY_SUBSTRING, name + at, length}, name);
    }
}

static void begin_step(struct hc_trie *trie)
{
    trie->n_steps++;
    trie->reached.count = 0;
}

void hc_trie_start(struct hc_trie *trie, uint32_t root)
{
    begin_step(trie);
    reach(trie, root);
}

static int by_number(const void *a, const void *b)
{
    return hc_order(*(const uint32_t *)a, *(const uint32_t *)b);
}

void hc_trie_step(struct hc_trie *trie, const uint32_t *from, size_t count, const char *name)
{
    begin_step(trie);
    size_t name_length = strlen(name);
    for (size_t i = 0; i < count; i++)
        step_from(trie, from[i], name, name_length);
    HC_SORT(&trie->reached, by_number);
}
