/* The mappings of the main file's virtual datasets: the one structure of HDF5's that we encode ourselves.
 *
 * libhdf5 takes 12 microseconds and 16 KB for each mapping, and they name the parts, which differ in every
 * save. So it is given a single blank mapping of the same size for each dataset. Such an image serves many
 * saves, and each fills in a copy. The encoding is the "global heap block for virtual datasets" of HDF5's
 * file format, and gives the bytes that libhdf5 would write. */
#ifndef HC_HDF5_BUILD_MAPPINGS_H
#define HC_HDF5_BUILD_MAPPINGS_H

#include "hdf5/build/image_bytes.h"
#include "index/roles.h"

/* Notes a blank in the image. `file_name` receives the source of a mapping of all to all from the dataset
 * "/", which stands for the real ones. */
h5ckpt_status hc_blank_add(struct hc_image *image, const struct hc_dataset_role *role,
                           const struct hc_part_row *parts, struct hc_text *file_name, h5ckpt_error **err);
/* Finds the offset of each blank, once libhdf5 has finished the image. */
h5ckpt_status hc_blanks_find(struct hc_image *image, h5ckpt_error **err);
/* Writes the real mappings into `metadata`, a copy of the image's. The catalog must have the structure, and
 * the parts' names the lengths, that the image was made for. */
h5ckpt_status hc_blanks_fill(const struct hc_image *image, const struct hc_catalog *catalog,
                             const struct hc_part_row *parts, char *metadata, h5ckpt_error **err);

/* The bytes that a part's name takes in a mapping. */
size_t hc_mapped_name_size(const char *name);

#endif
