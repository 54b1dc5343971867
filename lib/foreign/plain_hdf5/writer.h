/* What writer.c gives to the format's row. */
#ifndef HC_FOREIGN_PLAIN_HDF5_WRITER_H
#define HC_FOREIGN_PLAIN_HDF5_WRITER_H

#include "registry/writer.h"

extern const struct hc_writer hc_hdf5_writer;

#endif
