/* The catalog of a merge: the nodes, tensors and metadata of all inputs, each laid over those before. */
#ifndef HC_SAVE_UNION_H
#define HC_SAVE_UNION_H

#include "save/blend.h"

/* Fills the empty catalog of `merged`, and its `left_out`. A tensor about which the inputs disagree gets a
 * problem, so that a filter can leave it out. The inputs must outlive `merged`. */
h5ckpt_status hc_unite(h5ckpt_file *merged, const struct hc_inputs *inputs, h5ckpt_error **err);

#endif
