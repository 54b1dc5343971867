#include "foreign/container/zip.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

struct hc_zip {
    const h5ckpt_file *file;
    struct hc_member archive;
    hc_zip_layout layout;
    zip_t *directory;
    const char **names;
    size_t count;
    bool has_crcs; /* PyTorch can be told to leave them all 0 */
    /* For libzip's reads: */
    uint64_t position;
    zip_error_t zip_error;
    h5ckpt_status read_status;
    h5ckpt_error *read_error;
};

static zip_int64_t read_for_libzip(struct hc_zip *zip, void *buffer, uint64_t size)
{
    size = hc_min(size, zip->archive.size - zip->position);
    if (!zip->read_status)
        zip->read_status =
            hc_member_read(zip->file, &zip->archive, zip->position, buffer, size, &zip->read_error);
    if (zip->read_status) {
        zip_error_set(&zip->zip_error, ZIP_ER_READ, 0);
        return -1;
    }
    zip->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t serve_libzip(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    struct hc_zip *zip = context;
    switch (command) {
    case ZIP_SOURCE_READ:
        return read_for_libzip(zip, data, size);
    case ZIP_SOURCE_SEEK: {
        zip_int64_t position =
            zip_source_seek_compute_offset(zip->position, zip->archive.size, data, size, &zip->zip_error);
        zip->position = position < 0 ? zip->position : (uint64_t)position;
        return position < 0 ? -1 : 0;
    }
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)zip->position;
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        ((zip_stat_t *)data)->size = zip->archive.size;
        ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&zip->zip_error, data, size);
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    default:
        return 0;
    }
}

static h5ckpt_status explain(struct hc_zip *zip, zip_error_t *error, h5ckpt_error **err)
{
    if (zip->read_status) {
        hc_error_move(err, zip->read_error);
        zip->read_error = NULL;
        return zip->read_status;
    }
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return hc_nomem(err);
    return hc_fail(err, H5CKPT_ERR_FORMAT, "the zip archive is damaged: %s", zip_error_strerror(error));
}

/* Members that overlap could have the same bytes read and checked once for each. */
static h5ckpt_status list_members(struct hc_zip *zip, h5ckpt_error **err)
{
    size_t count = (size_t)zip_get_num_entries(zip->directory, 0);
    if (count != zip->layout.count)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the zip archive is damaged: expected %zu members, found %zu",
                       zip->layout.count, count);
    zip->names = hc_array(count, sizeof *zip->names);
    if (!zip->names)
        return hc_nomem(err);
    for (uint64_t room = zip->archive.size; zip->count < count; zip->count++) {
        zip_stat_t about;
        if (zip_stat_index(zip->directory, zip->count, 0, &about) != 0)
            return explain(zip, zip_get_error(zip->directory), err);
        if (about.comp_size > room)
            return hc_fail(err, H5CKPT_ERR_FORMAT,
                           "the members up to %s claim more than the %" PRIu64 " bytes of the zip archive",
                           about.name, zip->archive.size);
        size_t first = zip->count;
        if (hc_zip_find(zip, about.name, &first) && first != zip->count)
            return hc_fail(err, H5CKPT_ERR_FORMAT, "the zip archive has two members named %s", about.name);
        room -= about.comp_size;
        zip->names[zip->count] = about.name;
        zip->has_crcs |= about.crc != 0;
    }
    return H5CKPT_OK;
}

h5ckpt_status hc_zip_open(const h5ckpt_file *file, const struct hc_member *archive, struct hc_zip **out,
                          h5ckpt_error **err)
{
    struct hc_zip *zip = *out = hc_array(1, sizeof *zip);
    if (!zip)
        return hc_nomem(err);
    zip->file = file;
    zip->archive = hc_member_within(archive, 0, archive->size);
    zip_error_init(&zip->zip_error);
    h5ckpt_status status = hc_zip_layout_read(file, &zip->archive, &zip->layout, err);
    if (status)
        return status;
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_function_create(serve_libzip, zip, &error);
    zip->directory = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!zip->directory)
        zip_source_free(source);
    status = zip->directory ? list_members(zip, err) : explain(zip, &error, err);
    zip_error_fini(&error);
    return status;
}

