/* TensorFlow keeps a variable as a node with one tensor, named VARIABLE_VALUE. That tensor also counts as one
 * of the parent's, under the node's name: "fc1/kernel" finds "fc1/kernel/.ATTRIBUTES/VARIABLE_VALUE". */
#ifndef HC_CATALOG_VARIABLE_H
#define HC_CATALOG_VARIABLE_H

#include "catalog/catalog.h"

#define HC_VARIABLE_VALUE "VARIABLE_VALUE"

bool hc_is_variable(const h5ckpt_node *node);
/* The node's own tensor of that name, or else its child variable's, or NULL. For `hint`, see hc_names_find.
 */
h5ckpt_entry *hc_find_value(const h5ckpt_node *node, const char *name, size_t hint);

/* Lists what a saved node offers to a program's node: its own tensors, then, if `with_variables`, those of
 * its child variables, unless the program has a child of that name too. */
struct hc_value_cursor {
    const h5ckpt_node *saved, *target;
    bool with_variables;
    size_t position;  /* starts at 0 */
    const char *name; /* of the tensor returned last */
};

/* NULL after the last. */
const h5ckpt_entry *hc_next_value(struct hc_value_cursor *values);

/* For a selection's entry: whether a format with flat names calls it by its node's path alone. A variable is
 * called so, unless it comes from a flat file that spelled VARIABLE_VALUE out. */
bool hc_is_named_by_node(const h5ckpt_entry *entry);

#endif
