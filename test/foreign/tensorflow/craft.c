#include "craft.h"

#include <snappy-c.h>

static h5ckpt_bytes added_rows, added_data;

h5ckpt_bytes join_bytes(const h5ckpt_bytes *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    char *bytes = scratch(size);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].size) {
        if (parts[i].size)
            memcpy(bytes + at, parts[i].data, parts[i].size);
    }
    return (h5ckpt_bytes){bytes, size};
}

h5ckpt_bytes varint(uint64_t value)
{
    uint8_t *bytes = scratch(10);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size] = (uint8_t)value;
    return (h5ckpt_bytes){bytes, size + 1};
}

h5ckpt_bytes little32(uint32_t value)
{
    return (h5ckpt_bytes){memcpy(scratch(sizeof value), &value, sizeof value), sizeof value};
}

static h5ckpt_bytes ordered32(uint32_t value, bool big_endian)
{
    return little32(big_endian ? __builtin_bswap32(value) : value);
}

uint32_t masked_crc(h5ckpt_bytes bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= ((const uint8_t *)bytes.data)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    return (~crc >> 15 | ~crc << 17) + 0xa282ead8;
}

h5ckpt_bytes number(unsigned field, uint64_t value)
{
    return JOIN(varint(field << 3), varint(value));
}

h5ckpt_bytes nested(unsigned field, h5ckpt_bytes content)
{
    return JOIN(varint(field << 3 | 2), varint(content.size), content);
}

static h5ckpt_bytes text(unsigned field, const char *content)
{
    return nested(field, (h5ckpt_bytes){content, strlen(content)});
}

h5ckpt_bytes typed(unsigned dtype, size_t rank, const uint64_t *shape)
{
    h5ckpt_bytes axes = {0};
    for (size_t axis = 0; axis < rank; axis++)
        axes = JOIN(axes, nested(2, number(1, shape[axis])));
    return JOIN(number(1, dtype), nested(2, axes));
}

h5ckpt_bytes store(h5ckpt_bytes bytes, h5ckpt_bytes covered_by_crc)
{
    size_t offset = added_data.size;
    added_data = JOIN(added_data, bytes);
    return JOIN(number(4, offset), number(5, bytes.size), varint(6 << 3 | 5),
                little32(masked_crc(covered_by_crc)));
}

h5ckpt_bytes store_strings(const h5ckpt_bytes *strings, size_t count, bool big_endian)
{
    h5ckpt_bytes *varints = scratch(count * sizeof *varints), *words = scratch(count * sizeof *words);
    for (size_t i = 0; i < count; i++) {
        varints[i] = varint(strings[i].size);
        words[i] = ordered32((uint32_t)strings[i].size, big_endian);
    }
    h5ckpt_bytes lengths = join_bytes(words, count);
    h5ckpt_bytes rest = JOIN(ordered32(masked_crc(lengths), big_endian), join_bytes(strings, count));
    return store(JOIN(join_bytes(varints, count), rest), JOIN(lengths, rest));
}

h5ckpt_bytes slice(uint64_t start, uint64_t length)
{
    return nested(7, nested(1, JOIN(number(1, start), number(2, length))));
}

h5ckpt_bytes scalar(float value)
{
    h5ckpt_bytes bytes = {&value, sizeof value};
    return JOIN(typed(TF_F32, 0, NULL), store(bytes, bytes));
}

h5ckpt_bytes child(const char *name, uint64_t id)
{
    return nested(1, JOIN(number(1, id), text(2, name)));
}

h5ckpt_bytes attribute(const char *name, const char *key)
{
    return nested(2, JOIN(text(1, name), text(3, key)));
}

h5ckpt_bytes slot(const char *name, uint64_t variable, uint64_t id)
{
    return nested(3, JOIN(number(1, variable), text(2, name), number(3, id)));
}

static h5ckpt_bytes row(h5ckpt_bytes key, h5ckpt_bytes value)
{
    return JOIN(varint(0), varint(key.size), varint(value.size), key, value);
}

void add_row(h5ckpt_bytes key, h5ckpt_bytes value)
{
    added_rows = JOIN(added_rows, row(key, value));
}

void add_header(void)
{
    add_row(RAW(""), number(1, 1));
}

void add_graph(h5ckpt_bytes objects)
{
    add_row(RAW("_CHECKPOINTABLE_OBJECT_GRAPH"),
            JOIN(typed(TF_STRING, 0, NULL), store_strings(&objects, 1, false)));
}

h5ckpt_bytes with_restarts(h5ckpt_bytes rows)
{
    return JOIN(rows, little32(0), little32(1));
}

h5ckpt_bytes with_trailer(h5ckpt_bytes content, uint8_t compression)
{
    h5ckpt_bytes covered = JOIN(content, {&compression, 1});
    return JOIN(covered, little32(masked_crc(covered)));
}

void write_index(h5ckpt_bytes block, size_t times)
{
    h5ckpt_bytes places = {0};
    for (size_t i = 0; i < times; i++)
        places = JOIN(places, row(RAW("\xff"), JOIN(varint(0), varint(block.size - 5))));
    h5ckpt_bytes last = with_trailer(with_restarts(places), 0);
    h5ckpt_bytes handles = JOIN(varint(0), varint(0), varint(block.size), varint(last.size - 5));
    h5ckpt_bytes index =
        JOIN(block, last, handles, {scratch(40), 40 - handles.size}, RAW("\x57\xfb\x80\x8b\x24\x75\x47\xdb"));
    write_file("ckpt.index", index.data, index.size);
}

void write_checkpoint(void)
{
    write_checkpoint_as(false);
}

void write_checkpoint_as(bool is_compressed)
{
    h5ckpt_bytes block = with_restarts(added_rows);
    size_t size = snappy_max_compressed_length(block.size);
    char *packed = scratch(size);
    ck_assert_int_eq(snappy_compress(block.data, block.size, packed, &size), SNAPPY_OK);
    write_index(with_trailer(is_compressed ? (h5ckpt_bytes){packed, size} : block, is_compressed), 1);
    write_file("ckpt.data-00000-of-00001", JOIN(added_data).data, added_data.size);
    added_rows = added_data = (h5ckpt_bytes){0};
}

h5ckpt_status try_open(const char *path)
{
    h5ckpt_file *file;
    h5ckpt_status status = h5ckpt_open(path, NULL, &file, ERR);
    h5ckpt_close(file);
    return status;
}

float read_scalar(h5ckpt_file *file, const char *key)
{
    float value = -1;
    OK(h5ckpt_read(file, key, H5CKPT_F32, &value, 0, NULL, ERR));
    return value;
}
