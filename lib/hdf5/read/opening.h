/* Handing the file to libhdf5, through a read-only driver over our descriptor that takes no lock and can open
 * nothing else. */
#ifndef HC_HDF5_READ_OPENING_H
#define HC_HDF5_READ_OPENING_H

#include "hdf5/read/container.h"

/* Does nothing if the container is open. */
h5ckpt_status hc_container_open(struct hc_container *h5, h5ckpt_error **err);
/* Call it also after a failure. It calls libhdf5 only if the container is open. */
void hc_container_close(struct hc_container *h5);

#endif
