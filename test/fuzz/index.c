/* Sections: the index's tables from `nodes` to `parts`, then the tensors' bytes. The target adds right
 * checksums and a seal, and puts the same bytes in a part named "p". */
#include "base/hash.h"
#include "fuzz.h"
#include "index/header.h"
#include "index/parts.h"

#include <stdlib.h>
#include <string.h>

enum { DATA = HC_TABLE_PARTS + 1, SECTIONS };

static void write_sealed(const char *name, struct hc_header header, char *file)
{
    XXH3_state_t *seal = XXH3_createState();
    EXPECT(seal && XXH3_64bits_reset(seal) == XXH_OK);
    XXH3_64bits_update(seal, file + HC_HEADER_BYTES, HC_DATA_START - HC_HEADER_BYTES);
    XXH3_64bits_update(seal, file + header.data_end, header.file_size - header.data_end);
    header.seal = XXH3_64bits_digest(seal);
    XXH3_freeState(seal);
    hc_header_finish(&header);
    memcpy(file, &header, sizeof header);
    fuzz_write(name, (h5ckpt_bytes){file, header.file_size});
}

static struct hc_piece_row piece_row(const h5ckpt_bytes *sections, size_t i)
{
    struct hc_piece_row row;
    memcpy(&row, (const char *)sections[HC_TABLE_PIECES].data + i * sizeof row, sizeof row);
    return row;
}

/* Inputs are shorter than a block, so a piece within the file has at most one checksum. */
static void add_checksums(const struct hc_index *index, const h5ckpt_bytes *sections, const char *file,
                          uint64_t data_end)
{
    uint64_t *checksum = index->rows[HC_TABLE_CHECKSUMS];
    for (size_t i = 0; i < index->counts[HC_TABLE_PIECES]; i++) {
        struct hc_piece_row row = piece_row(sections, i);
        bool inside = row.address <= data_end && row.size <= data_end - row.address;
        if (row.size)
            *checksum++ = inside ? XXH3_64bits(file + row.address, row.size) : 0;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    h5ckpt_bytes sections[SECTIONS];
    fuzz_split(data, size, sections, SECTIONS);
    struct hc_index index = {.counts[HC_TABLE_SUMMARY] = 1};
    for (enum hc_table table = 0; table <= HC_TABLE_PARTS; table++)
        index.counts[table] = sections[table].size / hc_row_size(table);
    for (size_t i = 0; i < index.counts[HC_TABLE_PIECES]; i++)
        index.counts[HC_TABLE_CHECKSUMS] += piece_row(sections, i).size != 0;

    struct hc_header header = {.summary.version = HC_FORMAT_VERSION,
                               .kind = HC_PART_FILE,
                               .identity = hc_part_identity("p"),
                               .data_end = HC_DATA_START + hc_round_up(sections[DATA].size, HC_ALIGNMENT)};
    uint64_t file_size = header.data_end + hc_table_offset(index.counts, HC_TABLE_COUNT);
    char *file = calloc(file_size, 1);
    EXPECT(file);
    memcpy(file + HC_DATA_START, sections[DATA].data, sections[DATA].size);
    fuzz_enter_empty_folder();
    header.file_size = header.data_end;
    write_sealed("p", header, file);

    hc_index_attach(&index, file + header.data_end);
    for (enum hc_table table = 0; table <= HC_TABLE_PARTS; table++)
        memcpy(index.rows[table], sections[table].data, index.counts[table] * hc_row_size(table));
    add_checksums(&index, sections, file, header.data_end);
    struct hc_summary_row *summary = index.rows[HC_TABLE_SUMMARY];
    header.summary.features = HC_KNOWN_FEATURES;
    *summary = header.summary;
    header.summary.checksum = summary->checksum = hc_index_checksum(&index);
    header.kind = HC_MAIN_FILE;
    header.file_size = file_size;
    memcpy(header.counts, index.counts, sizeof header.counts);
    write_sealed("input.h5", header, file);
    free(file);
    fuzz_use("input.h5");
    return 0;
}
