#include "media.h"

#include "faults.h"

#include <hdf5.h>
#include <stdio.h>

h5ckpt_status open_in_memory(const char *path, h5ckpt_file **file, h5ckpt_error **err)
{
    static char bytes[2 * sizeof(struct state)];
    FILE *stream = fopen(path, "rb");
    size_t size = stream ? fread(bytes, 1, sizeof bytes, stream) : 0;
    ARMED_ASSERT(stream && fclose(stream) == 0 && size < sizeof bytes);
    return h5ckpt_open_memory(bytes, size, NULL, file, err);
}

static h5ckpt_status open_stream(void *user, const char *name, void **handle, uint64_t *size)
{
    (void)user;
    if (fault_hits(FAULT_OPEN_CALLBACK))
        return H5CKPT_ERR_IO;
    FILE *stream = fopen(name, "rb");
    if (!stream)
        return H5CKPT_ERR_NOT_FOUND;
    ARMED_ASSERT(fseeko(stream, 0, SEEK_END) == 0);
    *size = (uint64_t)ftello(stream);
    *handle = stream;
    return H5CKPT_OK;
}

/* A read that fails leaves rubbish in the buffer. */
static h5ckpt_status read_stream(void *user, void *stream, uint64_t offset, void *buffer, size_t size)
{
    (void)user;
    memset(buffer, 0x55, size);
    bool is_read = !fault_hits(FAULT_READ_CALLBACK) && fseeko(stream, (off_t)offset, SEEK_SET) == 0 &&
                   fread(buffer, 1, size, stream) == size;
    return is_read ? H5CKPT_OK : H5CKPT_ERR_IO;
}

static void close_stream(void *user, void *stream)
{
    (void)user;
    fclose(stream);
}

h5ckpt_status open_behind_callbacks(const char *path, h5ckpt_file **file, h5ckpt_error **err)
{
    const h5ckpt_storage storage = {sizeof storage, 0, open_stream, read_stream, close_stream};
    return h5ckpt_open_storage(&storage, path, NULL, file, err);
}

/* Makes the object's header go on in a further block. */
static void annotate(hid_t file, const char *name)
{
    static const char text[1000] = "a note";
    hid_t space = H5Screate(H5S_SCALAR), type = H5Tcopy(H5T_C_S1);
    ck_assert_int_ge(H5Tset_size(type, sizeof text), 0);
    hid_t attribute =
        H5Acreate_by_name(file, name, "note", type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    ck_assert_int_ge(H5Awrite(attribute, type, text), 0);
    ck_assert(H5Aclose(attribute) >= 0 && H5Tclose(type) >= 0 && H5Sclose(space) >= 0);
}

/* A `count` of 0 gives a scalar. */
static void write_dataset(hid_t file, const char *name, hid_t type, hsize_t count, const void *values)
{
    hid_t space = count ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR);
    hid_t links = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
    ck_assert_int_ge(H5Pset_create_intermediate_group(links, true), 0);
    if (count == STATE_WEIGHTS)
        ck_assert(H5Pset_chunk(creation, 1, &(hsize_t){count / 3}) >= 0 && H5Pset_deflate(creation, 1) >= 0);
    hid_t dataset = H5Dcreate2(file, name, type, space, links, creation, H5P_DEFAULT);
    ck_assert_int_ge(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), 0);
    ck_assert(H5Dclose(dataset) >= 0 && H5Pclose(creation) >= 0 && H5Pclose(links) >= 0 &&
              H5Sclose(space) >= 0);
}

void write_plain_hdf5(const struct state *state, const char *path)
{
    float bias[STATE_BIASES];
    for (size_t i = 0; i < STATE_BIASES; i++)
        bias[i] = state->bias[i][0];
    hid_t file = H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    write_dataset(file, "version", H5T_NATIVE_INT64, 0, &state->version);
    annotate(file, "version");
    write_dataset(file, "model/fc1/bias", H5T_NATIVE_FLOAT, STATE_BIASES, bias);
    write_dataset(file, "model/fc1/weight", H5T_NATIVE_FLOAT, STATE_WEIGHTS, state->weight);
    annotate(file, "/");
    annotate(file, "model");
    annotate(file, "model/fc1/weight");
    ck_assert_int_ge(H5Fclose(file), 0);
}
