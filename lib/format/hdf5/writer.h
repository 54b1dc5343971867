/* What writer.c gives to the format's row. */
#ifndef HC_FORMAT_HDF5_WRITER_H
#define HC_FORMAT_HDF5_WRITER_H

#include "format/writer.h"

extern const struct hc_writer hc_hdf5_writer;

#endif