void hc_zip_close(struct hc_zip *zip)
{
    if (!zip)
        return;
    if (zip->directory)
        zip_discard(zip->directory);
    zip_error_fini(&zip->zip_error);
    h5ckpt_error_free(zip->read_error);
    free(zip->layout.items);
    free(zip->names);
    free(zip);
}

size_t hc_zip_count(const struct hc_zip *zip)
{
    return zip->count;
}

const char *hc_zip_name(const struct hc_zip *zip, size_t number)
{
    return zip->names[number];
}

bool hc_zip_find(const struct hc_zip *zip, const char *name, size_t *number)
{
    zip_int64_t found = zip_name_locate(zip->directory, name, 0);
    *number = (size_t)found;
    return found >= 0;
}

bool hc_zip_is_clutter(const char *name)
{
    return hc_ends_with(name, "/") || hc_ends_with(name, ".DS_Store") ||
           !strncmp(name, "__MACOSX/", strlen("__MACOSX/"));
}

static h5ckpt_status find_offset(const struct hc_zip *zip, size_t number, uint64_t *offset,
                                 h5ckpt_error **err)
{
    const char *name = zip_get_name(zip->directory, number, ZIP_FL_ENC_RAW);
    return name ? hc_zip_find_data(zip->file, &zip->archive, zip->layout.items[number], name, offset, err)
                : hc_nomem(err);
}

h5ckpt_status hc_zip_check_name(const struct hc_zip *zip, size_t number, h5ckpt_error **err)
{
    h5ckpt_status status = find_offset(zip, number, &(uint64_t){0}, err);
    if (status)
        hc_error_prefix(err, "member %s", zip->names[number]);
    return status;
}

static h5ckpt_status place_member(struct hc_zip *zip, size_t number, struct hc_member *member,
                                  h5ckpt_error **err)
{
    zip_stat_t about;
    if (zip_stat_index(zip->directory, number, 0, &about) != 0)
        return explain(zip, zip_get_error(zip->directory), err);
    bool is_deflated = about.comp_method == ZIP_CM_DEFLATE;
    if (about.encryption_method != ZIP_EM_NONE)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "it is encrypted");
    if (is_deflated ? zip->archive.range.packing != HC_STORED : about.comp_method != ZIP_CM_STORE)
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                       "it is compressed by zip's method %u, which h5ckpt lacks here", about.comp_method);
    /* Deflate takes two bytes for an empty member. */
    if (is_deflated && !about.size) {
        is_deflated = false;
        about.comp_size = 0;
    }
    uint64_t offset;
    h5ckpt_status status = find_offset(zip, number, &offset, err);
    if (status)
        return status;
    if (about.comp_size > zip->archive.size - offset || (!is_deflated && about.size != about.comp_size))
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "it claims %" PRIu64 " bytes, stored in %" PRIu64 " at %" PRIu64
                       " of the archive's %" PRIu64,
                       (uint64_t)about.size, (uint64_t)about.comp_size, offset, zip->archive.size);
    *member = hc_member_within(&zip->archive, offset, about.comp_size);
    if (is_deflated) {
        member->range.packing = HC_DEFLATED;
        member->range.size = member->size = about.size;
    }
    member->crc.after = about.crc;
    member->has_crc = zip->has_crcs;
    return H5CKPT_OK;
}

h5ckpt_status hc_zip_member(struct hc_zip *zip, size_t number, struct hc_member *member, h5ckpt_error **err)
{
    h5ckpt_status status = place_member(zip, number, member, err);
    if (status)
        hc_error_prefix(err, "member %s", zip->names[number]);
    return status;
}
