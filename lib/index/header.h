/* The header in the HDF5 user block of a main file or part. docs/format.md specifies it. */
#ifndef HC_INDEX_HEADER_H
#define HC_INDEX_HEADER_H

#include "index/index.h"

/* Tensors lie between HC_DATA_START and data_end; the seal covers all else after the header. */
enum { HC_HEADER_BYTES = 512, HC_DATA_START = 1024 };

/* A file with no more block checksums than this has no short seal. */
enum { HC_FEW_CHECKSUM_BYTES = 4 << 10 };

enum { HC_MAIN_FILE = 1, HC_PART_FILE = 2 };

struct hc_header {
    char magic[8];
    struct hc_summary_row summary;
    uint64_t kind;
    uint64_t identity; /* main file: the token in its parts' names, or 0; part: the hash of its name */
    uint64_t data_end, file_size;
    uint64_t seal;
    uint64_t counts[HC_TABLE_COUNT];
    uint64_t generation, n_ranks, ancestors; /* see struct hc_stamp */
    uint64_t short_seal; /* as the seal, but without the table of block checksums; 0 if there is none */
    uint64_t reserved[39];
    uint64_t checksum;
};

enum hc_header_state { HC_HEADER_ABSENT, HC_HEADER_DAMAGED, HC_HEADER_INTACT };

/* Sets the magic and the checksum. */
void hc_header_finish(struct hc_header *header);
h5ckpt_status hc_header_read(const h5ckpt_file *file, uint32_t number, struct hc_header *header,
                             enum hc_header_state *state, h5ckpt_error **err);

struct hc_stamp hc_header_stamp(const struct hc_header *header);

/* Reads only the header of a main file: its stamp, which is
 * zero unless the header is intact. H5CKPT_ERR_CHECKSUM if it is not, or if the file's size is not the one it
 * gives. */
h5ckpt_status hc_header_peek(const char *path, struct hc_stamp *stamp, h5ckpt_error **err);

/* Where the block checksums lie among the tables, with their padding. */
struct hc_byte_range {
    uint64_t start, end;
};
struct hc_byte_range hc_checksums_range(const uint64_t *counts);

/* For a file that has header->file_size bytes. `tables` is NULL, or receives the index; with `is_short`, all
 * of it but the block checksums. */
h5ckpt_status hc_seal_check(const h5ckpt_file *file, uint32_t number, const struct hc_header *header,
                            char *tables, bool is_short, bool *holds, h5ckpt_error **err);
/* The same for a file in any state, whose header it reads first. */
h5ckpt_status hc_stored_is_sealed(const h5ckpt_file *file, uint32_t number, struct hc_header *header,
                                  bool *is_sealed, h5ckpt_error **err);

#endif
