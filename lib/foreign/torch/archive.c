#include "foreign/torch/archive.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#define CONSTANTS_NAME "constants.pkl"

enum { MAX_KEY_BYTES = 255 };

static const struct {
    const char *name, *storage; /* the later types have no storage class */
    h5ckpt_dtype dtype;
} types[] = {
    {"torch.float32", "FloatStorage", H5CKPT_F32},
    {"torch.bfloat16", "BFloat16Storage", H5CKPT_BF16},
    {"torch.float16", "HalfStorage", H5CKPT_F16},
    {"torch.float64", "DoubleStorage", H5CKPT_F64},
    {"torch.int64", "LongStorage", H5CKPT_I64},
    {"torch.int32", "IntStorage", H5CKPT_I32},
    {"torch.int16", "ShortStorage", H5CKPT_I16},
    {"torch.int8", "CharStorage", H5CKPT_I8},
    {"torch.uint8", "ByteStorage", H5CKPT_U8},
    {"torch.uint8", "UntypedStorage", H5CKPT_U8},
    {"torch.bool", "BoolStorage", H5CKPT_BOOL},
    {"torch.complex64", "ComplexFloatStorage", H5CKPT_C64},
    {"torch.complex128", "ComplexDoubleStorage", H5CKPT_C128},
    {"torch.uint16", NULL, H5CKPT_U16},
    {"torch.uint32", NULL, H5CKPT_U32},
    {"torch.uint64", NULL, H5CKPT_U64},
    {"torch.float8_e4m3fn", NULL, H5CKPT_F8E4M3},
    {"torch.float8_e5m2", NULL, H5CKPT_F8E5M2},
    {"torch.float8_e4m3fnuz", NULL, H5CKPT_F8E4M3FNUZ},
    {"torch.float8_e5m2fnuz", NULL, H5CKPT_F8E5M2FNUZ},
    {"torch.float8_e8m0fnu", NULL, H5CKPT_F8E8M0},
    {"torch.float4_e2m1fn_x2", NULL, H5CKPT_F4E2M1X2},
};

h5ckpt_dtype hc_torch_dtype(const char *name)
{
    for (size_t i = 0; i < HC_COUNT(types); i++) {
        if (!strcmp(name, types[i].name))
            return types[i].dtype;
    }
    return H5CKPT_DTYPE_NONE;
}

bool hc_torch_storage_of(const struct hc_py *value, struct hc_torch_storage *storage)
{
    const char *tag = hc_py_string(hc_py_argument(value, 0)),
               *class_name = hc_py_name(hc_py_argument(value, 1));
    *storage = (struct hc_torch_storage){hc_py_string(hc_py_argument(value, 2)), class_name};
    const struct hc_py *view = hc_py_argument(value, 5);
    if (!hc_py_is(value, HC_PY_PERSISTENT) || !tag || strcmp(tag, "storage") != 0 || !storage->key ||
        strnlen(storage->key, MAX_KEY_BYTES + 1) > MAX_KEY_BYTES || !*class_name ||
        !hc_py_count(hc_py_argument(value, 4), &storage->count) ||
        (hc_py_is_sequence(view) && !hc_py_count(hc_py_at(view, 1), &storage->first)))
        return false;
    const char *last_name = strrchr(class_name, '.') + 1;
    for (size_t i = 0; i < HC_COUNT(types); i++) {
        if (types[i].storage && !strcmp(last_name, types[i].storage))
            storage->dtype = types[i].dtype;
    }
    /* Those that we lack are quantised. The legacy format needs their size, to find the next storage. */
    storage->item_size = storage->dtype                       ? h5ckpt_dtype_size(storage->dtype)
                         : strcmp(last_name, "QInt32Storage") ? 1
                                                              : 4;
    return true;
}

static h5ckpt_status keep_storage(struct hc_torch_archive *archive, const char *key,
                                  const struct hc_member *member, h5ckpt_error **err)
{
    struct hc_member *kept = hc_arena_copy(archive->lasting, member, 1, sizeof *member);
    return kept && hc_map_add(&archive->storage_numbers, key, strlen(key), archive->storages.count) &&
                   HC_APPEND(&archive->storages, kept)
               ? H5CKPT_OK
               : hc_nomem(err);
}

