#include "hdf5/build/memory_driver.h"

#include "hdf5/driver.h"

#include <stdlib.h>
#include <string.h>

enum { DRIVER_VALUE = 0x4849, CACHE_BYTES = 128 << 10 };

static uint64_t user_block_size(const struct hc_image *image)
{
    return image->has_no_header ? 0 : HC_HEADER_BYTES;
}

/* libhdf5 may open a file, close it and open it again, so the lasting state is in struct hc_memory_file. */
static H5FD_t *open_handle(const char *name, unsigned flags, hid_t access, haddr_t limit)
{
    (void)name, (void)flags, (void)limit;
    struct hc_memory_file *const *file = H5Pget_driver_info(access);
    struct hc_driver_file *handle = file ? hc_array(1, sizeof *handle) : NULL;
    if (handle)
        handle->owner = *file;
    else if (file)
        (*file)->out_of_memory = true;
    return (H5FD_t *)handle;
}

static herr_t close_handle(H5FD_t *handle)
{
    struct hc_memory_file *file = hc_driver_owner(handle);
    file->image->end = ((struct hc_driver_file *)handle)->end;
    free(handle);
    return 0;
}

static haddr_t allocate(H5FD_t *public, H5FD_mem_t type, hid_t transfer, hsize_t size)
{
    (void)transfer;
    struct hc_driver_file *handle = (struct hc_driver_file *)public;
    struct hc_memory_file *file = handle->owner;
    if (type == H5FD_MEM_DRAW && size == file->raw_size) {
        file->raw_size = 0;
        return file->raw_address;
    }
    bool superblock = type == H5FD_MEM_SUPER && handle->end <= user_block_size(file->image);
    haddr_t address = superblock ? handle->end : hc_max(handle->end, file->image->start);
    handle->end = address + size;
    return address;
}

static bool reserve(struct hc_memory_file *file, uint64_t size)
{
    size_t old_capacity = file->image->capacity;
    if (size <= old_capacity)
        return true;
    /* By an eighth: with a million tensors, doubling would cost more than the metadata itself. */
    size_t capacity = size + size / 8 + 4096;
    char *metadata = realloc(file->image->metadata, capacity);
    file->out_of_memory |= !metadata;
    if (!metadata)
        return false;
    memset(metadata + old_capacity, 0, capacity - old_capacity);
    file->image->metadata = metadata;
    file->image->capacity = capacity;
    return true;
}

/* NULL for an address outside the superblock and the metadata, or if memory ran out. */
static char *locate(struct hc_memory_file *file, haddr_t address, size_t size)
{
    struct hc_image *image = file->image;
    if (address >= image->start)
        return reserve(file, address - image->start + size) ? image->metadata + (address - image->start)
                                                            : NULL;
    uint64_t base = user_block_size(image);
    bool in_superblock = address >= base && address + size <= base + sizeof image->superblock;
    return in_superblock ? image->superblock + (address - base) : NULL;
}

static herr_t read_bytes(H5FD_t *handle, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                         void *buffer)
{
    (void)type, (void)transfer;
    const char *bytes = locate(hc_driver_owner(handle), address, size);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes ? 0 : -1;
}

static herr_t write_bytes(H5FD_t *handle, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                          const void *buffer)
{
    (void)transfer;
    struct hc_memory_file *file = hc_driver_owner(handle);
    if (type == H5FD_MEM_DRAW && address == file->raw_address) {
        file->raw_address = 0;
        return 0;
    }
    char *bytes = locate(file, address, size);
    if (bytes)
        memcpy(bytes, buffer, size);
    /* libhdf5 1.10 does not survive a flush that fails, so running out of memory is reported after the close.
     */
    return bytes || file->out_of_memory ? 0 : -1;
}

/* The driver claims no feature, so libhdf5 aggregates nothing and passes every allocation to us. */
static const H5FD_class_t driver = {.name = "h5ckpt-memory",
                                    .open = open_handle,
                                    .close = close_handle,
                                    .alloc = allocate,
                                    .read = read_bytes,
                                    .write = write_bytes};

/* Objects are written once and never revisited, so a small cache does less work than a large one. */
static bool shrink_cache(hid_t access)
{
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Pget_mdc_config(access, &cache) < 0)
        return false;
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = CACHE_BYTES;
    return H5Pset_mdc_config(access, &cache) >= 0;
}

bool hc_memory_file_create(struct hc_memory_file *file, struct hc_image *image)
{
    *file = (struct hc_memory_file){
        .image = image, .driver = hc_driver_register(driver, DRIVER_VALUE), .id = H5I_INVALID_HID};
    hid_t creation = H5Pcreate(H5P_FILE_CREATE), access = H5Pcreate(H5P_FILE_ACCESS);
    if (H5Pset_userblock(creation, user_block_size(image)) >= 0 &&
        H5Pset_obj_track_times(creation, false) >= 0 && H5Pset_driver(access, file->driver, &file) >= 0 &&
        shrink_cache(access) && H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110) >= 0)
        file->id = H5Fcreate("h5ckpt layout", H5F_ACC_TRUNC, creation, access);
    hc_hdf5_release(creation);
    hc_hdf5_release(access);
    return file->id >= 0;
}

bool hc_memory_file_close(struct hc_memory_file *file)
{
    bool closed = file->id >= 0 && H5Fclose(file->id) >= 0;
    hc_hdf5_release(file->driver);
    return closed && !file->out_of_memory && reserve(file, file->image->end - file->image->start);
}
