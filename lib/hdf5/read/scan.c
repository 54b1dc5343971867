#include "hdf5/read/scan.h"

#include "hdf5/read/opening.h"
#include "hdf5/read/reconcile.h"
#include "hdf5/read/superblock.h"
#include "hdf5/read/walk.h"

#include <stdlib.h>

struct scan {
    h5ckpt_file *file;
    struct hc_reader *reader;
    const char *broken_seal; /* NULL as long as the file does not look like ours */
    const struct hc_summary_row *summary;
    struct hc_saved saved;
    const int64_t *claims;
};

static h5ckpt_status close_container(void *h5, h5ckpt_error **err)
{
    (void)err;
    hc_container_close(h5);
    return H5CKPT_OK;
}

static void free_reader(void *state)
{
    struct hc_reader *reader = state;
    /* After the host's H5close(), any call would start libhdf5 anew. */
    if (reader->h5.opened)
        hc_hdf5_call(close_container, &reader->h5, NULL);
    else
        hc_container_close(&reader->h5);
    for (size_t i = 0; i < HC_COUNT(reader->slabs); i++)
        free(reader->slabs[i].items);
    hc_arena_free(&reader->chunks);
    free(reader);
}

static h5ckpt_status read_tree(void *context, h5ckpt_error **err)
{
    struct scan *scan = context;
    struct hc_container *h5 = &scan->reader->h5;
    h5ckpt_status status = hc_container_open(h5, err);
    if (!status)
        status = hc_refuse_appended(h5, err);
    if (!status)
        status = hc_saved_read(&scan->saved, h5, scan->file, scan->summary, err);
    if (scan->saved.present && !scan->broken_seal)
        scan->broken_seal = "its header is gone";
    if (!status)
        status = hc_hdf5_walk(scan->file, scan->reader, scan->broken_seal ? &scan->saved : NULL,
                              &scan->claims, err);
    /* The first tensor that needs decoding opens the container again; most files have no such tensor. */
    hc_container_close(h5);
    return status;
}

static h5ckpt_status finish_ours(const struct scan *scan, h5ckpt_error **err)
{
    h5ckpt_file *file = scan->file;
    const struct hc_saved *saved = &scan->saved;
    const struct hc_summary_row *summary =
        saved->intact ? saved->index.rows[HC_TABLE_SUMMARY] : scan->summary;
    if (summary)
        file->stamp = hc_stamp_of(summary);
    file->catalog.checksums_lost = saved->intact ? NULL : saved->fault;
    struct hc_text changes = {0};
    hc_text_printable(&changes, "the seal is broken: %s", scan->broken_seal);
    h5ckpt_status status = hc_reconcile(&file->catalog, saved->intact ? &saved->catalog : NULL, scan->claims,
                                        scan->reader->h5.has_checksums, &changes, err);
    /* Annotating leaves the header alone. */
    file->catalog.is_only_annotated &= scan->summary != NULL;
    if (!status) {
        file->changes =
            changes.failed ? NULL : hc_arena_string(hc_catalog_arena(&file->catalog), changes.data);
        status = file->changes ? H5CKPT_OK : hc_nomem(err);
    }
    hc_text_free(&changes);
    return status;
}

h5ckpt_status hc_hdf5_scan(h5ckpt_file *file, const char *broken_seal, const struct hc_summary_row *summary,
                           h5ckpt_error **err)
{
    struct scan scan = {file, hc_array(1, sizeof *scan.reader), broken_seal, summary};
    if (!scan.reader)
        return hc_nomem(err);
    hc_container_init(&scan.reader->h5, file);
    file->format_state = scan.reader;
    file->free_format_state = free_reader;
    h5ckpt_status status = hc_hdf5_call(read_tree, &scan, err);
    file->format = scan.broken_seal ? H5CKPT_FORMAT_H5CKPT : H5CKPT_FORMAT_HDF5;
    if (!status)
        status = scan.broken_seal ? finish_ours(&scan, err)
                                  : hc_catalog_finish(&file->catalog, HC_BREADTH_FIRST_IDS, err);
    hc_saved_free(&scan.saved);
    if (!hc_is_damage(status))
        return status;
    if (!scan.broken_seal)
        return H5CKPT_ERR_FORMAT;
    hc_error_prefix(err, "changed or damaged (%s)", scan.broken_seal);
    return H5CKPT_ERR_CHECKSUM;
}
