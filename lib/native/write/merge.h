/* Rank 0's side of a collective save: joining what the ranks describe into one catalog. A message is a rank's
 * index, so the format's one encoder and decoder serve here too. */
#ifndef HC_NATIVE_WRITE_MERGE_H
#define HC_NATIVE_WRITE_MERGE_H

#include "index/index.h"

/* What a rank does with one of its tensors. */
enum { HC_ROLE_WRITE = 1, HC_ROLE_COMPARE = 2 };

/* Sent to all ranks. Rank r's roles, a byte for each of its entries, are at bytes + starts[r]. */
struct hc_roles {
    uint64_t has_replicas;
    uint64_t clearance; /* see leftovers.h */
    uint64_t starts[];
};

/* A tensor as one rank has bound it. */
struct hc_holder {
    h5ckpt_entry *merged;
    const h5ckpt_entry *tied_to;
    uint32_t rank;
    size_t next; /* 1 + the next holder of the same tensor, or 0 */
};

struct hc_merge {
    struct hc_catalog catalog;
    HC_VECTOR(struct hc_part_row) parts;
    uint32_t n_ranks;
    HC_VECTOR(struct hc_holder) holders; /* by rank, then by its entries */
    size_t *first_holder;                /* by merged entry: 1 + a position in `holders` */
    struct hc_roles *roles;
    uint64_t roles_size;
    HC_VECTOR(struct hc_loose_piece) loose;
};

/* A message for free(): the tables before `end`. */
h5ckpt_status hc_message_of(const struct hc_index *index, enum hc_table end, char **message, size_t *size,
                            h5ckpt_error **err);

/* The three steps take the ranks' messages end to end. hc_merge_free is due whatever they return. */

/* Joins the graphs, checks that shards tile and replicas agree in type, and sets merge->roles. */
h5ckpt_status hc_merge_outlines(struct hc_merge *merge, char *messages, const uint64_t *sizes,
                                h5ckpt_error **err);
/* Checks that replicas are equal. `digests` has a hash for each of merge->holders. */
h5ckpt_status hc_merge_compare(const struct hc_merge *merge, const uint64_t *digests, h5ckpt_error **err);
/* Takes the pieces and parts as they were written. The catalog then points into `messages`. */
h5ckpt_status hc_merge_pieces(struct hc_merge *merge, char *messages, const uint64_t *sizes,
                              h5ckpt_error **err);
void hc_merge_free(struct hc_merge *merge);

#endif
