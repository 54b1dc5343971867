#include "rules/selecting.h"

#include "base/error.h"

#include <string.h>

h5ckpt_status hc_find_place(struct hc_selecting *work, uint32_t state, h5ckpt_node **node, const char **name,
                            struct hc_name *buffer)
{
    if (!hc_state_at(work->automaton, state).rename)
        return H5CKPT_OK;
    hc_automaton_rename(work->automaton, state, *name, &work->path);
    if (work->path.failed)
        return hc_nomem(work->err);
    *node = hc_catalog_root(work->selection);
    *name = work->path.length ? buffer->text : NULL;
    if (!*name)
        return H5CKPT_OK;
    char *slash = strrchr(work->path.data, '/');
    const char *last = slash ? slash + 1 : work->path.data;
    if (!hc_unescape((struct hc_segment){last, strlen(last)}, buffer))
        return hc_fail(work->err, H5CKPT_ERR_LIMIT, "a rename gives a name of over %d bytes",
                       H5CKPT_MAX_NAME_BYTES);
    if (slash)
        *slash = '\0';
    return slash ? hc_node_descend(*node, work->path.data, node, work->err) : H5CKPT_OK;
}
