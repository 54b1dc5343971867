/* The data of an automaton: see automaton.h. */
#ifndef HC_RULES_MACHINE_H
#define HC_RULES_MACHINE_H

#include "catalog/catalog.h"
#include "rules/trie.h"

struct hc_rules {
    const char *const *include, *const *exclude, *const *allow_only;
    const h5ckpt_rename *renames;
    size_t n_renames;
    bool reversed; /* rename from the file's paths to the program's */
    /* Optional, by rule in the order above: it takes dots and edges alike, and so goes word by word. */
    const uint8_t *by_words;
};

struct hc_state {
    bool selected;        /* included, and not excluded */
    bool hopeless;        /* nothing at or below this path can be selected */
    bool allowed;         /* within allow_only */
    uint32_t rename;      /* 1 + the rule whose prefix ends at or within this very name, or 0 */
    const uint32_t *live; /* the positions of the trie from which a rule could still match */
    size_t n_live;        /* 0 if no rule can match below this path */
};

struct hc_automaton {
    struct hc_arena arena;
    HC_VECTOR(struct hc_rule) rules;
    struct hc_trie trie;
    uint32_t words_root;         /* of the rules that go by words; their positions come after all others */
    struct hc_outcome *outcomes; /* by position of the trie */
    HC_VECTOR(struct hc_state) states; /* the root's is number 0 */
    struct hc_map state_numbers;
    HC_VECTOR(uint32_t) key; /* scratch */
    uint8_t *hits;           /* by rule: whether a path has matched it */
    bool has_renames;
    bool ignores_rename_hits; /* set while stepping along paths that the program does not have */
};

#endif
