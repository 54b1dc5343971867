#ifndef HC_RESTORE_SUGGEST_H
#define HC_RESTORE_SUGGEST_H

#include "catalog/catalog.h"

/* Appends advice on the rename that would find the program's `missing` tensors in the file, if one would. */
void hc_suggest_rename(struct hc_text *advice, const struct hc_catalog *saved,
                       const h5ckpt_entry *const *missing, size_t count);

#endif
