/* Keras's weights in several HDF5 files, which a .weights.json lists. */
#ifndef HC_FOREIGN_KERAS_SHARDS_H
#define HC_FOREIGN_KERAS_SHARDS_H

#include "registry/format.h"

h5ckpt_status hc_keras_recognise_index(const struct hc_probe *probe, enum hc_likeness *likeness,
                                       h5ckpt_error **err);
h5ckpt_status hc_keras_read_shards(const struct hc_probe *probe, h5ckpt_error **err);

#endif
