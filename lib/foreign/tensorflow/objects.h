/* TensorFlow's object graph. Object i becomes node i. */
#ifndef HC_FOREIGN_TENSORFLOW_OBJECTS_H
#define HC_FOREIGN_TENSORFLOW_OBJECTS_H

#include "foreign/tensorflow/bundle.h"

/* Adds the nodes and their children, and gives each unused record to the node that claims its key. */
h5ckpt_status hc_tf_add_objects(struct hc_tf_bundle *bundle, const Hc__Tf__Graph *graph, h5ckpt_error **err);
/* Then adds edges to the slot variables, which are nobody's children. `graph_size` is the graph's, as stored.
 */
h5ckpt_status hc_tf_link_slots(struct hc_tf_bundle *bundle, const Hc__Tf__Graph *graph, uint64_t graph_size,
                               h5ckpt_error **err);

#endif
