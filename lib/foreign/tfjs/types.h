/* The types of a TF.js manifest. */
#ifndef HC_FOREIGN_TFJS_TYPES_H
#define HC_FOREIGN_TFJS_TYPES_H

#include "h5ckpt.h"

#define HC_TFJS_MODEL "model.json"
#define HC_TFJS_MANIFEST "weights_manifest.json"
#define HC_TFJS_MANIFEST_MEMBER "weightsManifest"

struct json_t;

/* The list of groups in a manifest, or in a model that has one. */
const struct json_t *hc_tfjs_groups(const struct json_t *document);
/* H5CKPT_DTYPE_NONE for NULL or an unknown name. */
h5ckpt_dtype hc_tfjs_dtype(const char *name);
/* NULL for a type that TF.js cannot load. */
const char *hc_tfjs_dtype_name(h5ckpt_dtype dtype);

#endif