static h5ckpt_status find_member(struct hc_torch_archive *archive, const char *subfolder, const char *name,
                                 struct hc_member *member, bool *found, h5ckpt_error **err)
{
    char *path = hc_format("%s%s%s", archive->folder, subfolder, name);
    if (!path)
        return hc_nomem(err);
    size_t number;
    *found = hc_zip_find(archive->zip, path, &number);
    free(path);
    return *found ? hc_zip_member(archive->zip, number, member, err) : H5CKPT_OK;
}

h5ckpt_status hc_torch_find_bytes(struct hc_torch_archive *archive, const char *key,
                                  struct hc_member **member, h5ckpt_error **err)
{
    size_t number = archive->storages.count;
    h5ckpt_status status = H5CKPT_OK;
    if (!hc_map_find(&archive->storage_numbers, key, strlen(key), &number)) {
        struct hc_member new;
        bool found = false;
        status =
            archive->zip ? find_member(archive, archive->storage_folder, key, &new, &found, err) : H5CKPT_OK;
        if (!status)
            status = found ? keep_storage(archive, key, &new, err)
                           : hc_fail(err, H5CKPT_ERR_CHECKSUM, "its storage, '%s', is missing", key);
    }
    *member = status ? NULL : archive->storages.items[number];
    return status;
}

/* A member that seems to be absent may have a damaged name. */
static h5ckpt_status find_optional(struct hc_torch_archive *archive, const char *name,
                                   struct hc_member *member, bool *found, h5ckpt_error **err)
{
    h5ckpt_status status = find_member(archive, "", name, member, found, err);
    for (size_t i = 0; !status && !*found && i < hc_zip_count(archive->zip); i++) {
        if (!strstr(hc_zip_name(archive->zip, i), "/data/"))
            status = hc_zip_check_name(archive->zip, i, err);
    }
    return status;
}

static h5ckpt_status read_byte_order(struct hc_torch_archive *archive, h5ckpt_error **err)
{
    struct hc_member member;
    bool found = false;
    char text[sizeof "little "] = "";
    h5ckpt_status status = find_optional(archive, "byteorder", &member, &found, err);
    if (!status && found)
        status =
            hc_member_read_start(archive->file, &member, text, hc_min(member.size, sizeof text - 1), err);
    archive->is_big_endian = !strcmp(text, "big");
    if (status || !found || archive->is_big_endian || !strcmp(text, "little"))
        return status;
    return hc_fail(err, H5CKPT_ERR_FORMAT, "expected the byte order 'little' or 'big', found '%s'", text);
}

static h5ckpt_status read_pickle(struct hc_torch_archive *archive, struct hc_member *pickle, const char *name,
                                 h5ckpt_error **err)
{
    archive->pickled_bytes += hc_min(pickle->size, pickle->range.stored_size);
    char *held;
    h5ckpt_status status = hc_member_hold(archive->file, pickle, &held, err);
    if (!status)
        status = hc_member_verify(archive->file, pickle, err);
    if (!status)
        status = hc_unpickle(&archive->pickles, archive->file, pickle, &(uint64_t){0}, &archive->root, err);
    free(held);
    if (status)
        hc_error_prefix(err, "member %s%s", archive->folder, name);
    return status;
}

h5ckpt_status hc_torch_open_constants(struct hc_torch_archive *archive, h5ckpt_error **err)
{
    struct hc_member pickle;
    bool found = false;
    h5ckpt_status status =
        archive->zip ? find_optional(archive, CONSTANTS_NAME, &pickle, &found, err) : H5CKPT_OK;
    archive->root = NULL;
    archive->storage_folder = "constants/";
    hc_map_free(&archive->storage_numbers);
    return status || !found ? status : read_pickle(archive, &pickle, CONSTANTS_NAME, err);
}

static h5ckpt_status open_zip(struct hc_torch_archive *archive, h5ckpt_error **err)
{
    size_t number;
    if (!hc_torch_find_pickle(archive->zip, &number))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the zip archive has no " HC_TORCH_PICKLE);
    const char *name = hc_zip_name(archive->zip, number);
    archive->folder = hc_format("%.*s", (int)(strlen(name) - strlen(HC_TORCH_PICKLE)), name);
    struct hc_member pickle;
    h5ckpt_status status = archive->folder ? read_byte_order(archive, err) : hc_nomem(err);
    if (!status)
        status = hc_zip_member(archive->zip, number, &pickle, err);
    archive->storage_folder = "data/";
    return status ? status : read_pickle(archive, &pickle, HC_TORCH_PICKLE, err);
}

