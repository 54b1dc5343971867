/* From the texts of patterns and renames to the rules and the trie of an automaton. */
#ifndef HC_RULES_COMPILE_H
#define HC_RULES_COMPILE_H

#include "rules/machine.h"

enum hc_rule_kind { HC_INCLUDE, HC_EXCLUDE, HC_ALLOW, HC_RENAME };

struct hc_rule {
    enum hc_rule_kind kind;
    const char *miss;        /* the message for when it matches nothing */
    uint32_t end;            /* the position at which it has matched */
    uint32_t next_unmatched; /* see struct hc_outcome */
    /* For a rename: the path that it leads to and, if it ends in a star, how the new last name begins. */
    const char *to_path, *to_prefix;
    size_t from_prefix_length;
    bool by_words;
    size_t priority; /* among renames that match one name: a whole name first, then the longest prefix */
};

h5ckpt_status hc_rules_compile(struct hc_automaton *automaton, const struct hc_rules *rules,
                               h5ckpt_error **err);

#endif
