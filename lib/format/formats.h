/* What each format offers to the rest of the library.
 *
 * A reader gets a file whose catalog has only a root and whose main file is files.items[0]. It adds nodes,
 * entries and pieces, and calls hc_catalog_finish. Opening then checks that plain pieces lie within their
 * files and that pieces tile their tensors, and puts the checkpoint's path before any error. */
#ifndef HC_FORMAT_FORMATS_H
#define HC_FORMAT_FORMATS_H

#include "format/registry.h"
#include "format/replace.h"
#include "transfer/write.h"

/* A save or conversion in a format that is written in one go. Errors leave `path` to the caller. */
struct hc_export {
    struct hc_catalog *selection; /* see hc_select; sharded sources are known to tile their tensors */
    struct hc_source source;
    const char *path;
    const h5ckpt_save_options *options;
    const h5ckpt_entry
        *left_out; /* if not NULL, the source's files may not be replaced, for they alone hold it */
};

/* Once the heads are named. */
h5ckpt_status hc_export_check_input(const struct hc_export *job, const struct hc_publication *publication,
                                    h5ckpt_error **err);

h5ckpt_status hc_hdf5_recognise(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err);
h5ckpt_status hc_hdf5_read(h5ckpt_file *file, bool sealed_only, h5ckpt_error **err);
h5ckpt_status hc_hdf5_list_references(const struct hc_probe *probe, struct hc_references *references,
                                      h5ckpt_error **err);
/* Checks every byte of an h5ckpt file that is not a tensor's. */
h5ckpt_status hc_hdf5_verify(h5ckpt_file *file, h5ckpt_error **err);

h5ckpt_status hc_safetensors_recognise(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err);
h5ckpt_status hc_safetensors_read(const struct hc_probe *probe, h5ckpt_error **err);
bool hc_safetensors_is_index(const struct json_t *document);
h5ckpt_status hc_safetensors_list_references(const struct hc_probe *probe, struct hc_references *references,
                                             h5ckpt_error **err);
h5ckpt_status hc_safetensors_write(const struct hc_export *job, h5ckpt_error **err);

/* If `path` is a prefix, a `checkpoint` file, a folder with one, or a SavedModel folder, sets *index_path to
 * the index file's path, for free(); else to NULL. */
h5ckpt_status hc_tensorflow_locate(const char *path, char **index_path, h5ckpt_error **err);
h5ckpt_status hc_tensorflow_recognise(const h5ckpt_file *file, bool *recognised, h5ckpt_error **err);
h5ckpt_status hc_tensorflow_read(h5ckpt_file *file, h5ckpt_error **err);

bool hc_tfjs_is_manifest(const struct json_t *document);
h5ckpt_status hc_tfjs_read(const struct hc_probe *probe, h5ckpt_error **err);
h5ckpt_status hc_tfjs_list_references(const struct hc_probe *probe, struct hc_references *references,
                                      h5ckpt_error **err);
/* One group, into the folder job->path; max_part_bytes is the shard size. */
h5ckpt_status hc_tfjs_write(const struct hc_export *job, h5ckpt_error **err);

#endif
