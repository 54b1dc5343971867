/* Patterns and renames as one automaton that steps along a path a name at a time. Equal states have equal
 * numbers, so a walk over a graph with sharing and cycles can tell when it has been somewhere before. */
#ifndef HC_RULES_AUTOMATON_H
#define HC_RULES_AUTOMATON_H

#include "rules/machine.h"

/* hc_automaton_free is due whatever it returns. The rules' strings are borrowed. */
h5ckpt_status hc_automaton_init(struct hc_automaton *automaton, const struct hc_rules *rules,
                                h5ckpt_error **err);
void hc_automaton_free(struct hc_automaton *automaton);

static inline struct hc_state hc_state_at(const struct hc_automaton *automaton, uint32_t number)
{
    return automaton->states.items[number];
}

/* False if memory ran out. */
bool hc_automaton_step(struct hc_automaton *automaton, uint32_t from, const char *name, uint32_t *to);
/* Steps from the root along an escaped path. */
bool hc_automaton_walk(struct hc_automaton *automaton, const char *path, uint32_t *to);
/* Replaces `path` with what the state's rename makes of the path that ends in `name`. */
void hc_automaton_rename(const struct hc_automaton *automaton, uint32_t state, const char *name,
                         struct hc_text *path);

/* A sentence about rule `i` if it had to match something and has not; else NULL. */
const char *hc_automaton_miss(const struct hc_automaton *automaton, size_t i);
/* H5CKPT_ERR_NOT_FOUND for the first such rule. */
h5ckpt_status hc_automaton_check_hits(const struct hc_automaton *automaton, h5ckpt_error **err);

#endif
