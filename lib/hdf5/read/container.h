/* The main file, as libhdf5 has it open and as bytes. Everything in this folder runs inside hc_hdf5_call.
 * Errors leave the name of the object to the caller. */
#ifndef HC_HDF5_READ_CONTAINER_H
#define HC_HDF5_READ_CONTAINER_H

#include "hdf5/library.h"
#include "hdf5/read/substitutes.h"
#include "storage/file.h"

/* What a scan may spend in all, each in proportion to the file's size. */
enum hc_budget {
    HC_BUDGET_MEMORY,  /* bytes of names, attributes and index tables */
    HC_BUDGET_STRINGS, /* bytes that are read to learn the sizes of strings */
    HC_BUDGET_STEPS,   /* through object headers and soft links */
    HC_BUDGET_COUNT
};

struct hc_heap_object {
    uint64_t address, size;
    uint32_t index;
};

struct hc_stored_chunk {
    bool is_written;
    uint64_t offset, size;    /* in the file */
    uint32_t skipped_filters; /* a bit for each position in the dataset's list */
};

struct hc_container {
    const h5ckpt_file *file;
    struct hc_driver_file *opened; /* NULL once closed, which the host's H5close() does too */
    hid_t id, driver;
    uint64_t base, root;              /* the offset of the superblock, and the address of the root group */
    uint64_t end;                     /* the address past which libhdf5 reads nothing */
    size_t address_size, length_size; /* of the numbers in HDF5's own structures */
    bool has_checksums; /* of those structures: not in HDF5's old format, which h5repack writes */
    uint64_t budgets[HC_BUDGET_COUNT];

    h5ckpt_status read_status; /* why the driver last failed */
    h5ckpt_error *read_error;

    /* While this is set, the driver reads no raw data, but notes where it lies. */
    struct hc_stored_chunk *raw_place;
    /* While this is set, all raw data is attributes that were too large for their heap's checksummed blocks.
     */
    bool reads_attributes;

    struct hc_substitutes substitutes;
    struct hc_map sound_trees; /* see old_trees.h */

    uint64_t buffer_offset, buffer_size;
    char buffer[4096];

    /* See hc_container_keep. */
    struct hc_map kept_ends; /* the offset where a range ends -> its position in `kept` */
    HC_VECTOR(h5ckpt_bytes) kept;
    struct hc_arena kept_bytes;

    /* The collections of the global heap that have been checked: see heap.h. */
    struct hc_map collections; /* address -> position of its first object */
    HC_VECTOR(struct hc_heap_object) heap_objects;
};

void hc_container_init(struct hc_container *h5, const h5ckpt_file *file);

/* Addresses count from the superblock, as HDF5's do. */
h5ckpt_status hc_container_read(struct hc_container *h5, uint64_t address, void *out, size_t size,
                                h5ckpt_error **err);
/* As hc_container_read, into new memory, which is for free() whatever this returns. */
h5ckpt_status hc_container_load(struct hc_container *h5, uint64_t address, uint64_t size, char **bytes,
                                h5ckpt_error **err);
/* Copies a range that has been read, so that libhdf5's own read of it, or of its end, cannot fail. */
h5ckpt_status hc_container_keep(struct hc_container *h5, uint64_t address, const char *bytes, size_t size,
                                h5ckpt_error **err);
/* False unless those bytes are kept. `offset` counts from the start of the file. */
bool hc_container_read_kept(const struct hc_container *h5, uint64_t offset, void *out, size_t size);
void hc_container_drop_kept(struct hc_container *h5);

static inline bool hc_is_undefined(const struct hc_container *h5, uint64_t address)
{
    return address == hc_number_at(&(uint64_t){UINT64_MAX}, h5->address_size);
}

/* Lets libhdf5's metadata cache grow, or shrinks it again. */
bool hc_container_widen_cache(const struct hc_container *h5, bool wide);

/* H5CKPT_ERR_LIMIT, with nothing spent, if that much is not left. */
h5ckpt_status hc_container_spend(struct hc_container *h5, enum hc_budget budget, uint64_t count,
                                 uint64_t unit, h5ckpt_error **err);

void hc_container_explain(struct hc_container *h5, const char *what, h5ckpt_error **err);

/* Reports that libhdf5 could not read `what`. Call it before the next call to libhdf5, which clears the error
 * stack. */
static inline h5ckpt_status hc_container_fail(struct hc_container *h5, const char *what, h5ckpt_error **err)
{
    h5ckpt_status status = h5->read_status;
    hc_container_explain(h5, what, err);
    return status ? status : H5CKPT_ERR_FORMAT;
}

#endif
