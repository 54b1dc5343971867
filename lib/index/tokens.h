/* Which saves' parts a file refers to, found without libhdf5 and whatever state the file is in. */
#ifndef HC_INDEX_TOKENS_H
#define HC_INDEX_TOKENS_H

#include "storage/storage.h"

/* A checkpoint has one token, but damage can make variants of it. */
struct hc_tokens {
    uint64_t items[4];
    size_t count;
    bool is_incomplete; /* there may be others */
    bool is_opaque;     /* it has no intact header and names no part, so it is foreign or badly damaged */
};

h5ckpt_status hc_read_tokens(const struct hc_storage *folder, const char *name, struct hc_tokens *tokens,
                             h5ckpt_error **err);
bool hc_tokens_have(const struct hc_tokens *tokens, uint64_t token);

#endif
