#include "model_folder.h"

#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct folder {
    const char *prefix; /* its path, with a slash at the end */
    const struct side_files *files;
    char **staged; /* by side file: the temporary that waits to be renamed, or NULL */
    char **made;   /* the folders that were made, outermost first, up to a NULL */
    writer write_weights;
    void *context;
};

bool is_model_folder(const char *path, const struct output_options *options)
{
    struct stat about;
    return options->save.format == H5CKPT_FORMAT_SAFETENSORS && *path && !is_stream(path) &&
           (path[strlen(path) - 1] == '/' || (stat(path, &about) == 0 && S_ISDIR(about.st_mode)));
}

static bool fail(const char *action, const char *prefix, const char *name)
{
    complain("cannot %s %s%s: %s", action, prefix, name, strerror(errno));
    return false;
}

/* The mode is 0 if nothing is there. A link is not followed, since it is the link that is replaced. */
static struct stat examine(const struct folder *folder, const char *name)
{
    struct stat about;
    char *path = text_format("%s%s", folder->prefix, name);
    if (lstat(path, &about) != 0)
        about = (struct stat){0};
    free(path);
    return about;
}

static bool holds_a_model(const struct folder *folder)
{
    static const char *const signs[] = {"config.json", "adapter_config.json", "model.safetensors",
                                        "model.safetensors.index.json"};
    bool has_sign = false;
    for (size_t i = 0; i < COUNT(signs); i++)
        has_sign |= examine(folder, signs[i]).st_mode != 0;
    return has_sign;
}

/* A model's side files go with it. In any other folder, a README.md or a script is someone's own work. */
static bool may_replace_side_files(const struct folder *folder)
{
    bool is_models = holds_a_model(folder);
    for (size_t i = 0; i < folder->files->count; i++) {
        const char *name = folder->files->items[i].name;
        mode_t mode = examine(folder, name).st_mode;
        if (mode && !(is_models && (S_ISREG(mode) || S_ISLNK(mode)))) {
            complain("%s%s is in the way, and %s; export to another folder", folder->prefix, name,
                     is_models ? "is no file" : "the folder is no model's");
            return false;
        }
    }
    return true;
}

static bool sync_folder(const char *prefix, const char *name)
{
    char *path = text_format("%s%s", prefix, name);
    int fd = open(path, O_RDONLY | O_DIRECTORY);
    /* Some file systems cannot sync a folder, and a folder may be written to without being read. */
    bool is_synced =
        (fd >= 0 && fsync(fd) == 0) || errno == EINVAL || errno == EACCES || fail("sync", path, "");
    if (fd >= 0)
        close(fd);
    free(path);
    return is_synced;
}

static bool make_folders(struct folder *folder)
{
    char **next = folder->made;
    for (const char *slash = folder->prefix; (slash = strchr(slash + 1, '/'));) {
        char *path = text_format("%.*s", (int)(slash - folder->prefix), folder->prefix);
        bool is_made = mkdir(path, 0777) == 0;
        bool is_there = is_made ? sync_folder(path, "/..") : errno == EEXIST || fail("make", path, "");
        if (is_made)
            *next++ = path;
        else
            free(path);
        if (!is_there)
            return false;
    }
    return true;
}

static bool copy_stream(FILE *from, FILE *to)
{
    char buffer[1 << 16];
    while (!feof(from) && !ferror(from) && !ferror(to)) {
        size_t size = fread(buffer, 1, sizeof buffer, from);
        fwrite(buffer, 1, size, to);
    }
    return !ferror(from) && !ferror(to);
}

/* A file keeps the mode of the one that it replaces. A copy is no more open than its source. */
static mode_t mode_for(const struct folder *folder, const struct side_file *file)
{
    struct stat old = examine(folder, file->name), source;
    mode_t mask = umask(0);
    umask(mask);
    if (S_ISREG(old.st_mode))
        return old.st_mode & 0777;
    return (file->source && stat(file->source, &source) == 0 ? source.st_mode | S_IWUSR : 0666) & 0666 &
           ~mask;
}

