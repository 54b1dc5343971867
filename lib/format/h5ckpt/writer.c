#include "format/h5ckpt/writer.h"

#include "base/error.h"
#include "base/hash.h"
#include "format/formats.h"
#include "format/h5ckpt/parts.h"

#include <stdlib.h>
#include <string.h>

h5ckpt_status hc_contents_init(struct hc_contents *contents, struct hc_layout *layout,
                               struct hc_source source, h5ckpt_error **err)
{
    atomic_fetch_add(&layout->references, 1);
    *contents = (struct hc_contents){.layout = layout, .source = source};
    uint64_t n_blocks = 0;
    for (size_t i = 0; i < layout->placed.count; i++)
        n_blocks += hc_ceil_div(layout->placed.items[i].piece->size, HC_BLOCK_BYTES);
    contents->writes = hc_array(layout->placed.count, sizeof *contents->writes);
    contents->checksums = hc_array(n_blocks, sizeof *contents->checksums);
    if (!contents->writes || !contents->checksums)
        return hc_nomem(err);
    uint64_t *checksums = contents->checksums;
    for (size_t i = 0; i < layout->placed.count; i++) {
        struct hc_placed placed = layout->placed.items[i];
        contents->writes[i] = hc_write_of(placed.entry, placed.piece, checksums);
        contents->total_bytes += placed.piece->size;
        checksums += hc_ceil_div(placed.piece->size, HC_BLOCK_BYTES);
    }
    return H5CKPT_OK;
}

void hc_contents_free(struct hc_contents *contents)
{
    hc_layout_release(contents->layout);
    free(contents->writes);
    free(contents->checksums);
    *contents = (struct hc_contents){0};
}

static h5ckpt_status write_tensors(const struct hc_contents *contents, const struct hc_output *output, int fd,
                                   const struct hc_publication *publication, struct hc_meter *meter,
                                   h5ckpt_error **err)
{
    struct hc_sink sink = {fd, output->image.end, !(publication->flags & H5CKPT_SAVE_NO_SYNC)};
    return hc_transfer_write(&contents->source, contents->writes + output->first, output->count, sink, meter,
                             err);
}

/* Writes all that the seal covers, and the header with it. `tables` lie between the tensors and the metadata.
 */
static h5ckpt_status write_sealed(const struct hc_output *output, struct hc_header header,
                                  const h5ckpt_bytes *tables, size_t n_tables, int fd, h5ckpt_error **err)
{
    const struct hc_image *image = &output->image;
    XXH3_state_t *seal = XXH3_createState();
    h5ckpt_status status = seal && XXH3_64bits_reset(seal) == XXH_OK ? H5CKPT_OK : hc_nomem(err);
    if (!status)
        XXH3_64bits_update(seal, image->superblock, sizeof image->superblock);
    uint64_t address = output->data_end;
    for (size_t i = 0; !status && i <= n_tables; i++) {
        h5ckpt_bytes bytes =
            i < n_tables ? tables[i] : (h5ckpt_bytes){image->metadata, image->end - image->start};
        XXH3_64bits_update(seal, bytes.data, bytes.size);
        status = hc_write_bytes(fd, address, bytes.data, bytes.size, err);
        address += bytes.size;
    }
    if (!status) {
        char head[HC_DATA_START];
        header.data_end = output->data_end;
        header.file_size = image->end;
        header.seal = XXH3_64bits_digest(seal);
        hc_header_finish(&header);
        memcpy(head, &header, sizeof header);
        memcpy(head + sizeof header, image->superblock, sizeof image->superblock);
        status = hc_write_bytes(fd, 0, head, sizeof head, err);
    }
    XXH3_freeState(seal);
    return status;
}

h5ckpt_status hc_write_parts(const struct hc_contents *contents, struct hc_publication *publication,
                             struct hc_meter *meter, h5ckpt_error **err)
{
    const struct hc_layout *layout = contents->layout;
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < layout->parts.count; i++) {
        const char *name = layout->part_rows.items[i].name;
        struct hc_header header = {.summary = hc_summary_of(&(struct hc_stamp){0}),
                                   .kind = HC_PART_FILE,
                                   .identity = hc_part_identity(name)};
        int fd;
        status = hc_publish_create_part(publication, name, &fd, err);
        if (status)
            return status;
        status = write_tensors(contents, &layout->parts.items[i], fd, publication, meter, err);
        if (!status)
            status = write_sealed(&layout->parts.items[i], header, NULL, 0, fd, err);
        status = hc_publish_close_file(publication, fd, status, err);
        if (status)
            hc_error_prefix(err, "part %s", name);
    }
    return status;
}

static h5ckpt_status write_index(const struct hc_contents *contents, const struct hc_stamp *stamp, int fd,
                                 h5ckpt_error **err)
{
    const struct hc_layout *layout = contents->layout;
    struct hc_index index = layout->index;
    uint64_t fixed = hc_table_offset(index.counts, HC_TABLE_CHECKSUMS);
    uint64_t changing = hc_table_offset(index.counts, HC_TABLE_COUNT) - fixed;
    char *tables = hc_array(changing, 1);
    if (!tables)
        return hc_nomem(err);
    /* A layout merged from several ranks has no pieces to write; its index came with their checksums. */
    const void *checksums = layout->placed.count ? contents->checksums : index.rows[HC_TABLE_CHECKSUMS];
    index.rows[HC_TABLE_CHECKSUMS] =
        memcpy(tables, checksums, index.counts[HC_TABLE_CHECKSUMS] * sizeof(uint64_t));
    struct hc_header header = {
        .summary = hc_summary_of(stamp), .kind = HC_MAIN_FILE, .identity = layout->token};
    header.summary.features = hc_index_features(&layout->index);
    index.rows[HC_TABLE_SUMMARY] = &header.summary;
    header.summary.checksum = hc_index_checksum(&index);
    memcpy(tables + hc_table_offset(index.counts, HC_TABLE_SUMMARY) - fixed, &header.summary,
           sizeof header.summary);
    memcpy(header.counts, index.counts, sizeof header.counts);
    h5ckpt_status status = write_sealed(
        &layout->main, header, (h5ckpt_bytes[]){{index.rows[0], fixed}, {tables, changing}}, 2, fd, err);
    free(tables);
    return status;
}

h5ckpt_status hc_hdf5_list_references(const struct hc_probe *probe, struct hc_references *references,
                                      h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_header_read(probe->file, 0, &header, &state, err);
    if (!status && state == HC_HEADER_INTACT && header.kind == HC_MAIN_FILE)
        references->token = header.identity;
    return status;
}

h5ckpt_status hc_write_main(const struct hc_contents *contents, const struct hc_stamp *stamp,
                            struct hc_publication *publication, struct hc_meter *meter, h5ckpt_error **err)
{
    h5ckpt_status status =
        write_tensors(contents, &contents->layout->main, publication->fd, publication, meter, err);
    if (!status)
        status = write_index(contents, stamp, publication->fd, err);
    return status ? status : hc_replace_commit(publication, err);
}
