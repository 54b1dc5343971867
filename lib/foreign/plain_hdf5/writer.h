/* The writer of plain HDF5, for format.c. */
#ifndef HC_FOREIGN_PLAIN_HDF5_WRITER_H
#define HC_FOREIGN_PLAIN_HDF5_WRITER_H

#include "registry/writer.h"

extern const struct hc_writer hc_hdf5_writer;

#endif
