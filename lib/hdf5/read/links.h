/* The links of a group. libhdf5 is never asked to follow one. */
#ifndef HC_HDF5_READ_LINKS_H
#define HC_HDF5_READ_LINKS_H

#include "hdf5/read/object.h"

#define HC_NO_ADDRESS UINT64_MAX

struct hc_link {
    const char *name;
    uint64_t address; /* HC_NO_ADDRESS unless the link is hard */
    int64_t order;
    H5L_type_t type;
};

/* Starts zeroed. */
struct hc_links {
    HC_VECTOR(struct hc_link) list;
    struct hc_arena names;
};

/* In creation order where the group tracks it, else by name. */
h5ckpt_status hc_links_list(struct hc_container *h5, hid_t group, struct hc_links *links, h5ckpt_error **err);
void hc_links_free(struct hc_links *links);

/* Where the hard link of that name leads, or HC_NO_ADDRESS if there is none. */
h5ckpt_status hc_link_find(struct hc_container *h5, hid_t group, const char *name, uint64_t *address,
                           h5ckpt_error **err);
/* Where a link of the group at `group` leads: HC_NO_ADDRESS for a soft link that dangles or loops. An
 * external link, also on the way, is H5CKPT_ERR_UNSUPPORTED. */
h5ckpt_status hc_link_resolve(struct hc_container *h5, uint64_t group, const struct hc_link *link,
                              bool allow_virtual, uint64_t *address, h5ckpt_error **err);

#endif
