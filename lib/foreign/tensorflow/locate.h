#ifndef HC_FOREIGN_TENSORFLOW_LOCATE_H
#define HC_FOREIGN_TENSORFLOW_LOCATE_H

#include "storage/storage.h"

/* If `path` is a prefix, a `checkpoint` file, a folder with one, or a SavedModel folder, sets *index_path to
 * the index file's path, for free(); else to NULL. */
h5ckpt_status hc_tensorflow_locate(const char *path, const struct hc_facts *facts, char **index_path,
                                   h5ckpt_error **err);

#endif
