/* From a record to a tensor of the catalog. */
#ifndef HC_FOREIGN_TENSORFLOW_VALUES_H
#define HC_FOREIGN_TENSORFLOW_VALUES_H

#include "foreign/tensorflow/bundle.h"

/* Adds the record as a tensor of `node`, under `name` if that is free. A NULL name is out of memory. A
 * record that is added again is tied to its first entry. */
h5ckpt_status hc_tf_add_tensor(struct hc_tf_bundle *bundle, struct hc_tf_record *record, h5ckpt_node *node,
                               const char *name, h5ckpt_error **err);
/* Adds the record at the path that its key spells. */
h5ckpt_status hc_tf_add_by_key(struct hc_tf_bundle *bundle, struct hc_tf_record *record, h5ckpt_error **err);

#endif
