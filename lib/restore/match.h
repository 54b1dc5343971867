/* The matcher: pairs a program's tensors with a file's and reports every difference. It does no I/O.
 *
 *     hc_match_walk      pairs nodes from one starting pair on, and runs their before_restore hooks
 *     hc_match_tensors   pairs and compares the tensors of those nodes
 *     hc_match_unused    reports saved tensors that nothing took
 *     hc_match_conclude  reports rules that matched nothing, and a restore that would do nothing */
#ifndef HC_RESTORE_MATCH_H
#define HC_RESTORE_MATCH_H

#include "restore/report.h"
#include "rules/automaton.h"
#include "storage/file.h"

/* One way of reaching a program's node. Visits are numbered from 1, so that 0 means none. */
struct hc_visit {
    h5ckpt_node *node;
    const h5ckpt_node *saved; /* NULL if the file has nothing there */
    uint64_t route;           /* a hash of the file's path, to tell a collision from sharing */
    uint32_t state, parent;
    uint32_t next; /* of the same node */
    bool first;    /* of its node, in this walk */
};

/* The visits of one walk. */
struct hc_walk {
    uint32_t start, end;
};

struct hc_pair {
    h5ckpt_entry *bound;
    const h5ckpt_entry *saved;
};

/* A selected tensor of the program with what one path to it finds, or with NULL if none finds anything. */
struct hc_claim {
    struct hc_pair pair;
    uint32_t visit; /* its node's first */
    bool allowed;
};

/* A selected tensor of the file that the program lacks. */
struct hc_extra {
    const h5ckpt_entry *saved;
    bool tolerated;
};

struct hc_match {
    const h5ckpt_file *file;
    uint32_t flags;
    bool by_id;
    struct hc_automaton automaton, reverse_renames;
    h5ckpt_report *report;

    HC_VECTOR(struct hc_visit) visits;
    HC_VECTOR(h5ckpt_node *) hooked;   /* those to tell afterwards */
    struct hc_map prepared;            /* nodes whose hook has run */
    HC_VECTOR(struct hc_claim) claims; /* of the walk in hand */
    HC_VECTOR(struct hc_pair) pairs;   /* to restore */

    uint8_t *used; /* by saved entry */
    struct hc_map
        used_by_id; /* in its place, for the target in hand: one node must not cost the whole file */
    HC_VECTOR(struct hc_extra) extras; /* by id: of the node in hand */
    struct hc_map routes;              /* with renames: route -> position in `routed` */
    HC_VECTOR(const h5ckpt_entry *) routed;
    uint64_t n_selected, n_matched, n_unused;
    HC_VECTOR(const h5ckpt_entry *) missing; /* the first few, for a suggestion */
    struct hc_text text;                     /* scratch */
};

/* hc_match_free is due whatever it returns. The report stays the caller's. */
h5ckpt_status hc_match_init(struct hc_match *match, const h5ckpt_file *file, bool by_id,
                            const h5ckpt_restore_options *options, h5ckpt_report *report, h5ckpt_error **err);
void hc_match_free(struct hc_match *match);

h5ckpt_status hc_match_walk(struct hc_match *match, h5ckpt_node *node, const h5ckpt_node *saved,
                            struct hc_walk *walk, h5ckpt_error **err);
/* Follows a tensor's name from a visit. It sets `state` and `route` of `to`; false if memory ran out. */
bool hc_match_step_to_tensor(struct hc_match *match, const struct hc_visit *from, const h5ckpt_node *base,
                             const h5ckpt_entry *bound, size_t hint, const h5ckpt_entry **saved,
                             struct hc_visit *to);

void hc_match_tensors(struct hc_match *match, struct hc_walk walk);
void hc_match_unused(struct hc_match *match);
void hc_match_conclude(struct hc_match *match);

/* ---- Within the matcher ---- */

/* Notes that memory ran out, unless `succeeded`. */
static inline bool hc_match_expect(struct hc_match *match, bool succeeded)
{
    match->report->out_of_memory |= !succeeded;
    return succeeded;
}

static inline bool hc_match_is_used(const struct hc_match *match, const h5ckpt_entry *saved)
{
    return match->by_id ? hc_map_find(&match->used_by_id, &saved->index, sizeof saved->index, NULL)
                        : match->used[saved->index];
}

/* Reports what nothing took at or below the saved node of a target's first visit. */
void hc_match_unused_below(struct hc_match *match, const struct hc_visit *target);

#endif
