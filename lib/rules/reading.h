/* Deciding how each rule is read: as it is spelled or, if that matches nothing, with dots and edges alike. */
#ifndef HC_RULES_READING_H
#define HC_RULES_READING_H

#include "rules/automaton.h"

/* hc_automaton_init for rules that apply to the paths from these roots. */
h5ckpt_status hc_automaton_init_over(struct hc_automaton *automaton, const struct hc_rules *rules,
                                     const h5ckpt_node *const *roots, size_t n_roots, h5ckpt_error **err);

#endif