static bool stage(struct folder *folder, size_t i)
{
    const struct side_file *file = &folder->files->items[i];
    FILE *source = file->source ? fopen(file->source, "rb") : NULL;
    if (file->source && !source)
        return fail("read", file->source, "");
    char *path = text_format("%s.h5ckpt-XXXXXX", folder->prefix);
    int fd = mkstemp(path);
    FILE *stream = fd < 0 ? NULL : must_have(fdopen(fd, "wb"));
    bool is_written = stream && (source ? copy_stream(source, stream) : fputs(file->text, stream) >= 0) &&
                      fflush(stream) == 0 && fsync(fd) == 0;
    /* A file system without modes refuses this, and is no worse for it. */
    if (is_written)
        (void)fchmod(fd, mode_for(folder, file));
    int failure = errno;
    if (stream && fclose(stream) != 0 && is_written) {
        failure = errno;
        is_written = false;
    }
    if (source)
        fclose(source);
    if (stream)
        folder->staged[i] = path;
    else
        free(path);
    errno = failure;
    return is_written || fail("write", folder->prefix, file->name);
}

/* As when a folder is converted in place, or both link to one file of a cache. */
static bool is_in_place(const struct folder *folder, const struct side_file *file)
{
    struct stat source, target;
    char *path = text_format("%s%s", folder->prefix, file->name);
    bool is_same = file->source && stat(file->source, &source) == 0 && stat(path, &target) == 0 &&
                   source.st_dev == target.st_dev && source.st_ino == target.st_ino;
    free(path);
    return is_same;
}

static bool put_in_place(struct folder *folder)
{
    for (size_t i = 0; i < folder->files->count; i++) {
        char *path = text_format("%s%s", folder->prefix, folder->files->items[i].name);
        bool is_placed = !folder->staged[i] || rename(folder->staged[i], path) == 0 ||
                         fail("go on after the weights and replace", path, "");
        free(path);
        if (!is_placed)
            return false;
        free(folder->staged[i]);
        folder->staged[i] = NULL;
    }
    return sync_folder(folder->prefix, "");
}

/* A folder that holds the weights is not empty, and so stays. */
static void remove_leftovers(const struct folder *folder)
{
    for (size_t i = 0; i < folder->files->count; i++) {
        if (folder->staged[i])
            unlink(folder->staged[i]);
        free(folder->staged[i]);
    }
    size_t count = 0;
    while (folder->made[count])
        count++;
    while (count--) {
        rmdir(folder->made[count]);
        free(folder->made[count]);
    }
}

/* All of it runs as write_file's writer, so that a signal leaves time to clean up. */
static h5ckpt_status write_folder(void *context, const char *weights, const h5ckpt_save_options *save,
                                  h5ckpt_error **error)
{
    struct folder *folder = context;
    bool is_ready = make_folders(folder);
    for (size_t i = 0; is_ready && i < folder->files->count; i++)
        is_ready = is_in_place(folder, &folder->files->items[i]) || stage(folder, i);
    h5ckpt_status status =
        is_ready ? folder->write_weights(folder->context, weights, save, error) : H5CKPT_ERR_IO;
    if (!status && !put_in_place(folder))
        status = H5CKPT_ERR_IO;
    remove_leftovers(folder);
    return status;
}

enum outcome write_model_folder(const char *path, const struct side_files *files, h5ckpt_save_options save,
                                const char *activity, writer write, void *context)
{
    if (files->count > MOST_SIDE_FILES) {
        complain("%s would get more than %d files beside the weights; export to a file", path,
                 MOST_SIDE_FILES);
        return TROUBLE;
    }
    char *prefix = text_format("%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/");
    struct folder folder = {
        prefix, files,  allocate(files->count, sizeof(char *)), allocate(strlen(prefix), sizeof(char *)),
        write,  context};
    /* With an adapter's configuration, transformers and PEFT look for another name. */
    bool is_adapter = side_files_have(files, "adapter_config.json") && !side_files_have(files, "config.json");
    char *weights = text_format("%s%smodel.safetensors", prefix, is_adapter ? "adapter_" : "");
    enum outcome outcome = may_replace_side_files(&folder)
                               ? write_file(weights, save, activity, write_folder, &folder)
                               : TROUBLE;
    if (!outcome && !is_adapter && !examine(&folder, "config.json").st_mode)
        complain("note: %s has no config.json, which transformers needs (--attach FILE adds one)", path);
    free(weights);
    free(folder.made);
    free(folder.staged);
    free(prefix);
    return outcome;
}
