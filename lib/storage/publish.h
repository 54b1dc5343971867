/* The publisher: it replaces the files of one checkpoint with those of the next, for every format. At each
 * instant the path gives the old checkpoint or the whole new one.
 *
 * A checkpoint is opened by a head: its only file, its main file, an index or a manifest. A head may refer to
 * parts, whose names are unique to one save, or to shards, whose names the next save may need again. */
#ifndef HC_STORAGE_PUBLISH_H
#define HC_STORAGE_PUBLISH_H

#include "base/access.h"
#include "base/map.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/folder.h"
#include "storage/sink.h"

struct hc_head {
    const char *name;
    bool exists;
    dev_t device; /* with the inode, of the file that is there */
    ino_t inode;
    const char *successor; /* the new file's name until the commit; NULL if this head only goes */
    const char *interim;   /* a successor that refers to the shards by their staging names, or NULL */
};

struct hc_staged_shard {
    const char *name, *staging_name;
    bool exists;
};

typedef HC_VECTOR(const char *) hc_name_list;

struct hc_publication {
    char *path;       /* of the new checkpoint's head */
    const char *name; /* its last segment */
    int folder;
    hc_made_folders made_folders;
    uint64_t token;
    uint32_t flags; /* H5CKPT_SAVE_NO_SYNC and H5CKPT_SAVE_NO_REPLACE count */
    enum { HC_IN_FOLDER, HC_IN_DESCRIPTOR, HC_IN_MEMORY } place; /* the last two take one file, in place */
    bool has_access;
    struct hc_access access; /* of the checkpoint that is replaced */
    int access_failure;      /* the errno of hc_publish_fix_access */
    struct hc_sink main;
    const h5ckpt_file *spared; /* if not NULL, an open checkpoint none of whose files may go */

    struct hc_head heads[2]; /* in the order in which a reader looks for them */
    size_t n_heads;
    HC_VECTOR(struct hc_staged_shard) shards;
    bool overwrites_shards;
    hc_name_list parts, temporaries;
    struct hc_arena arena;
    bool committed; /* readers get the new checkpoint, even if a later step failed */
};

/* One that has not begun, and that hc_publish_end accepts. */
#define HC_NO_PUBLICATION ((struct hc_publication){.folder = -1, .main.fd = -1})

/* Opens the folder of `path`, whose last segment is taken as it is, and creates nothing. hc_publish_end is
 * due whatever it returns. */
h5ckpt_status hc_publish_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               h5ckpt_error **err);
/* Likewise, after making the folder and its parents. Unless it is committed, those that were made go again.
 */
h5ckpt_status hc_publish_begin_in_new_folder(struct hc_publication *publication, const char *path,
                                             uint32_t flags, h5ckpt_error **err);
/* Makes publication->main a buffer, which hc_publish_end frees unless the caller has taken it. */
void hc_publish_to_memory(struct hc_publication *publication);
/* Fails unless the publication is in a folder. */
h5ckpt_status hc_publish_allow_several(const struct hc_publication *publication, h5ckpt_error **err);

/* Names a file of the folder that the commit replaces or, if it has no successor by then, removes. It must be
 * a regular file or absent. The first that exists says who may use the new files. */
h5ckpt_status hc_publish_add_head(struct hc_publication *publication, const char *name, h5ckpt_error **err);
/* Makes the new files no more open than this file of the old checkpoint, if it is there. */
h5ckpt_status hc_publish_heed_access(struct hc_publication *publication, const char *name,
                                     h5ckpt_error **err);
/* Makes files that are created later, on any thread, get the permissions that they would get now. If that
 * fails, so does creating them. */
void hc_publish_fix_access(struct hc_publication *publication);
bool hc_publish_has_head(const struct hc_publication *publication, const char *name);

/* Creates publication->main, the successor of the head that the path names, unless that is done. */
h5ckpt_status hc_publish_create_main(struct hc_publication *publication, h5ckpt_error **err);
/* Each creates one more file, to be handed to hc_publish_close_file. */
h5ckpt_status hc_publish_create_part(struct hc_publication *publication, const char *name,
                                     struct hc_sink *sink, h5ckpt_error **err);
h5ckpt_status hc_publish_create_shard(struct hc_publication *publication, const char *name,
                                      struct hc_sink *sink, h5ckpt_error **err);
/* Closes the sink, and if `status` (of writing it) is H5CKPT_OK, syncs it first. Returns the first failure.
 */
h5ckpt_status hc_publish_close_file(const struct hc_sink *sink, h5ckpt_status status, h5ckpt_error **err);

/* Appends the text of a head that refers to the shards, in the order of their creation, by these names. */
typedef h5ckpt_status (*hc_head_writer)(void *context, const char *const *shard_names, struct hc_text *text,
                                        h5ckpt_error **err);
/* Gives a head its successor, once all shards are written. */
h5ckpt_status hc_publish_write_head(struct hc_publication *publication, struct hc_head *head,
                                    hc_head_writer write, void *context, h5ckpt_error **err);

/* What the folder's present heads refer to. Starts zeroed. */
struct hc_old_files {
    hc_name_list superseded; /* by the publication's heads */
    struct hc_map in_use;    /* by other checkpoints: these are neither overwritten nor deleted */
};

/* Makes the new files durable, puts them in place, and deletes what they supersede. A failure leaves the
 * folder as it was or, with `committed` set and an error that says so, giving the new checkpoint. */
h5ckpt_status hc_publish_commit(struct hc_publication *publication, const struct hc_old_files *old,
                                h5ckpt_error **err);
/* Releases everything and, unless it was committed, deletes all that was created. */
void hc_publish_end(struct hc_publication *publication);

/* The failure of H5CKPT_SAVE_NO_REPLACE. */
h5ckpt_status hc_refuse_existing(const char *name, h5ckpt_error **err);

#endif
