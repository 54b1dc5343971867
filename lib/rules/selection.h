/* Choosing what a save, conversion or load takes: a subtree, filtered and renamed. */
#ifndef HC_RULES_SELECTION_H
#define HC_RULES_SELECTION_H

#include "base/map.h"
#include "rules/automaton.h"
#include "rules/item_filter.h"

struct hc_choice {
    const h5ckpt_node *root;
    const h5ckpt_entry *only; /* just this tensor, in place of `root` */
    struct hc_automaton *automaton;
    const char *const *root_metadata; /* NULL, or names and values in turn, which win over the root's own */
    h5ckpt_dtype cast_floats, cast_integers;
    const struct hc_map *uncast;         /* optional: the addresses of entries that keep their type */
    const struct hc_item_filter *filter; /* optional */
    bool keeps_shards;                   /* of a file's tensors, which are otherwise joined */
    /* For a format that lists every path to a tensor: paths that the rules treat differently get a node each,
     * and nodes with nothing in or below them go. */
    bool is_flat;
    bool verify; /* refuse what has lost its checksums, even where there are no bytes to read */
};

/* Makes a finished catalog, for hc_catalog_free whatever it returns. Each entry has `source` set and no
 * pieces: the format that lays it out makes those. A whole file that is neither filtered nor renamed keeps
 * its ids: see hc_saved_id. Whether every rule matched is left to the caller. */
h5ckpt_status hc_select(const struct hc_choice *choice, struct hc_catalog *selection, h5ckpt_error **err);

/* Sets or replaces a text of a node that is no graph's. Both strings are copied. */
h5ckpt_status hc_put_metadata(h5ckpt_node *node, const char *name, const char *value, h5ckpt_error **err);

#endif
