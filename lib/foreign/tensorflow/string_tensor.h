/* String tensors. A record holds a varint length for each element, a CRC of the lengths, then all bytes. */
#ifndef HC_FOREIGN_TENSORFLOW_STRING_TENSOR_H
#define HC_FOREIGN_TENSORFLOW_STRING_TENSOR_H

#include "foreign/tensorflow/slices.h"

/* Reads the lengths, and gives the entry its size and one piece. Damage is H5CKPT_ERR_CHECKSUM. */
h5ckpt_status hc_tf_place_strings(struct hc_tf_bundle *bundle, h5ckpt_entry *entry,
                                  struct hc_tf_slices slices, h5ckpt_error **err);
/* Finds the bytes of a record that is one string. */
h5ckpt_status hc_tf_find_string(struct hc_tf_bundle *bundle, const struct hc_tf_record *record,
                                struct hc_member *member, h5ckpt_error **err);

#endif
