/* What the files of this folder give to the table in backend.c, and to each other. */
#ifndef HC_STORAGE_POSIX_POSIX_H
#define HC_STORAGE_POSIX_POSIX_H

#include "base/system.h"
#include "storage/backend.h"
#include "storage/posix/access.h"
#include "storage/storage.h"

#include <fcntl.h>

/* The state of an open folder. */
struct hc_posix_folder {
    int fd;
    HC_VECTOR(const char *) made; /* the folders that opening it made */
    struct hc_arena paths;
    bool has_access;
    struct hc_access access; /* for new files */
    int access_failure;      /* the errno that kept it from being found */
};

/* What names count from. */
static inline int hc_posix_base(const struct hc_storage *folder)
{
    return folder->state ? ((const struct hc_posix_folder *)folder->state)->fd : AT_FDCWD;
}

static inline struct hc_identity hc_posix_identity(const struct stat *about)
{
    return (struct hc_identity){about->st_dev, about->st_ino, hc_modified_at(about)};
}

/* read.c */
h5ckpt_status hc_posix_open(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err);
h5ckpt_status hc_posix_read(struct hc_store *store, const struct hc_stored_file *stored, uint64_t offset,
                            void *buffer, size_t size, h5ckpt_error **err);
void hc_posix_close(struct hc_store *store, struct hc_stored_file *stored);
h5ckpt_status hc_posix_map(struct hc_stored_file *stored, bool is_writable, h5ckpt_error **err);
bool hc_posix_resolve(const struct hc_stored_file *stored, char *path);

/* write.c */
h5ckpt_status hc_posix_create(struct hc_sink *sink, h5ckpt_error **err);
h5ckpt_status hc_posix_reserve(struct hc_sink *sink, uint64_t size, h5ckpt_error **err);
h5ckpt_status hc_posix_write(const struct hc_sink *sink, uint64_t offset, const void *bytes, size_t size,
                             h5ckpt_error **err);
h5ckpt_status hc_posix_finish(struct hc_sink *sink, h5ckpt_error **err);
void hc_posix_release(struct hc_sink *sink);

/* direct.c */
bool hc_posix_prefers_direct(const struct hc_store *store, uint64_t size);
bool hc_posix_read_direct(const struct hc_stored_file *stored, uint64_t offset, char *place, size_t size);
bool hc_posix_begin_direct(struct hc_sink *sink, uint64_t size);
/* Gives 0 or an errno. */
int hc_posix_write_direct(const struct hc_sink *sink, uint64_t offset, char *place, size_t size);
h5ckpt_status hc_posix_end_direct(struct hc_sink *sink, h5ckpt_error **err);

/* names.c */
h5ckpt_status hc_posix_stat(const struct hc_storage *folder, const char *name, bool follows_link,
                            struct hc_facts *facts, h5ckpt_error **err);
h5ckpt_status hc_posix_remove(const struct hc_storage *folder, const char *name, h5ckpt_error **err);
h5ckpt_status hc_posix_clone(const struct hc_storage *folder, const struct hc_clone *clone,
                             h5ckpt_error **err);
h5ckpt_status hc_posix_rename(const struct hc_storage *folder, const char *from, const char *to,
                              bool may_replace, h5ckpt_error **err);
h5ckpt_status hc_posix_follow_links(const char *path, char **target, h5ckpt_error **err);

/* folders.c */
h5ckpt_status hc_posix_list(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                            void *context, h5ckpt_error **err);
h5ckpt_status hc_posix_open_folder(struct hc_storage *folder, uint32_t flags, h5ckpt_error **err);
void hc_posix_close_folder(struct hc_storage *folder, bool undoes);
h5ckpt_status hc_posix_sync(const struct hc_storage *folder, const char *name, h5ckpt_error **err);

/* permissions.c */
h5ckpt_status hc_posix_limit_access(struct hc_storage *folder, const char *name, const char *spare,
                                    h5ckpt_error **err);
/* Gives 0 or an errno: EACCES unless the clone's source may stand in for a file that is written anew. */
int hc_posix_compare_access(const struct hc_storage *folder, const struct hc_clone *clone);

#endif
