/* Each format's `read` and `writer`. A format's format.c is in every build, and the rest of its folder only
 * with its option. */
#ifndef HC_FOREIGN_READERS_H
#define HC_FOREIGN_READERS_H

#include "registry/format.h"

h5ckpt_status hc_read_dcp(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_read_gguf(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_read_keras(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_read_numpy(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_read_safetensors(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_read_tensorflow(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_read_tfjs(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_read_torch(const struct hc_probe *probe, h5ckpt_error **err);

extern const struct hc_writer hc_hdf5_writer, hc_safetensors_writer;

#endif
