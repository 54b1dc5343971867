/* A TensorFlow checkpoint as it is stored: a sorted list of records that point into data files. */
#ifndef HC_FOREIGN_TENSORFLOW_BUNDLE_H
#define HC_FOREIGN_TENSORFLOW_BUNDLE_H

#include "foreign/container/member.h"
#include "foreign/tensorflow/messages.pb-c.h"

enum { HC_TF_STRING = 7 }; /* TensorFlow's number for the type */

struct hc_tf_record {
    h5ckpt_bytes key; /* NUL-terminated */
    const Hc__Tf__Tensor *tensor;
    uint32_t file;       /* in file->files, if it has bytes */
    bool used;           /* as the object graph, as a slice, or as `entry` */
    h5ckpt_entry *entry; /* the first that shows it */
};

struct hc_tf_bundle {
    h5ckpt_file *file;
    struct hc_arena arena; /* for what is needed only while opening */
    HC_VECTOR(struct hc_tf_record) records;
    const Hc__Tf__Header *header;
    bool big_endian;
    uint64_t unscanned_bytes; /* of the data files; bounds the work on strings whose records overlap */
    size_t n_renamed;
};

struct hc_tf_shape {
    size_t rank;
    uint64_t sizes[H5CKPT_MAX_RANK];
};

/* Reads the index and opens the data files. hc_tf_bundle_free is due whatever it returns. */
h5ckpt_status hc_tf_bundle_read(struct hc_tf_bundle *bundle, h5ckpt_file *file, h5ckpt_error **err);
void hc_tf_bundle_free(struct hc_tf_bundle *bundle);

/* NULL if there is none. */
struct hc_tf_record *hc_tf_find(const struct hc_tf_bundle *bundle, h5ckpt_bytes key);
/* Whether the record is a tensor, not a slice of one. */
bool hc_tf_is_tensor(const struct hc_tf_record *record);
h5ckpt_status hc_tf_shape_of(const struct hc_tf_record *record, struct hc_tf_shape *shape,
                             h5ckpt_error **err);
/* The record's bytes, with their CRC. H5CKPT_ERR_CHECKSUM if the data file ends sooner. */
h5ckpt_status hc_tf_member_of(const struct hc_tf_bundle *bundle, const struct hc_tf_record *record,
                              struct hc_member *member, h5ckpt_error **err);

/* Parses a message into the bundle's arena. `what` names it in an error. */
h5ckpt_status hc_tf_unpack(struct hc_tf_bundle *bundle, const ProtobufCMessageDescriptor *type,
                           h5ckpt_bytes bytes, const char *what, void **message, h5ckpt_error **err);

static inline h5ckpt_bytes hc_tf_bytes(ProtobufCBinaryData field)
{
    return (h5ckpt_bytes){field.data, field.len};
}

/* A copy in the bundle's arena, with each NUL written as "\0"; NULL if memory runs out. */
char *hc_tf_text(struct hc_tf_bundle *bundle, h5ckpt_bytes bytes);
/* `name` if `list`, the node's children or tensors, lacks it; else `name` with "~" and a number. NULL if
 * `name` is, or if memory runs out. */
const char *hc_tf_free_name(struct hc_tf_bundle *bundle, const struct hc_names *list, const char *name);

#endif
