/* What this process knows to be undamaged on disk, because it wrote or verified it. Knowledge is dropped when
 * in doubt, which only costs another verification. Any thread may call these. */
#ifndef HC_STORAGE_TRUST_H
#define HC_STORAGE_TRUST_H

#include "storage/storage.h"

/* That a file, of this size and time, holds certain data. */
struct hc_claim {
    struct hc_identity identity;
    uint64_t size;
    uint64_t content; /* a digest of the data and its places */
};

bool hc_trust_holds(struct hc_claim claim);
/* Does nothing if the file is so new that a change might leave its time as it is. */
void hc_trust_add(struct hc_claim claim);
/* For a file that has just been written in full, and dated back (see struct hc_sink). */
void hc_trust_add_written(const struct hc_storage *folder, const char *name, uint64_t content);
/* For whoever finds damage: rot changes no file's time. */
void hc_trust_forget_all(void);

#endif
