/* The check that a sealed file's tree and index agree. */
#include "common.h"

#include "hdf5/read/scan.h"
#include "storage/backend.h"

#include <sys/stat.h>

TEST_EACH(a_saved_tree_agrees_with_its_index, 2)
{
    save_model(_i);
    OK(hc_hdf5_check_tree(open_file("a.h5"), ERR));
}
END_TEST

#define TENSORS "f['model/fc2/.ATTRIBUTES']"

static const char *const differences[][2] = {
    {"t = " TENSORS "; t.move('bias', 'x'); t.move('tied', 'bias'); t.move('x', 'tied')", "tensor 'tied'"},
    {"f['model'].attrs['node_id'] = 9", "the index has the id 1, the tree 9"},
    {"f['model'].attrs['dtype'] = 'other'", "metadata 'dtype'"},
    {"f['model'].attrs['more'] = 'text'", "3 metadata items, the tree 4"},
    {"f.create_group('model/more')", "2 links, the tree 3"},
    {"f.move('model/fc2', 'model/fc3')", "no hard link 'fc2'"},
    {"del f['model/fc1/owner']; f['model/fc1/owner'] = f['/']", "does not lead to node 1"},
    {"del f['model/fc1/owner']; f['model/fc1/owner'] = h5py.SoftLink('/model')", "no hard link 'owner'"},
    {TENSORS "['more'] = 1", "2 links in .ATTRIBUTES, the tree 3"},
    {"t = " TENSORS "; del t['bias']; t['bias'] = np.zeros(2, 'i4')", "f32[2] of 8 bytes, the tree i32[2]"},
    {"t = f['model/fc1/.ATTRIBUTES']; del t['bias']; t['bias'] = np.zeros(2, 'f4')", "ties it to"},
    {"t = f['.CHECKPOINT']; t['x'] = t['dims'][...]; del t['dims']; t.move('x', 'dims')", "'dims'"},
};

/* The file is edited after its catalog was read, as if the edit had been sealed. The first edit is also
 * made to a file with parts. */
TEST_EACH(the_first_difference_is_named, COUNT(differences) + 1)
{
    size_t i = _i % COUNT(differences);
    save_model(i != (size_t)_i);
    h5ckpt_file *file = open_file("a.h5");
    with_h5py("r+", differences[i][0]);
    struct stat about;
    ck_assert_int_eq(stat("a.h5", &about), 0);
    file->store->files.items[0].size = (uint64_t)about.st_size;
    FAILS(H5CKPT_ERR_FORMAT, hc_hdf5_check_tree(file, ERR), differences[i][1]);
}
END_TEST
