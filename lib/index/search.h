/* Finding the index of a file whose header is damaged or gone. */
#ifndef HC_INDEX_SEARCH_H
#define HC_INDEX_SEARCH_H

#include "index/index.h"

/* Looks near the end of the main file for tables whose checksum is right. If there are any, index->rows[0] is
 * the one allocation, for free(); else it is NULL. */
h5ckpt_status hc_index_search(const h5ckpt_file *file, struct hc_index *index, h5ckpt_error **err);

#endif
