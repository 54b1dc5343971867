/* The publisher: it replaces the files of one checkpoint with those of the next, for every format. At each
 * instant the path gives the old checkpoint or the whole new one.
 *
 * A checkpoint is opened by a head: its only file, its main file, an index or a manifest. A head may refer to
 * parts, whose names are unique to one save, or to shards, whose names the next save may need again. */
#ifndef HC_STORAGE_PUBLISH_H
#define HC_STORAGE_PUBLISH_H

#include "base/map.h"
#include "base/path.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/sink.h"

struct hc_head {
    const char *name;
    bool exists;
    struct hc_identity identity; /* of the file that is there */
    const char *successor;       /* the new file's name until the commit; NULL if this head only goes */
    const char *interim;         /* a successor that refers to the shards by their staging names, or NULL */
};

struct hc_staged_shard {
    const char *name, *staging_name;
    bool exists;
};

typedef HC_VECTOR(const char *) hc_name_list;

struct hc_publication {
    char *path;       /* of the new checkpoint's head */
    const char *name; /* its last segment */
    struct hc_storage *folder;
    uint64_t token;
    uint32_t flags; /* H5CKPT_SAVE_NO_SYNC, H5CKPT_SAVE_NO_REPLACE and HC_MAKE_FOLDER count */
    struct hc_sink main;
    const h5ckpt_file *spared; /* if not NULL, an open checkpoint none of whose files may go */

    struct hc_head heads[2]; /* in the order in which a reader looks for them */
    size_t n_heads;
    HC_VECTOR(struct hc_staged_shard) shards;
    bool overwrites_shards;
    hc_name_list parts, temporaries;
    struct hc_arena arena;
    bool committed; /* readers get the new checkpoint, or may get it, even if a later step failed */
};

/* Opens the folder of `path`, whose last segment is taken as it is, and creates no file. A NULL path is
 * memory. hc_publish_end is due whatever it returns, and also accepts a zeroed publication. Folders that were
 * made go again unless it is committed. */
h5ckpt_status hc_publish_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               h5ckpt_error **err);
/* Memory and a descriptor take one file, in place, and have no heads. The second fails for those. */
bool hc_publish_is_in_folder(const struct hc_publication *publication);
h5ckpt_status hc_publish_allow_several(const struct hc_publication *publication, h5ckpt_error **err);

/* Names a file of the folder that the commit replaces or, if it has no successor by then, removes. It must be
 * a regular file or absent. The first that exists says who may use the new files. */
h5ckpt_status hc_publish_add_head(struct hc_publication *publication, const char *name, h5ckpt_error **err);
/* Makes files that are created later, on any thread, get the permissions that they would get now. If that
 * fails, so does creating them. */
void hc_publish_fix_access(struct hc_publication *publication);
bool hc_publish_has_head(const struct hc_publication *publication, const char *name);

/* Creates publication->main, the successor of the head that the path names, unless that is done. */
h5ckpt_status hc_publish_create_main(struct hc_publication *publication, h5ckpt_error **err);
/* Each creates one more file, to be handed to hc_sink_close. */
h5ckpt_status hc_publish_create_part(struct hc_publication *publication, const char *name,
                                     struct hc_sink *sink, h5ckpt_error **err);
h5ckpt_status hc_publish_create_shard(struct hc_publication *publication, const char *name,
                                      struct hc_sink *sink, h5ckpt_error **err);
/* Gives the publication a part of an open checkpoint, the very file that is open, under a name of its own.
 * Some rank must have created the main file. Whatever prevents it is no error, since the data can be written
 * instead: it fails only for lack of memory. */
h5ckpt_status hc_publish_share_part(struct hc_publication *publication, const h5ckpt_file *file,
                                    uint32_t number, const char *name, bool *is_shared, h5ckpt_error **err);

/* Appends the text of a head that refers to the shards, in the order of their creation, by these names. */
typedef h5ckpt_status (*hc_head_writer)(void *context, const char *const *shard_names, struct hc_text *text,
                                        h5ckpt_error **err);
/* Gives a head its successor, once all shards are written. */
h5ckpt_status hc_publish_write_head(struct hc_publication *publication, struct hc_head *head,
                                    hc_head_writer write, void *context, h5ckpt_error **err);

/* What the folder's present heads refer to. Starts zeroed. */
struct hc_old_files {
    hc_name_list superseded; /* by the publication's heads */
    /* By other checkpoints: these are neither overwritten nor deleted. A commit adds its own shards. */
    struct hc_map in_use;
};

/* Makes the new files durable, puts them in place, and deletes what they supersede. A failure leaves the
 * folder as it was or, with `committed` set and an error that says so, giving the new checkpoint. */
h5ckpt_status hc_publish_commit(struct hc_publication *publication, struct hc_old_files *old,
                                h5ckpt_error **err);
/* Releases everything and, unless it was committed, deletes all that was created. */
void hc_publish_end(struct hc_publication *publication);

/* A whole publication of one file at `to`, with the bytes of `from` in `folder`, which is NULL for a path. It
 * is no more open than the file `like` beside it, if that is not NULL. */
h5ckpt_status hc_publish_copy(const struct hc_storage *folder, const char *from, const char *to,
                              uint32_t flags, const char *like, h5ckpt_error **err);

#endif
