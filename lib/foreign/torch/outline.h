/* The names of a container's items, and the text that lets Python rebuild it, by docs/outlines.md. */
#ifndef HC_FOREIGN_TORCH_OUTLINE_H
#define HC_FOREIGN_TORCH_OUTLINE_H

#include "base/text.h"
#include "catalog/types.h"
#include "foreign/torch/contents.h"

#define HC_OUTLINE_OF_TENSORS "{\"arrays\":\"torch\"}"
#define HC_OUTLINE_OF_STATE_DICT "{\"arrays\":\"torch\",\"dotted\":true}"

/* What became of an item. */
struct hc_outlined_item {
    const h5ckpt_entry *entry; /* that it is, or NULL */
    const uint64_t *strides;   /* of a PyTorch tensor; NULL for C order */
    bool is_torch;
    bool has_node;   /* there are tensors below it */
    bool is_unnamed; /* it goes by its position */
};

struct hc_outlined {
    struct hc_py *container; /* NULL for a root that holds a lone value */
    struct hc_contents contents;
    const struct hc_outlined_item *items;
    const h5ckpt_node *node;
    bool has_dotted_keys;
    bool may_hold_others; /* an outer container's dotted keys may lead into its node */
    size_t shared;        /* the number that it has in each of its places, or 0 */
};

/* Whether the key, which is NULL in a list, has a name other than its position. */
bool hc_is_spelled(const struct hc_py *key);
void hc_add_item_name(struct hc_text *text, const struct hc_py *key, size_t position, bool is_unnamed);
/* Leaves `text` empty if the default reading needs no help. For *allowance, see hc_add_literal. */
void hc_write_outline(struct hc_text *text, const struct hc_outlined *outlined, uint64_t *allowance);

#endif
