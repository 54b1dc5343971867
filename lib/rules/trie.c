#include "rules/trie.h"

#include <stdlib.h>
#include <string.h>

/* A glob or a prefix cannot be looked up by a name. It is filed under a clue: a run of its characters that
 * every name that it matches must contain. A name is then tried only on those whose clue it contains. */
enum { BY_CLUE = HC_ANY_DEPTH + 1 };

/* The place after a segment. In the fields that lead to other positions, 0 means none. */
struct hc_position {
    enum hc_segment_kind kind;
    const char *text;
    uint32_t parent;
    uint32_t any_depth;    /* the branch for "**" */
    bool has_branches;     /* other than that one */
    uint32_t clue_lengths; /* 1 + the first in the list of its branches' clues' lengths, or 0 */
    uint32_t next_with_clue, n_with_clue; /* siblings under one clue are a list, which the first counts */
    uint64_t reached_in, tried_in;        /* the last step that reached it, and that tried its list */
};

struct hc_clue_length {
    size_t length;
    uint32_t next;
};

/* What a branch is looked up by. */
struct label {
    uint32_t from, kind; /* a segment's kind, or BY_CLUE */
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

/* Of the runs between stars and escapes, the one that the fewest siblings are filed under; then the longest.
 */
static struct label choose_clue(const struct hc_trie *trie, const struct hc_position *position)
{
    struct label best = {position->parent, BY_CLUE, "", 0}, clue = best;
    uint32_t fewest = UINT32_MAX;
    for (clue.text = position->text; *clue.text; clue.text += hc_max(clue.length, 1)) {
        clue.length = strcspn(clue.text, "*\\");
        /* The root, which stands for no branch, counts none. */
        uint32_t count = trie->positions.items[find_branch(trie, clue)].n_with_clue;
        if (clue.length && (count < fewest || (count == fewest && clue.length > best.length))) {
            best = clue;
            fewest = count;
        }
    }
    return best;
}

static bool note_clue_length(struct hc_trie *trie, struct hc_position *position, size_t length)
{
    for (uint32_t i = position->clue_lengths; i; i = trie->clue_lengths.items[i - 1].next) {
        if (trie->clue_lengths.items[i - 1].length == length)
            return true;
    }
    if (!HC_APPEND(&trie->clue_lengths, (struct hc_clue_length){length, position->clue_lengths}))
        return false;
    position->clue_lengths = (uint32_t)trie->clue_lengths.count;
    return true;
}

static bool file_under_clue(struct hc_trie *trie, uint32_t number)
{
    struct hc_position *positions = trie->positions.items;
    struct label clue = choose_clue(trie, &positions[number]);
    uint32_t first = find_branch(trie, clue);
    positions[first ? first : number].n_with_clue++;
    if (!first)
        return add_branch(trie, clue, number) && note_clue_length(trie, &positions[clue.from], clue.length);
    positions[number].next_with_clue = positions[first].next_with_clue;
    positions[first].next_with_clue = number;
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
    free(trie->clue_lengths.items);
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
    else
        trie->positions.items[label.from].has_branches = true;
    return kind == HC_ANY_DEPTH || kind == HC_LITERAL || file_under_clue(trie, *position);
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

static void try_clue(struct hc_trie *trie, struct label clue, const char *name)
{
    uint32_t number = find_branch(trie, clue);
    if (!number || trie->positions.items[number].tried_in == trie->n_steps)
        return;
    trie->positions.items[number].tried_in = trie->n_steps;
    for (; number; number = trie->positions.items[number].next_with_clue) {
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
    for (uint32_t i = position->clue_lengths; i; i = trie->clue_lengths.items[i - 1].next) {
        size_t length = trie->clue_lengths.items[i - 1].length;
        /* The empty clue is the same at every offset. */
        for (size_t at = 0; at + length <= name_length && (length || !at); at++)
            try_clue(trie, (struct label){from, BY_CLUE, name + at, length}, name);
    }
}

static void begin_step(struct hc_trie *trie)
{
    trie->n_steps++;
    trie->reached.count = 0;
}

void hc_trie_start(struct hc_trie *trie)
{
    begin_step(trie);
    reach(trie, 0);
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
    qsort(trie->reached.items, trie->reached.count, sizeof *trie->reached.items, by_number);
}
