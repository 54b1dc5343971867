/* The matcher pairs a program's tensors with a file's and reports every difference. It does no I/O. This is
 * the state that its steps share:
 *
 *     hc_pair_nodes      pairs nodes from one starting pair on, and runs their before_restore hooks
 *     hc_match_tensors   pairs and compares the tensors of those nodes
 *     hc_match_unused    reports saved tensors that nothing took
 *     hc_match_conclude  reports rules that matched nothing, and a restore that would do nothing */
#ifndef HC_RESTORE_MATCHER_H
#define HC_RESTORE_MATCHER_H

#include "restore/findings.h"
#include "rules/automaton.h"
#include "rules/walk.h"
#include "storage/file.h"

/* The visits of one target's walk. */
struct hc_visit_range {
    uint32_t start, end;
};

/* A selected tensor of the program with what one path to it finds, or with NULL if none finds anything. */
struct hc_candidate {
    struct hc_pair pair;
    uint32_t visit; /* its node's first */
    bool allowed;   /* within allow_only */
    bool is_alike;  /* it was found with dots and edges alike, and not by its exact path */
};

/* A selected tensor of the file that the program lacks. */
struct hc_unused {
    const h5ckpt_entry *saved;
    bool tolerated;
};

enum { HC_MARKS_IN_PAGE = 512 };

struct hc_matcher {
    const h5ckpt_file *file;
    uint32_t flags;
    bool by_id;
    struct hc_automaton automaton, reverse_renames;
    h5ckpt_report *report;

    /* Over the program's graph, from each target in turn. A visit's partner is its saved node, or NULL. */
    struct hc_walk walk;

    HC_VECTOR(struct hc_pair) pairs; /* the result: what to restore */
    HC_VECTOR(h5ckpt_node *) hooked; /* nodes whose after_restore hook is due */
    struct hc_map prepared;          /* nodes whose before_restore hook has run */
    uint64_t n_selected, n_matched, n_unused;
    HC_VECTOR(const h5ckpt_entry *) missing; /* the first few, for a suggestion */

    /* The saved tensors that some path leads to, by index. By id, each target is judged apart: a tensor has
     * the number of the last that took it, in pages that are made when needed, so that one node does not cost
     * as much as the whole file. */
    uint8_t *used;
    size_t **used_by_id, target_number;
    struct hc_arena pages;

    /* With renames, paths in the file tell two names that collide from two that lead to a shared node. */
    struct hc_map file_paths; /* from a path's hash to the first in `path_owners` that was sent there */
    HC_VECTOR(const h5ckpt_entry *) path_owners;

    /* Scratch. */
    HC_VECTOR(struct hc_candidate) candidates; /* of one walk */
    HC_VECTOR(struct hc_unused) unused;        /* by id: of one node */
    struct hc_text text;
};

/* The roots of the program's graphs. */
typedef HC_VECTOR(const h5ckpt_node *) hc_roots;

/* hc_matcher_free is due whatever it returns. The report that it makes is the caller's to free. */
h5ckpt_status hc_matcher_init(struct hc_matcher *matcher, const h5ckpt_file *file, bool by_id,
                              const hc_roots *roots, const h5ckpt_restore_options *options,
                              h5ckpt_error **err);
void hc_matcher_free(struct hc_matcher *matcher);

/* Returns `succeeded`; if that is false, the report notes that memory ran out. */
static inline bool hc_matcher_allocated(struct hc_matcher *matcher, bool succeeded)
{
    matcher->report->out_of_memory |= !succeeded;
    return succeeded;
}

static inline bool hc_matcher_is_used(const struct hc_matcher *matcher, const h5ckpt_entry *saved)
{
    if (!matcher->by_id)
        return matcher->used[saved->index];
    const size_t *page = matcher->used_by_id[saved->index / HC_MARKS_IN_PAGE];
    return page && page[saved->index % HC_MARKS_IN_PAGE] == matcher->target_number;
}

#endif
