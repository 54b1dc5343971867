#include "model_folder.h"

#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Several files cannot be replaced at once. But nothing loads the folder without its configuration, so that
 * is away from before the weights change until all else is in place. */
struct folder {
    const char *prefix; /* its path, with a slash at the end */
    const struct side_files *files;
    char **staged; /* by side file: the temporary that waits to be renamed, or NULL */
    char **made;   /* the folders that were made, outermost first, up to a NULL */
    writer write_weights;
    void *context;
    const char *config_name;
    char *config, *config_aside; /* paths */
    bool has_changes;            /* in its side files */
    bool is_config_aside;
    const h5ckpt_save_options *save;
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
                                        "model.safetensors.index.json", "adapter_model.safetensors"};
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

static bool changes_file(const struct folder *folder, size_t i)
{
    char *path = text_format("%s%s", folder->prefix, folder->files->items[i].name);
    struct stat about;
    FILE *old = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "rb") : NULL,
         *new = fopen(folder->staged[i], "rb");
    bool differs = !old || !new;
    for (int byte = 0; !differs && byte != EOF;)
        differs = (byte = getc(old)) != getc(new) || ferror(old) || ferror(new);
    if (old)
        fclose(old);
    if (new)
        fclose(new);
    free(path);
    return differs;
}

static bool set_config_aside(struct folder *folder)
{
    if (!folder->has_changes || folder->is_config_aside)
        return true;
    folder->is_config_aside = rename(folder->config, folder->config_aside) == 0;
    return folder->is_config_aside ? sync_folder(folder->prefix, "")
                                   : errno == ENOENT || fail("move", folder->config, "");
}

/* The last bytes are written before the weights are replaced. */
static bool watch_weights(void *user, uint64_t done, uint64_t total)
{
    struct folder *folder = user;
    return folder->save->progress(folder->save->user, done, total) &&
           (done < total || set_config_aside(folder));
}

static bool move(const char *from, const char *to)
{
    return rename(from, to) == 0 || fail("put in place", to, "");
}

static bool put_in_place(struct folder *folder)
{
    const char *config = folder->is_config_aside ? folder->config_aside : NULL;
    for (size_t i = 0; i < folder->files->count; i++) {
        const char *name = folder->files->items[i].name;
        if (!folder->staged[i])
            continue;
        if (!strcmp(name, folder->config_name)) {
            config = folder->staged[i];
            continue;
        }
        char *path = text_format("%s%s", folder->prefix, name);
        bool is_placed = move(folder->staged[i], path);
        free(path);
        if (!is_placed)
            return false;
        free(folder->staged[i]);
        folder->staged[i] = NULL;
    }
    if (config && !(sync_folder(folder->prefix, "") && move(config, folder->config)))
        return false;
    /* Also one that a kill has left. */
    if (config)
        unlink(folder->config_aside);
    folder->is_config_aside = false;
    return sync_folder(folder->prefix, "");
}

/* Of the file by which the weights open; 0 if there is none. */
static ino_t inode_of_weights(const char *weights)
{
    struct stat about;
    char *index = text_format("%s.index.json", weights);
    bool is_there = stat(weights, &about) == 0 || stat(index, &about) == 0;
    free(index);
    return is_there ? about.st_ino : 0;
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
    for (size_t i = 0; is_ready && !folder->has_changes && i < folder->files->count; i++)
        folder->has_changes = folder->staged[i] && changes_file(folder, i);
    folder->save = save;
    h5ckpt_save_options watched = *save;
    watched.progress = watch_weights;
    watched.user = folder;
    ino_t old_weights = inode_of_weights(weights);
    h5ckpt_status status =
        is_ready ? folder->write_weights(folder->context, weights, &watched, error) : H5CKPT_ERR_IO;
    if (!status && !put_in_place(folder))
        status = H5CKPT_ERR_IO;
    if (folder->is_config_aside &&
        !(inode_of_weights(weights) == old_weights && move(folder->config_aside, folder->config)))
        complain("the old configuration is now %s", folder->config_aside);
    remove_leftovers(folder);
    return status;
}

enum outcome write_model_folder(const char *path, const struct side_files *files, h5ckpt_save_options save,
                                const char *activity, writer write, void *context)
{
    if (is_url(path)) {
        complain("a model's folder, with its side files, can only be made on disk; for the weights alone, "
                 "end the URL with model.safetensors");
        return TROUBLE;
    }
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
    folder.config_name = is_adapter ? "adapter_config.json" : "config.json";
    folder.config = text_format("%s%s", prefix, folder.config_name);
    folder.config_aside = text_format("%s.h5ckpt-old", folder.config);
    enum outcome outcome = may_replace_side_files(&folder)
                               ? write_file(weights, save, activity, write_folder, &folder)
                               : TROUBLE;
    if (!outcome && !is_adapter && !examine(&folder, "config.json").st_mode)
        complain("note: %s has no config.json, which transformers needs (--attach FILE adds one)", path);
    free(folder.config_aside);
    free(folder.config);
    free(weights);
    free(folder.made);
    free(folder.staged);
    free(prefix);
    return outcome;
}
