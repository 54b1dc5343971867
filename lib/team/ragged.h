/* Tensors of which each rank binds only its own rows. */
#ifndef HC_TEAM_RAGGED_H
#define HC_TEAM_RAGGED_H

#include "h5ckpt_team.h"

/* Makes each of the graph's ragged tensors a shard of all ranks' rows. Collective. With no team, each is
 * whole again, and it cannot fail. */
h5ckpt_status hc_join_rows(const h5ckpt_team *team, h5ckpt_graph *graph, h5ckpt_error **err);

#endif
