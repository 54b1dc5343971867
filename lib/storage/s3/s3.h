/* What the files of this folder give to the tables in backend.c. */
#ifndef HC_STORAGE_S3_S3_H
#define HC_STORAGE_S3_S3_H

#include "storage/backend.h"

/* read.c, for the web too */
h5ckpt_status hc_s3_open(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err);
h5ckpt_status hc_s3_read(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                         void *buffer, size_t size, h5ckpt_error **err);
void hc_s3_close(struct hc_store *store, struct hc_stored_file *stored);

/* names.c; the first is for the web too */
h5ckpt_status hc_s3_stat(const struct hc_storage *folder, const char *name, bool follows_link,
                         struct hc_facts *facts, h5ckpt_error **err);
h5ckpt_status hc_s3_list(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                         void *context, h5ckpt_error **err);
h5ckpt_status hc_s3_remove(const struct hc_storage *folder, const char *name, h5ckpt_error **err);
h5ckpt_status hc_s3_clone(const struct hc_storage *folder, const struct hc_clone *clone, h5ckpt_error **err);

/* write.c */
h5ckpt_status hc_s3_create(struct hc_sink *sink, h5ckpt_error **err);
h5ckpt_status hc_s3_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                          h5ckpt_error **err);
h5ckpt_status hc_s3_finish(struct hc_sink *sink, h5ckpt_error **err);
h5ckpt_status hc_s3_commit(struct hc_sink *sink, bool may_replace, h5ckpt_error **err);
void hc_s3_release(struct hc_sink *sink);

#endif
