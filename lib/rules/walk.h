/* The record of a breadth-first walk over a graph with sharing and cycles. A node is visited once for each
 * different way in which the rules and its partner see it, and no input can make those ways too many.
 *
 * The caller adds the first visit, then takes the visits in turn and adds one for each edge that it
 * follows. Time and memory depend on the nodes visited, not on the size of their catalog. */
#ifndef HC_RULES_WALK_H
#define HC_RULES_WALK_H

#include "catalog/catalog.h"

enum { HC_MAX_VISITS = 4096 }; /* of one node */

/* Visits are numbered from 1, so that 0 means none. */
struct hc_visit {
    h5ckpt_node *node;

    /* Visits of one node that agree in these three count as one. */
    h5ckpt_node *partner;   /* what stands for the node in another catalog, or NULL */
    uint32_t state;         /* of the caller's automaton, at the end of the path */
    uint32_t reverse_state; /* of the automaton that undoes the renames, if the caller has one */

    const char *name;   /* of the edge that led here, if the caller needs it */
    uint64_t path_hash; /* in a restore with renames: of the path in the file */
    uint32_t parent;    /* the visit that has that edge */
    bool is_alike;      /* the way to its partner is spelled otherwise */

    /* Set by the walk. */
    bool is_first; /* of its node */
    uint32_t next; /* the same node's next visit */
    uint32_t next_in_bucket;
};

/* Starts zeroed. */
struct hc_walk {
    HC_VECTOR(struct hc_visit) visits; /* by number; adding one may move them */
    uint32_t start;                    /* the number of the visit that it began with */
    uint32_t *buckets;                 /* lists of first visits, by the low bits of their nodes' ids */
    size_t n_buckets;
};

/* Begins with this visit. A record can hold several walks: the earlier ones' visits stay in it, and the calls
 * below ignore them. */
h5ckpt_status hc_walk_begin(struct hc_walk *walk, const struct hc_visit *visit, h5ckpt_error **err);
/* Does nothing if the node has had such a visit. H5CKPT_ERR_LIMIT if it has had HC_MAX_VISITS others. */
h5ckpt_status hc_walk_add(struct hc_walk *walk, const struct hc_visit *visit, h5ckpt_error **err);
void hc_walk_free(struct hc_walk *walk);

/* The number of the node's first visit, or 0. */
uint32_t hc_walk_first_visit(const struct hc_walk *walk, const h5ckpt_node *node);
/* Whether a visit that is yet to be added returns to a node of its own path. Going round the cycle would find
 * a second path to everything, which an exclude of the first would miss. */
bool hc_walk_closes_cycle(const struct hc_walk *walk, const struct hc_visit *visit);
/* Whether the node lies above the one that the walk began at, so that an edge to it leaves the subtree. */
bool hc_walk_is_above_start(const struct hc_walk *walk, const h5ckpt_node *node);

#endif
