/* The table of formats, and the questions that are put to all of them. */
#ifndef HC_REGISTRY_REGISTRY_H
#define HC_REGISTRY_REGISTRY_H

#include "registry/format.h"

/* NULL for a value that is no format. */
const struct hc_format *hc_format_of(h5ckpt_format id);
/* H5CKPT_ERR_UNSUPPORTED, naming the Meson option, if the build leaves the format out. */
h5ckpt_status hc_require_format(const struct hc_format *format, h5ckpt_error **err);
/* The format that a save to this path writes unasked. */
const struct hc_format *hc_format_for_path(const char *path);
/* In words, the format other than HDF5 that a path's last segment suggests, in any letter case; else NULL. */
const char *hc_foreign_format_of_name(const char *path);
/* Whether a folder stands for a file of this name, or for its index. */
bool hc_is_folder_file(const struct hc_format *format, const char *name);
/* Whether a file's name ends as those of some format do, in any letter case. */
bool hc_is_named_as_model(const char *name);
/* For a refusal: lists the formats in an empty text, or what they look for in a JSON document. */
void hc_text_add_formats(struct hc_text *text, bool as_json);

/* Tells the format by content, or sets it to NULL. hc_probe_end is due whatever it returns. With
 * `only_heads`, zip archives, and JSON that cannot refer to other files, are not parsed. */
h5ckpt_status hc_probe(struct hc_probe *probe, bool only_heads, const struct hc_format **format,
                       h5ckpt_error **err);
void hc_probe_end(struct hc_probe *probe);

/* Sets *main_path, for free(), to the file that a folder, prefix or plain path stands for; to NULL for a
 * folder that holds no model. */
h5ckpt_status hc_locate(const char *path, char **main_path, h5ckpt_error **err);
/* Its first step, which wins over all else: a format's own ways to name a checkpoint, as TensorFlow has them.
 * *main_path is NULL if none applies. */
h5ckpt_status hc_locate_by_convention(const char *path, char **main_path, h5ckpt_error **err);

#endif
