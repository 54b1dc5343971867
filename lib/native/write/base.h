/* The earlier checkpoint that an incremental save shares with. It is as untrusted as any file, and whatever
 * is wrong with it only means that less is shared: these calls fail only for lack of memory. */
#ifndef HC_NATIVE_WRITE_BASE_H
#define HC_NATIVE_WRITE_BASE_H

#include "registry/writer.h"

struct hc_base_part {
    uint64_t content; /* the hc_pieces_digest of the base's pieces in it */
    uint64_t used_bytes;
    uint64_t n_forbidden; /* of those pieces: neither used by the new checkpoint nor allowed to stay stale */
    /* Once it is open: */
    bool is_listed_in_full; /* it holds no piece but the base's */
    uint64_t data_end;
    uint32_t identity;
};

/* Starts zeroed. */
struct hc_base {
    h5ckpt_file *file;          /* NULL if there is nothing to share with */
    struct hc_base_part *parts; /* by file number */
    uint32_t n_files;
    uint64_t clearance; /* see leftovers.h */
};

/* Opens the index of the first of the save's possible bases that is sealed and has parts. */
h5ckpt_status hc_base_open(struct hc_base *base, const struct hc_save *save, h5ckpt_error **err);
/* A part that an edit has made longer does not count as open. */
h5ckpt_status hc_base_open_part(struct hc_base *base, uint32_t number, bool *is_open, h5ckpt_error **err);
/* Checks an open part's seal and these pieces of it, which are in the order of their addresses, unless this
 * process has done so before or has written them. */
h5ckpt_status hc_base_verify(const struct hc_base *base, const struct hc_placed *pieces, size_t count,
                             uint64_t threads, bool *is_sound, h5ckpt_error **err);
void hc_base_close(struct hc_base *base);

/* The sum of a hash of each piece's address and values. It identifies a part's content in storage/trust.h. */
uint64_t hc_pieces_digest(const struct hc_placed *pieces, size_t count);

#endif
