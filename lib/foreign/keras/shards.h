/* Keras's weights in several HDF5 files, which a .weights.json lists. */
#ifndef HC_FOREIGN_KERAS_SHARDS_H
#define HC_FOREIGN_KERAS_SHARDS_H

#include "registry/format.h"

#define HC_KERAS_WEIGHTS "model.weights.h5" /* in an archive, in place of shards */

h5ckpt_status hc_keras_read_shards(const struct hc_probe *probe, h5ckpt_error **err);

#endif
