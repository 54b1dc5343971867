/* What a save or conversion takes from its source. */
#ifndef HC_SAVE_SOURCE_H
#define HC_SAVE_SOURCE_H

#include "graph/graph.h"
#include "h5ckpt_team.h"
#include "rules/selection.h"

/* Runs the before_save hooks, packs the strings, which stay valid until the next call, and orders the
 * devices' copies after the program's work. */
h5ckpt_status hc_graph_refresh(h5ckpt_graph *graph, h5ckpt_error **err);

/* Applies the options' filters, renames and casts to `choice`, into a zeroed catalog. With a team it is
 * collective, and a rule need only match on some rank. Without one, the shards that are bound for each
 * selected tensor must tile it. */
h5ckpt_status hc_select_for_save(const h5ckpt_team *team, struct hc_choice choice,
                                 const h5ckpt_save_options *options, struct hc_catalog *selection,
                                 h5ckpt_error **err);

/* Differs if two sets of options select differently. */
uint64_t hc_selection_hash(const h5ckpt_save_options *options);

#endif
