/* What a format does in each phase of a save, and what it is given. save/pipeline.c runs the phases:
 *
 *     plan       select, cut and order the pieces; an unchanged graph reuses its last plan
 *     write      move the pieces' bytes into new files
 *     describe   say where they are: an index, a manifest, libhdf5's metadata
 *     commit     put the files in place, which is the publisher's job
 *
 * A format that saves in the background looks at the graph and the options only until it leaves the calling
 * thread. Errors leave the path to the caller. */
#ifndef HC_REGISTRY_WRITER_H
#define HC_REGISTRY_WRITER_H

#include "base/error.h"
#include "base/mailbox.h"
#include "catalog/spelling.h"
#include "h5ckpt_team.h"
#include "rules/item_filter.h"
#include "storage/publish.h"
#include "transfer/write.h"

#include <stdatomic.h>

typedef HC_VECTOR(struct hc_placed) hc_placed_list;

/* A manager chooses the base of an incremental save, in place of the options and the replaced checkpoint. */
struct hc_series {
    bool is_chosen;
    const char *base; /* NULL to share nothing */
    /* Optional. Runs on rank 0 before a step that holds a NaN is committed, and may fail the save. */
    h5ckpt_status (*before_nan)(void *manager, h5ckpt_error **err);
    void *manager;
};

/* What depends on the structure alone, except in an incremental or a compressed save. Unless its format is
 * flat, it does not change once it is made, so a graph can keep it while a background save uses it. */
struct hc_plan {
    atomic_uint references;
    const struct hc_writer *writer;
    struct hc_catalog selection;
    hc_placed_list placed;           /* in the order in which they are written */
    hc_placed_list shared;           /* those that a base holds already */
    void *layout;                    /* the writer's own */
    uint64_t revision, options_hash; /* of the graph and the save that it was made for */
    bool is_reusable;
};

struct hc_save {
    const h5ckpt_team *team; /* NULL for a team of one */
    const char *path;        /* NULL for memory */
    const h5ckpt_save_options *options;
    uint32_t flags;             /* of the options, for the later phases */
    const void *format_options; /* from a call that writes only this format */
    struct hc_source source;
    struct hc_panel panel; /* the source's */
    const struct hc_item_filter
        *filter; /* a conversion's, which also hears of texts that collide in the plan */
    struct hc_stamp stamp;
    struct hc_series series;
    struct hc_progress progress;
    struct hc_mailbox *mailbox; /* set only while the save is on another thread */

    struct hc_publication publication;
    struct hc_plan *plan;    /* holds a reference */
    struct hc_write *writes; /* one for each of plan->placed */
    uint64_t *checksums;     /* of their blocks in turn, if the format has them */
    uint64_t written_bytes;  /* the sum of their sizes */
    void *draft;             /* the writer's own */
};

struct hc_writer {
    bool is_flat; /* it lists a tensor under each path to it */
    bool has_checksums;
    bool takes_teams;
    uint32_t own_flags; /* of H5CKPT_SAVE_INCREMENTAL and H5CKPT_SAVE_COMPRESS */

    /* Optional. They tell a conversion what the format cannot hold, before it is selected. The first two
     * give H5CKPT_ERR_UNSUPPORTED or H5CKPT_ERR_LIMIT for such a tensor, or such a name of a node's tensor or
     * child. The third gives a phrase such as "is not UTF-8". */
    h5ckpt_status (*check_tensor)(const struct hc_source *source, const h5ckpt_entry *entry,
                                  h5ckpt_error **err);
    h5ckpt_status (*check_name)(const h5ckpt_node *node, const char *name, h5ckpt_error **err);
    const char *(*metadata_fault)(struct hc_item item);

    /* Begins the publication, and names its heads. */
    h5ckpt_status (*begin)(struct hc_save *save, h5ckpt_error **err);
    /* Fills plan->placed from the selection, whose sharded sources tile their tensors unless there is a team.
     * `earlier` is the graph's last plan in this format, or NULL. Collective. */
    h5ckpt_status (*plan)(struct hc_save *save, const struct hc_plan *earlier, h5ckpt_error **err);
    /* Optional. Whether a plan that the graph has kept also serves a save to this path. */
    bool (*suits_target)(const struct hc_plan *plan, const struct hc_save *save);
    /* Optional. Before the later phases move to another thread, does what they could not do there. */
    h5ckpt_status (*leave_calling_thread)(struct hc_save *save, h5ckpt_error **err);
    h5ckpt_status (*write)(struct hc_save *save, h5ckpt_error **err);
    /* Collective, once all ranks have written. */
    h5ckpt_status (*describe)(struct hc_save *save, h5ckpt_error **err);

    /* Both accept NULL. The second is optional. */
    void (*free_layout)(void *layout);
    void (*free_draft)(void *draft);
};

/* H5CKPT_ERR_UNSUPPORTED, unless `fault` is NULL. */
static inline h5ckpt_status hc_refuse_metadata(const h5ckpt_node *node, struct hc_item item,
                                               const char *fault, h5ckpt_error **err)
{
    return fault ? hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "the metadata item '%.200s' of %.200s %s", item.name,
                           hc_node_label(node).text, fault)
                 : H5CKPT_OK;
}

#endif
