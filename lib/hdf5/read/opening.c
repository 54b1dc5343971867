#include "hdf5/read/opening.h"

#include "hdf5/driver.h"
#include "hdf5/read/messages.h"
#include "hdf5/read/superblock.h"

#include <stdlib.h>
#include <string.h>

enum { DRIVER_VALUE = 0x4849 + 1, CHUNK_CACHE_SLOTS = 521, CHUNK_CACHE_BYTES = 1 << 20 };

/* No file can have this name, so whatever libhdf5 tries with it leads nowhere. */
#define NO_PATH "/dev/null/h5ckpt"

/* The file's owner is the container, or NULL if libhdf5 keeps the file after we closed it. */
static H5FD_t *driver_open(const char *name, unsigned flags, hid_t access, haddr_t max_address)
{
    (void)max_address;
    struct hc_container *const *h5 = H5Pget_driver_info(access);
    if (!h5 || (*h5)->opened || (flags & H5F_ACC_RDWR) || strcmp(name, NO_PATH) != 0)
        return NULL;
    struct hc_driver_file *opened = (*h5)->opened = hc_array(1, sizeof *opened);
    if (opened)
        opened->owner = *h5;
    else
        (*h5)->read_status = hc_nomem(&(*h5)->read_error);
    return (H5FD_t *)opened;
}

static herr_t driver_close(H5FD_t *public)
{
    struct hc_container *h5 = hc_driver_owner(public);
    if (h5)
        h5->opened = NULL;
    free(public);
    return 0;
}

static haddr_t driver_get_eof(const H5FD_t *public, H5FD_mem_t type)
{
    (void)type;
    const struct hc_container *h5 = hc_driver_owner(public);
    return h5 ? hc_stored_size(h5->file, 0) : 0;
}

static herr_t driver_read(H5FD_t *public, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                          void *buffer)
{
    (void)transfer;
    struct hc_container *h5 = hc_driver_owner(public);
    if (!h5)
        return -1;
    if (h5->raw_place && type == H5FD_MEM_DRAW) {
        h5->raw_place->offset = address;
        h5->raw_place->size = size;
        return 0;
    }
    h5ckpt_status status = H5CKPT_OK;
    if (!hc_container_read_kept(h5, address, buffer, size)) {
        /* libhdf5 reads ahead at the superblock, and expects zeros past the end. */
        uint64_t end = hc_stored_size(h5->file, 0), present = address < end ? hc_min(size, end - address) : 0;
        memset((char *)buffer + present, 0, size - present);
        status = hc_file_read(h5->file, 0, address, buffer, present, &h5->read_error);
    }
    if (type == H5FD_MEM_OHDR)
        hc_substitutes_apply(&h5->substitutes, address, buffer, size);
    if (!status && h5->reads_attributes && type == H5FD_MEM_DRAW)
        status = hc_attribute_message_check(h5, (h5ckpt_bytes){buffer, size}, &h5->read_error);
    if (status)
        h5->read_status = status;
    return status ? -1 : 0;
}

static herr_t driver_write(H5FD_t *public, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                           const void *buffer)
{
    (void)public, (void)type, (void)transfer, (void)address, (void)size, (void)buffer;
    return -1;
}

static const H5FD_class_t driver = {.name = "h5ckpt_read",
                                    .open = driver_open,
                                    .close = driver_close,
                                    .get_eof = driver_get_eof,
                                    .read = driver_read,
                                    .write = driver_write};

static bool configure(struct hc_container *h5, hid_t access)
{
#if H5_VERSION_GE(1, 12, 0)
    /* The environment can make another connector the default. */
    if (H5Pset_vol(access, H5VL_NATIVE, NULL) < 0)
        return false;
#endif
    return H5Pset_driver(access, h5->driver, &h5) >= 0 &&
           H5Pset_cache(access, 0, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES, 1) >= 0;
}

h5ckpt_status hc_container_open(struct hc_container *h5, h5ckpt_error **err)
{
    if (h5->opened)
        return H5CKPT_OK;
    h5ckpt_status status = hc_superblock_read(h5, err);
    if (status)
        return status;
    h5->driver = hc_driver_register(driver, DRIVER_VALUE);
    hid_t access = h5->driver < 0 ? H5I_INVALID_HID : H5Pcreate(H5P_FILE_ACCESS);
    bool ready = access >= 0 && configure(h5, access);
    h5->id = ready ? H5Fopen(NO_PATH, H5F_ACC_RDONLY, access) : H5I_INVALID_HID;
    if (h5->id < 0 || !hc_container_widen_cache(h5, false))
        status = hc_container_fail(h5, "the HDF5 file", err);
    hc_hdf5_release(access);
    if (status && !h5->opened && h5->driver >= 0)
        H5FDunregister(h5->driver);
    if (status)
        hc_container_close(h5);
    return status;
}

void hc_container_close(struct hc_container *h5)
{
    if (h5->opened) {
        hc_hdf5_release(h5->id);
        /* libhdf5 1.10 calls a driver after dropping its own reference to it, so our reference must outlast
         * the file.
         */
        if (h5->opened)
            h5->opened->owner = NULL;
        else
            H5FDunregister(h5->driver);
        h5->opened = NULL;
    }
    h5ckpt_error_free(h5->read_error);
    h5->read_error = NULL;
    hc_container_drop_kept(h5);
    hc_substitutes_free(&h5->substitutes);
    hc_map_free(&h5->sound_trees);
    hc_map_free(&h5->collections);
    free(h5->heap_objects.items);
    memset(&h5->heap_objects, 0, sizeof h5->heap_objects);
}
