/* The public calls that tell about an open checkpoint. */
#include "storage/backend.h"
#include "storage/file.h"

h5ckpt_format h5ckpt_file_format(const h5ckpt_file *file)
{
    return file ? file->format : H5CKPT_FORMAT_AUTO;
}

const char *h5ckpt_file_changes(const h5ckpt_file *file)
{
    return file ? file->changes : NULL;
}

bool h5ckpt_file_step(const h5ckpt_file *file, int64_t *step)
{
    if (file && file->stamp.has_step && step)
        *step = file->stamp.step;
    return file && file->stamp.has_step;
}

bool h5ckpt_file_metric(const h5ckpt_file *file, double *metric)
{
    if (file && file->stamp.has_metric && metric)
        *metric = file->stamp.metric;
    return file && file->stamp.has_metric;
}

bool h5ckpt_file_has_nan(const h5ckpt_file *file)
{
    return file && file->stamp.nans == HC_NANS_FOUND;
}

const char *h5ckpt_file_path(const h5ckpt_file *file)
{
    return file ? hc_stored_name(file, 0) : NULL;
}

uint64_t h5ckpt_file_size(const h5ckpt_file *file)
{
    return file ? file->store->total_size : 0;
}

const char *h5ckpt_file_part(const h5ckpt_file *file, size_t i, uint64_t *size)
{
    bool exists = file && i < hc_stored_count(file) - 1;
    /* Until it is opened, it has only its name within the folder. */
    if (exists)
        (void)hc_file_need(file, (uint32_t)i + 1, NULL);
    if (size)
        *size = exists ? hc_stored_size(file, (uint32_t)i + 1) : 0;
    return exists ? hc_stored_name(file, (uint32_t)i + 1) : NULL;
}

size_t h5ckpt_file_node_count(const h5ckpt_file *file)
{
    return file ? file->catalog.nodes.count : 0;
}

const h5ckpt_node *h5ckpt_file_node(const h5ckpt_file *file, h5ckpt_id id)
{
    return id >= 0 && (uint64_t)id < h5ckpt_file_node_count(file) ? file->catalog.nodes.items[id] : NULL;
}
