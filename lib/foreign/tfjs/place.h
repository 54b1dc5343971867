/* The folder of a TF.js export, and the descriptions that it holds already. */
#ifndef HC_FOREIGN_TFJS_PLACE_H
#define HC_FOREIGN_TFJS_PLACE_H

#include "storage/publish.h"

/* hc_publish_begin in a folder that is made if need be. The heads are a model.json that is there, and the
 * manifest if it is there or wanted: left as they are, they would describe the new shards wrongly. */
h5ckpt_status hc_tfjs_begin(struct hc_publication *publication, const char *folder, uint32_t flags,
                            bool wants_manifest, h5ckpt_error **err);
/* Appends the folder's model.json with another manifest in it. */
h5ckpt_status hc_tfjs_update_model(const struct hc_publication *publication, const char *manifest,
                                   struct hc_text *text, h5ckpt_error **err);

#endif
