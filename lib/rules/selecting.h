/* A selection in the making, which selection.c and metadata.c share. */
#ifndef HC_RULES_SELECTING_H
#define HC_RULES_SELECTING_H

#include "base/path.h"
#include "rules/automaton.h"
#include "rules/item_filter.h"
#include "rules/walk.h"

struct hc_selecting {
    const struct hc_choice *choice;
    struct hc_automaton *automaton; /* these three are the choice's */
    const struct hc_item_filter *filter;
    const char *const *root_metadata;
    struct hc_catalog *selection;
    /* Over the source. A visit's partner is the node's copy, or NULL where the walk goes on only to see which
     * rules match. */
    struct hc_walk walk;
    HC_VECTOR(uint32_t)
    holders;            /* the copies that stay for the metadata of a tensor that the item filter left out */
    bool names_are_new; /* none that the visit in hand gives its partner can be there already */
    bool *kept;         /* after the walk, by id: the copies that stay */
    struct hc_text path;
    bool has_lost_an_edge; /* the item filter has dropped an edge */
    h5ckpt_error **err;
};

/* Where a name goes: into `node`, or where the state's rename sends it. *name becomes NULL for the root. */
h5ckpt_status hc_find_place(struct hc_selecting *work, uint32_t state, h5ckpt_node **node, const char **name,
                            struct hc_name *buffer);

#endif
