#include "parts.h"

#include <sys/stat.h>

bool part_at(const h5ckpt_file *file, size_t i, struct part *part)
{
    struct stat about;
    part->path =
        h5ckpt_file_format(file) == H5CKPT_FORMAT_H5CKPT ? h5ckpt_file_part(file, i, &part->size) : NULL;
    part->is_shared = part->path && stat(part->path, &about) == 0 && about.st_nlink > 1;
    return part->path != NULL;
}

uint64_t shared_size(const h5ckpt_file *file)
{
    uint64_t size = 0;
    struct part part;
    for (size_t i = 0; part_at(file, i, &part); i++)
        size += part.is_shared ? part.size : 0;
    return size;
}
