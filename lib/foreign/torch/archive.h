/* What one torch.save wrote: a pickle, and the storages that its tensors are views of. */
#ifndef HC_FOREIGN_TORCH_ARCHIVE_H
#define HC_FOREIGN_TORCH_ARCHIVE_H

#include "foreign/container/pickle.h"
#include "foreign/container/zip.h"

#define HC_TORCH_PICKLE "data.pkl"
#define HC_DCP_FIRST_RANKS "__0.metadata"
#define HC_DCP_DATA_SUFFIX ".distcp"

/* Enough of a file's start for hc_torch_is_legacy. */
enum { HC_TORCH_START_BYTES = 24 };

struct hc_torch_archive {
    const h5ckpt_file *file;
    struct hc_arena *lasting; /* for the storages, which outlive this */
    struct hc_pickles pickles;
    struct hc_py *root;
    uint64_t pickled_bytes; /* as stored, until a tree has counted them */
    bool is_big_endian;
    struct hc_zip *zip, *own_zip;  /* NULL in the legacy format */
    char *folder;                  /* that the zip's members lie in, with its slash */
    const char *storage_folder;    /* within that */
    struct hc_map storage_numbers; /* by key */
    HC_VECTOR(struct hc_member *) storages;
    struct hc_map views; /* that have been listed -> position in `viewers` */
    HC_VECTOR(h5ckpt_entry *) viewers;
};

/* What a pickle's persistent id stands for. */
struct hc_torch_storage {
    const char *key, *class_name;
    h5ckpt_dtype dtype; /* of its elements; H5CKPT_U8 if it is untyped */
    size_t item_size;
    uint64_t count;
    uint64_t first; /* the element at which a legacy view begins */
};

bool hc_torch_is_legacy(const unsigned char *start);
bool hc_torch_find_pickle(const struct hc_zip *zip, size_t *number);

/* The caller sets `file` and `lasting`, and `zip` if it has the directory already. hc_torch_close is due
 * whatever the status. */
h5ckpt_status hc_torch_open(struct hc_torch_archive *archive, const struct hc_member *bytes,
                            h5ckpt_error **err);
/* Moves on to the tuple of constants that TorchScript keeps beside its object, with storages of their own.
 * `root` is then that, or NULL. */
h5ckpt_status hc_torch_open_constants(struct hc_torch_archive *archive, h5ckpt_error **err);
void hc_torch_close(struct hc_torch_archive *archive);

/* False if the value is no storage. */
bool hc_torch_storage_of(const struct hc_py *value, struct hc_torch_storage *storage);
/* H5CKPT_ERR_CHECKSUM if the archive lacks it. */
h5ckpt_status hc_torch_find_bytes(struct hc_torch_archive *archive, const char *key,
                                  struct hc_member **member, h5ckpt_error **err);
/* From a name such as "torch.float32"; H5CKPT_DTYPE_NONE for one that we lack. */
h5ckpt_dtype hc_torch_dtype(const char *name);

#endif
