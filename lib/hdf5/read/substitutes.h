/* Edited copies of object headers, which the driver gives libhdf5 so as to hide messages that it must not
 * decode. libhdf5 decodes all of an object's attributes to list or open any, so one bad attribute would make
 * the others unreadable too. */
#ifndef HC_HDF5_READ_SUBSTITUTES_H
#define HC_HDF5_READ_SUBSTITUTES_H

#include "base/map.h"
#include "h5ckpt.h"

struct hc_substitute {
    uint64_t offset, size;
    const char *bytes;
};

struct hc_hidden_attribute {
    uint64_t object;
    const char *name;
    h5ckpt_status cause;
};

/* Starts zeroed. */
struct hc_substitutes {
    HC_VECTOR(struct hc_substitute) ranges;           /* by offset */
    HC_VECTOR(struct hc_hidden_attribute) attributes; /* those of one object lie together */
    struct hc_map first_attributes;                   /* an object's address -> the position of its first */
    struct hc_arena arena;
};

/* These copy their bytes, and are false if memory ran out. A range that is there already stays as it is. */
bool hc_substitutes_add(struct hc_substitutes *substitutes, uint64_t offset, const char *bytes, size_t size);
bool hc_substitutes_note(struct hc_substitutes *substitutes, uint64_t object, h5ckpt_bytes name,
                         h5ckpt_status cause);

/* Changes bytes that were read from that offset of the file. */
void hc_substitutes_apply(const struct hc_substitutes *substitutes, uint64_t offset, char *bytes,
                          size_t size);
/* The attributes that were noted for an object. Returns their count. */
size_t hc_substitutes_hidden(const struct hc_substitutes *substitutes, uint64_t object,
                             const struct hc_hidden_attribute **first);
void hc_substitutes_free(struct hc_substitutes *substitutes);

#endif
