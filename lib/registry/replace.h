/* Between the formats and the publisher: what lies at a save's path now, whichever format wrote it. */
#ifndef HC_REGISTRY_REPLACE_H
#define HC_REGISTRY_REPLACE_H

#include "registry/format.h"
#include "storage/publish.h"

/* Beside the public flags of a save: the path is a manager's. A symbolic link there is replaced, since its
 * target may be another run's step. The manager runs hc_sweep afterwards, so the commit need not. */
#define HC_SAVE_OF_STEP (UINT32_C(1) << 31)

/* hc_publish_begin for a checkpoint whose head is the file at `path`, with symbolic links followed. It also
 * supersedes an index that stood in for that path. */
h5ckpt_status hc_replace_begin(struct hc_publication *publication, const char *path, uint32_t flags,
                               h5ckpt_error **err);
/* hc_publish_add_head, heeding who may read the files that the old head refers to. */
h5ckpt_status hc_replace_head(struct hc_publication *publication, const char *name, h5ckpt_error **err);
/* For a conversion that leaves a tensor out: refuses to replace a head of its input, and spares its other
 * files. */
h5ckpt_status hc_spare_input(struct hc_publication *publication, const h5ckpt_file *input,
                             const h5ckpt_entry *left_out, h5ckpt_error **err);
/* The format of a file in the publication's folder; H5CKPT_FORMAT_AUTO if it is absent or of none. */
h5ckpt_status hc_format_beside(const struct hc_publication *publication, const char *name,
                               h5ckpt_format *format, h5ckpt_error **err);
/* hc_publish_commit, after asking the formats what the old heads and their neighbours refer to. Then it
 * sweeps the garbage of this target. */
h5ckpt_status hc_replace_commit(struct hc_publication *publication, h5ckpt_error **err);

/* For the result of looking at a file beside a save; takes over `error`. A file that is malformed, gone or
 * not ours to read refers to nothing that we know of, and gives H5CKPT_OK. After any other failure we cannot
 * tell what a commit would destroy. */
h5ckpt_status hc_unless_files_fault(h5ckpt_status status, h5ckpt_error *error, h5ckpt_error **err);

#endif
