#include "storage/file.h"

#include "base/error.h"
#include "base/path.h"
#include "base/system.h"
#include "storage/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

h5ckpt_status hc_file_new(const char *path, h5ckpt_file **out, h5ckpt_error **err)
{
    h5ckpt_file *file = hc_array(1, sizeof *file);
    if (!file || pthread_mutex_init(&file->lock, NULL) != 0) {
        free(file);
        return hc_nomem(err);
    }
    h5ckpt_status status = hc_catalog_init(&file->catalog, HC_OF_FILE, err);
    if (status) {
        pthread_mutex_destroy(&file->lock);
        free(file);
        return status;
    }
    file->path = hc_arena_string(hc_catalog_arena(&file->catalog), path);
    if (!file->path) {
        h5ckpt_close(file);
        return hc_nomem(err);
    }
    *out = file;
    return H5CKPT_OK;
}

void h5ckpt_close(h5ckpt_file *file)
{
    if (!file)
        return;
    if (file->free_format_state)
        file->free_format_state(file->format_state);
    for (size_t i = 0; i < file->files.count; i++) {
        struct hc_stored_file *stored = &file->files.items[i];
        if (stored->mapping)
            munmap(stored->mapping, stored->size);
        if (stored->fd >= 0)
            close(stored->fd);
    }
    for (size_t i = 0; i < file->holdings.count; i++) {
        free(file->holdings.items[i].allocations[0]);
        free(file->holdings.items[i].allocations[1]);
    }
    free(file->holdings.items);
    free(file->files.items);
    hc_map_free(&file->held);
    hc_map_free(&file->source_keys);
    hc_catalog_free(&file->catalog);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

static h5ckpt_status open_regular(int folder, const char *path, int *fd, struct stat *about,
                                  h5ckpt_error **err)
{
    int failure = hc_open_to_read(folder, path, fd);
    if (failure) {
        hc_error_set(err, failure, "cannot open %s", path);
        return failure == ENOENT ? H5CKPT_ERR_NOT_FOUND : H5CKPT_ERR_IO;
    }
    h5ckpt_status status = H5CKPT_OK;
    if (fstat(*fd, about) != 0)
        status = hc_fail_errno(err, errno, "cannot examine %s", path);
    else if (!S_ISREG(about->st_mode))
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "%s is not a regular file", path);
    if (status)
        close(*fd);
    return status;
}

/* An open descriptor keeps a part readable after it is deleted, but the upper half of the process's
 * descriptors is left to the host. */
static bool may_keep(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

/* A file that is opened for each read must still be found after a chdir(). */
static h5ckpt_status let_go(h5ckpt_file *file, struct hc_stored_file *stored, h5ckpt_error **err)
{
    close(stored->fd);
    stored->fd = -1;
    char absolute[PATH_MAX];
    if (!realpath(stored->path, absolute))
        return H5CKPT_OK;
    char *copy = hc_arena_string(hc_catalog_arena(&file->catalog), absolute);
    if (!copy)
        return hc_nomem(err);
    stored->path = copy;
    return H5CKPT_OK;
}

h5ckpt_status hc_file_add(h5ckpt_file *file, const char *path, h5ckpt_error **err)
{
    return hc_file_add_at(file, AT_FDCWD, path, err);
}

h5ckpt_status hc_file_add_at(h5ckpt_file *file, int folder, const char *path, h5ckpt_error **err)
{
    char *copy = hc_arena_string(hc_catalog_arena(&file->catalog), path);
    if (!copy || !HC_RESERVE(&file->files, file->files.count + 1))
        return hc_nomem(err);
    int fd;
    struct stat about;
    h5ckpt_status status = open_regular(folder, path, &fd, &about, err);
    if (status)
        return status;
    struct hc_stored_file *stored = &file->files.items[file->files.count++];
    *stored = (struct hc_stored_file){copy,         fd,           (uint64_t)about.st_size,
                                      about.st_dev, about.st_ino, hc_modified_at(&about)};
    return stored == file->files.items || may_keep(fd) ? H5CKPT_OK : let_go(file, stored, err);
}

static bool stays_in_folder(const char *name)
{
    if (name[0] == '/' || name[0] == '\0')
        return false;
    for (struct hc_segment segment; hc_path_next(&name, &segment);) {
        if (hc_segment_is(segment, ".."))
            return false;
    }
    return true;
}

/* Hugging Face's cache links each file into a flat store, so siblings are beside the link; a link such as
 * "latest.h5" has them beside its target. */
static char *find_sibling(const char *main_path, const char *name)
{
    char *near_link = hc_path_beside(main_path, name);
    if (!near_link || access(near_link, F_OK) == 0)
        return near_link;
    char target[PATH_MAX];
    if (!realpath(main_path, target))
        return near_link;
    char *near_target = hc_path_beside(target, name);
    if (near_target && access(near_target, F_OK) != 0) {
        free(near_target);
        return near_link;
    }
    free(near_link);
    return near_target;
}

/* Only a main file can be "not found"; without any other, the checkpoint is damaged. */
static h5ckpt_status blame_absence(h5ckpt_status status, h5ckpt_error **err)
{
    if (status != H5CKPT_ERR_NOT_FOUND)
        return status;
    hc_error_prefix(err, "a part is missing");
    return H5CKPT_ERR_CHECKSUM;
}

h5ckpt_status hc_file_add_sibling(h5ckpt_file *file, const char *name, uint32_t *number, h5ckpt_error **err)
{
    if (!stays_in_folder(name))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "the path '%s' leaves the checkpoint's folder", name);
    char *path = find_sibling(file->files.items[0].path, name);
    *number = (uint32_t)file->files.count;
    h5ckpt_status status = path ? hc_file_add(file, path, err) : hc_nomem(err);
    free(path);
    return blame_absence(status, err);
}

