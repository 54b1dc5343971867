/* Patterns as a tree of their segments. Those that begin alike share positions, and a name finds its branches
 * by look-up, so a path is at few positions at once and a step is cheap, however many patterns there are. */
#ifndef HC_RULES_TRIE_H
#define HC_RULES_TRIE_H

#include "base/map.h"

enum hc_segment_kind {
    HC_LITERAL,
    HC_GLOB,
    HC_PREFIX,
    HC_ANY_DEPTH,
    HC_OTHER_ROOT /* which no name leads to */
};

struct hc_trie {
    HC_VECTOR(struct hc_position) positions; /* the root is number 0 */
    HC_VECTOR(struct hc_substring_length) substring_lengths;
    struct hc_map texts;         /* numbers the texts of segments and substrings */
    struct hc_map branches;      /* from a position and a text to a position */
    HC_VECTOR(uint32_t) reached; /* by the last start or step, in rising order */
    size_t n_texts;
    uint64_t n_steps;
};

/* False if memory ran out; hc_trie_free is due either way. */
bool hc_trie_init(struct hc_trie *trie);
void hc_trie_free(struct hc_trie *trie);
/* Moves *position along a segment, which is added if it is new. `text` is borrowed. False if memory ran out.
 */
bool hc_trie_extend(struct hc_trie *trie, uint32_t *position, enum hc_segment_kind kind, const char *text);

/* The root is its own parent. */
uint32_t hc_trie_parent(const struct hc_trie *trie, uint32_t position);
/* Whether some name leads anywhere from this position. */
bool hc_trie_goes_on(const struct hc_trie *trie, uint32_t position);

/* These set `reached`: to where the empty path is from a root, and to where `name` leads from the given
 * positions. */
void hc_trie_start(struct hc_trie *trie, uint32_t root);
void hc_trie_step(struct hc_trie *trie, const uint32_t *from, size_t count, const char *name);

#endif
