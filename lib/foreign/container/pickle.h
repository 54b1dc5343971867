/* Python's pickles, read as data. Nothing is imported or called: a call is kept as a record of it. */
#ifndef HC_FOREIGN_CONTAINER_PICKLE_H
#define HC_FOREIGN_CONTAINER_PICKLE_H

#include "foreign/container/member.h"
#include "foreign/container/python.h"

/* Starts zeroed, and may take several pickles in turn. */
struct hc_pickles {
    struct hc_arena arena;
    HC_VECTOR(struct hc_py *) persistent; /* each mention */
};

/* Reads the pickle at *offset, and moves that past it. Values that take more memory than
 * hc_file_budget are H5CKPT_ERR_LIMIT. */
h5ckpt_status hc_unpickle(struct hc_pickles *pickles, const h5ckpt_file *file, const struct hc_member *member,
                          uint64_t *offset, struct hc_py **root, h5ckpt_error **err);
void hc_pickles_free(struct hc_pickles *pickles);

#endif
