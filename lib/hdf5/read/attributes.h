/* An object's attributes as text: a string as it is, numbers and arrays as JSON. Strings keep their bytes,
 * whatever their encoding. */
#ifndef HC_HDF5_READ_ATTRIBUTES_H
#define HC_HDF5_READ_ATTRIBUTES_H

#include "hdf5/read/object.h"

struct hc_attribute {
    const char *name;
    const char *text; /* NULL if the value has no such form, or cannot be read */
    h5ckpt_dtype dtype;
    h5ckpt_status unread; /* why it has no text */
    bool is_scalar;
    bool is_undecoded; /* libhdf5 has not seen it, and its name may be damaged or unknown */
};

/* Starts zeroed. */
struct hc_attributes {
    HC_VECTOR(struct hc_attribute) list; /* by name */
    struct hc_arena texts;
};

h5ckpt_status hc_attributes_read(struct hc_container *h5, const struct hc_object *object,
                                 struct hc_attributes *attributes, h5ckpt_error **err);
void hc_attributes_free(struct hc_attributes *attributes);

struct hc_attribute *hc_attribute_find(const struct hc_attributes *attributes, const char *name);
/* The value of a node_id attribute, or -1 if there is none that could be an id. */
int64_t hc_attributes_node_id(const struct hc_attributes *attributes);

/* Keras cuts a list of names that is too long for one attribute into "layer_names0", "layer_names1" and so
 * on. This turns the first into the whole list, and leaves the others without text. */
h5ckpt_status hc_attributes_join_pieces(struct hc_attributes *attributes, h5ckpt_error **err);

#endif