/* A count of elements, then their bytes. Only the pickle says how large an element is. */
static h5ckpt_status place_legacy_storage(struct hc_torch_archive *archive, const struct hc_member *bytes,
                                          const char *key, const struct hc_map *item_sizes, uint64_t *offset,
                                          h5ckpt_error **err)
{
    size_t item_size;
    if (!key || strnlen(key, MAX_KEY_BYTES + 1) > MAX_KEY_BYTES ||
        !hc_map_find(item_sizes, key, strlen(key), &item_size) ||
        hc_map_find(&archive->storage_numbers, key, strlen(key), NULL))
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "the list of storages has one twice, or one that nothing uses");
    uint64_t count;
    h5ckpt_status status = hc_member_read(archive->file, bytes, *offset, &count, sizeof count, err);
    *offset += sizeof count;
    if (status)
        return status;
    if (count > (bytes->size - *offset) / item_size)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "the file is truncated: storage '%s' has %" PRIu64
                       " elements of %zu bytes, but %" PRIu64 " bytes are left",
                       key, count, item_size, bytes->size - *offset);
    struct hc_member member = hc_member_within(bytes, *offset, count * item_size);
    *offset += member.size;
    return keep_storage(archive, key, &member, err);
}

/* Five pickles: the magic number, a version, facts about the machine, the object, and the storages' keys. The
 * storages are little-endian, whatever the machine. */
static h5ckpt_status open_legacy(struct hc_torch_archive *archive, const struct hc_member *bytes,
                                 h5ckpt_error **err)
{
    enum { OBJECT = 3, KEYS, PICKLES };
    struct hc_py *values[PICKLES] = {0};
    uint64_t offset = 0;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < PICKLES; i++)
        status = hc_unpickle(&archive->pickles, archive->file, bytes, &offset, &values[i], err);
    archive->root = values[OBJECT];
    archive->pickled_bytes = offset;
    struct hc_map item_sizes = {0};
    for (size_t i = 0; !status && i < archive->pickles.persistent.count; i++) {
        struct hc_torch_storage storage;
        if (hc_torch_storage_of(archive->pickles.persistent.items[i], &storage) &&
            !hc_map_find(&item_sizes, storage.key, strlen(storage.key), NULL) &&
            !hc_map_add(&item_sizes, storage.key, strlen(storage.key), storage.item_size))
            status = hc_nomem(err);
    }
    for (size_t i = 0; !status && hc_py_at(values[KEYS], i); i++)
        status = place_legacy_storage(archive, bytes, hc_py_string(hc_py_at(values[KEYS], i)), &item_sizes,
                                      &offset, err);
    hc_map_free(&item_sizes);
    return status ? status : hc_member_check_end(archive->file, bytes, offset, "last storage", err);
}

h5ckpt_status hc_torch_open(struct hc_torch_archive *archive, const struct hc_member *bytes,
                            h5ckpt_error **err)
{
    if (archive->zip)
        return open_zip(archive, err);
    unsigned char start[HC_TORCH_START_BYTES] = {0};
    h5ckpt_status status =
        hc_member_read(archive->file, bytes, 0, start, hc_min(sizeof start, bytes->size), err);
    if (status)
        return status;
    if (hc_torch_is_legacy(start))
        return open_legacy(archive, bytes, err);
    if (memcmp(start, HC_ZIP_MAGIC, strlen(HC_ZIP_MAGIC)) != 0)
        return hc_fail(err, H5CKPT_ERR_FORMAT, "it does not begin as what torch.save writes");
    status = hc_zip_open(archive->file, bytes, &archive->own_zip, err);
    archive->zip = archive->own_zip;
    return status ? status : open_zip(archive, err);
}

void hc_torch_close(struct hc_torch_archive *archive)
{
    hc_pickles_free(&archive->pickles);
    hc_zip_close(archive->own_zip);
    free(archive->folder);
    hc_map_free(&archive->storage_numbers);
    free(archive->storages.items);
    hc_map_free(&archive->views);
    free(archive->viewers.items);
}