static bool is_same(const struct hc_stored_file *stored, const struct stat *about)
{
    return about->st_dev == stored->device && about->st_ino == stored->inode;
}

static h5ckpt_status borrow_descriptor(const struct hc_stored_file *stored, int *fd, h5ckpt_error **err)
{
    *fd = stored->fd;
    if (*fd >= 0)
        return H5CKPT_OK;
    struct stat about;
    h5ckpt_status status = open_regular(AT_FDCWD, stored->path, fd, &about, err);
    if (status)
        return blame_absence(status, err);
    /* With no descriptor to hold it, a deleted file's inode may have gone to its successor. */
    if (is_same(stored, &about) && hc_modified_at(&about) == stored->modified)
        return H5CKPT_OK;
    close(*fd);
    return hc_fail(err, H5CKPT_ERR_CHECKSUM, "%s was replaced or changed after it was opened", stored->path);
}

static void return_descriptor(const struct hc_stored_file *stored, int fd)
{
    if (fd != stored->fd)
        close(fd);
}

h5ckpt_status hc_file_read(const h5ckpt_file *file, uint32_t number, uint64_t offset, void *buffer,
                           size_t size, h5ckpt_error **err)
{
    const struct hc_stored_file *stored = &file->files.items[number];
    int fd;
    h5ckpt_status status = borrow_descriptor(stored, &fd, err);
    if (status)
        return status;
    size_t got = 0;
    int failure = offset > stored->size ? 0 : hc_read_at(fd, offset, buffer, size, &got);
    return_descriptor(stored, fd);
    if (failure)
        return hc_fail_errno(err, failure, "cannot read %s", stored->path);
    if (got < size)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "%s is truncated: expected %zu bytes at %" PRIu64 ", found %zu", stored->path, size,
                       offset, got);
    return H5CKPT_OK;
}

h5ckpt_status hc_file_map(h5ckpt_file *file, uint32_t number, const char **bytes, h5ckpt_error **err)
{
    struct hc_stored_file *stored = &file->files.items[number];
    if (!stored->mapping) {
        int fd;
        h5ckpt_status status = borrow_descriptor(stored, &fd, err);
        if (status)
            return status;
        void *mapping = mmap(NULL, stored->size, PROT_READ, MAP_SHARED, fd, 0);
        int failure = errno;
        return_descriptor(stored, fd);
        if (mapping == MAP_FAILED)
            return hc_fail_errno(err, failure, "cannot map %s", stored->path);
        stored->mapping = mapping;
    }
    *bytes = stored->mapping;
    return H5CKPT_OK;
}

bool hc_file_was_replaced(const h5ckpt_file *file)
{
    struct stat about;
    return file->files.count &&
           (stat(file->files.items[0].path, &about) != 0 || !is_same(file->files.items, &about));
}

bool hc_file_includes(const h5ckpt_file *file, dev_t device, ino_t inode)
{
    for (size_t i = 0; i < file->files.count; i++) {
        if (file->files.items[i].device == device && file->files.items[i].inode == inode)
            return true;
    }
    return false;
}

h5ckpt_format h5ckpt_file_format(const h5ckpt_file *file)
{
    return file ? file->format : H5CKPT_FORMAT_AUTO;
}

const char *h5ckpt_file_changes(const h5ckpt_file *file)
{
    return file ? file->changes : NULL;
}

bool h5ckpt_file_step(const h5ckpt_file *file, int64_t *step)
{
    if (file && file->stamp.has_step && step)
        *step = file->stamp.step;
    return file && file->stamp.has_step;
}

bool h5ckpt_file_metric(const h5ckpt_file *file, double *metric)
{
    if (file && file->stamp.has_metric && metric)
        *metric = file->stamp.metric;
    return file && file->stamp.has_metric;
}

uint64_t h5ckpt_file_size(const h5ckpt_file *file)
{
    uint64_t size = 0;
    for (size_t i = 0; file && i < file->files.count; i++)
        size += file->files.items[i].size;
    return size;
}

size_t h5ckpt_file_node_count(const h5ckpt_file *file)
{
    return file ? file->catalog.nodes.count : 0;
}

const h5ckpt_node *h5ckpt_file_node(const h5ckpt_file *file, h5ckpt_id id)
{
    return id >= 0 && (uint64_t)id < h5ckpt_file_node_count(file) ? file->catalog.nodes.items[id] : NULL;
}
