#include "storage/file.h"

#include "base/error.h"
#include "base/path.h"
#include "storage/backend.h"
#include "storage/guard.h"
#include "storage/url.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* One allocation, so that a file never lacks its store. */
struct file_with_store {
    h5ckpt_file file;
    struct hc_store store;
};

static h5ckpt_file *file_new(struct hc_storage storage)
{
    struct file_with_store *both = hc_array(1, sizeof *both);
    if (!both)
        return NULL;
    *both = (struct file_with_store){.file = {.store = &both->store, .lock = PTHREAD_MUTEX_INITIALIZER},
                                     .store = {storage, .callback_lock = PTHREAD_MUTEX_INITIALIZER,
                                               .cache_lock = PTHREAD_MUTEX_INITIALIZER,
                                               .opening_lock = PTHREAD_MUTEX_INITIALIZER}};
    if (!hc_catalog_init(&both->file.catalog, HC_OF_FILE, NULL))
        return &both->file;
    free(both);
    return NULL;
}

static void close_stored(struct hc_store *store, struct hc_stored_file *stored)
{
    if (store->storage.backend->close && !stored->is_only_listed)
        store->storage.backend->close(store, stored);
}

void h5ckpt_close(h5ckpt_file *file)
{
    if (!file || file->more_references-- > 0)
        return;
    if (file->free_format_state)
        file->free_format_state(file->format_state);
    struct hc_store *store = file->store;
    for (size_t i = 0; i < store->files.count; i++) {
        close_stored(store, &store->files.items[i]);
        free(store->files.items[i].block_hashes);
    }
    free(store->files.items);
    free(file->left_out.items);
    hc_arena_free(&store->names);
    pthread_mutex_destroy(&store->callback_lock);
    pthread_mutex_destroy(&store->cache_lock);
    pthread_mutex_destroy(&store->opening_lock);
    hc_cache_free(&store->cache);
    free(store->window.unpacked);
    for (size_t i = 0; i < file->cached_tensors.count; i++) {
        free(file->cached_tensors.items[i].allocations[0]);
        free(file->cached_tensors.items[i].allocations[1]);
    }
    free(file->cached_tensors.items);
    hc_map_free(&file->cache_positions);
    hc_map_free(&file->writable_starts);
    hc_map_free(&file->source_keys);
    hc_catalog_free(&file->catalog);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

/* A clone without Git LFS has a few lines of text in place of each large file. */
static h5ckpt_status refuse_lfs_pointer(struct hc_store *store, const struct hc_stored_file *stored,
                                        h5ckpt_error **err)
{
    enum { SHORTEST = 120, LONGEST = 200 };
    char text[LONGEST + 1] = "";
    if (stored->size < SHORTEST || stored->size > LONGEST)
        return H5CKPT_OK;
    h5ckpt_status status = store->storage.backend->read(store, stored, 0, text, stored->size, err);
    if (status || fnmatch("version https://git-lfs.github.com/spec/*oid sha256:*size *", text, 0) != 0)
        return status;
    return hc_fail(err, H5CKPT_ERR_FORMAT, "%s is a Git LFS pointer, not the file itself; run `git lfs pull`",
                   stored->name);
}

static h5ckpt_status open_stored(struct hc_store *store, const char *name, struct hc_stored_file *stored,
                                 h5ckpt_error **err)
{
    *stored = (struct hc_stored_file){name ? hc_arena_string(&store->names, name) : NULL};
    h5ckpt_status status = stored->name ? store->storage.backend->open(store, stored, err) : hc_nomem(err);
    if (!status && (status = refuse_lfs_pointer(store, stored, err)))
        close_stored(store, stored);
    return status;
}

static h5ckpt_status add_opened(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    if (!HC_APPEND(&store->files, *stored)) {
        close_stored(store, stored);
        return hc_nomem(err);
    }
    store->total_size += stored->size;
    return H5CKPT_OK;
}

/* Names get into messages, so only the storage keeps the secrets of a URL. False if memory ran out. */
static bool name_file(h5ckpt_file *file, const char *name)
{
    struct hc_storage *storage = &file->store->storage;
    struct hc_arena *names = &file->store->names;
    if (storage->backend != &hc_web_backend)
        return (file->path = hc_arena_string(names, name));
    storage->given_url = hc_arena_string(names, storage->given_url ? storage->given_url : name);
    return storage->given_url && (file->path = hc_arena_string(names, hc_public_name(name).text));
}

h5ckpt_status hc_file_open(const struct hc_storage *folder, const char *name, h5ckpt_file **out,
                           h5ckpt_error **err)
{
    *out = file_new(folder ? *folder : *hc_storage_of(name));
    struct hc_store *store = *out ? (*out)->store : NULL;
    if (!store || !name_file(*out, name))
        return hc_nomem(err);
    struct hc_stored_file stored;
    h5ckpt_status status = open_stored(store, (*out)->path, &stored, err);
    return status ? status : add_opened(store, &stored, err);
}

h5ckpt_status hc_file_leave_out(h5ckpt_file *file, struct hc_problem problem, h5ckpt_error **err,
                                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    problem.message = hc_arena_vprintable(hc_catalog_arena(&file->catalog), format, arguments);
    va_end(arguments);
    return problem.message && HC_APPEND(&file->left_out, problem) ? H5CKPT_OK : hc_nomem(err);
}

void hc_file_assign_left_out(h5ckpt_file *file, size_t first, const h5ckpt_node *node,
                             const h5ckpt_entry *entry)
{
    for (size_t i = first; i < file->left_out.count; i++) {
        file->left_out.items[i].node = node;
        file->left_out.items[i].entry = entry;
    }
}

/* How another file's path follows from the main one's. */
struct relation {
    const char *name;        /* in the same folder, or with `main_ending` the ending in place of that */
    const char *main_ending; /* NULL for a name */
};

static h5ckpt_status open_related_to(struct hc_store *store, const char *main_path, struct relation relation,
                                     struct hc_stored_file *stored, h5ckpt_error **err)
{
    size_t kept = relation.main_ending ? strlen(main_path) : hc_folder_length(main_path);
    if (relation.main_ending && hc_ends_with(main_path, relation.main_ending))
        kept -= strlen(relation.main_ending);
    char *path = store->storage.given_url ? hc_url_continued(main_path, kept, relation.name)
                                          : hc_format("%.*s%s", (int)kept, main_path, relation.name);
    h5ckpt_status status = open_stored(store, path, stored, err);
    free(path);
    return status;
}

/* Hugging Face's cache links each file into a flat store, so siblings are beside the link; a link such as
 * "latest.h5" has them beside its target. */
static h5ckpt_status find_related(struct hc_store *store, struct relation relation,
                                  struct hc_stored_file *stored, h5ckpt_error **err)
{
    const struct hc_backend *backend = store->storage.backend;
    h5ckpt_error *near_link = NULL, *near_target = NULL;
    h5ckpt_status status = open_related_to(store, store->files.items->name, relation, stored, &near_link);
    char target[PATH_MAX];
    if (status == H5CKPT_ERR_NOT_FOUND && backend->resolve && backend->resolve(store->files.items, target))
        status = open_related_to(store, target, relation, stored, &near_target);
    hc_error_move(status == H5CKPT_ERR_NOT_FOUND ? NULL : err, near_target);
    hc_error_move(status ? err : NULL, near_link);
    return status;
}

/* Only a main file can be "not found"; without any other, the checkpoint is damaged. */
static h5ckpt_status open_related(struct hc_store *store, struct relation relation,
                                  struct hc_stored_file *stored, h5ckpt_error **err)
{
    h5ckpt_status status = find_related(store, relation, stored, err);
    if (status != H5CKPT_ERR_NOT_FOUND)
        return status;
    hc_error_prefix(err, "a part is missing");
    return H5CKPT_ERR_CHECKSUM;
}

static h5ckpt_status add_related(struct hc_store *store, struct relation relation, uint32_t *number,
                                 h5ckpt_error **err)
{
    struct hc_stored_file stored;
    *number = (uint32_t)store->files.count;
    h5ckpt_status status = open_related(store, relation, &stored, err);
    return status ? status : add_opened(store, &stored, err);
}

h5ckpt_status hc_file_add_sibling(h5ckpt_file *file, const char *name, uint32_t *number, h5ckpt_error **err)
{
    /* Callbacks get one spelling for each file. */
    struct hc_text plain = {0};
    bool leaves = name[0] == '/' || name[0] == '\0';
    struct hc_segment segment;
    for (const char *rest = name; hc_path_next(&rest, &segment);) {
        leaves |= hc_segment_is(segment, "..");
        hc_text_printf(&plain, "%s%.*s", plain.length ? "/" : "", (int)segment.length, segment.text);
    }
    h5ckpt_status status = plain.failed ? hc_nomem(err) : H5CKPT_OK;
    if (leaves)
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "the path '%s' leaves the checkpoint's folder", name);
    if (!status)
        status = add_related(file->store, (struct relation){plain.length ? plain.data : name}, number, err);
    hc_text_free(&plain);
    return status;
}

h5ckpt_status hc_file_list_sibling(h5ckpt_file *file, const char *name, h5ckpt_error **err)
{
    struct hc_stored_file listed = {hc_arena_string(&file->store->names, name), .is_only_listed = true};
    return listed.name && HC_APPEND(&file->store->files, listed) ? H5CKPT_OK : hc_nomem(err);
}

h5ckpt_status hc_file_open_listed(h5ckpt_file *file, uint32_t number, h5ckpt_error **err)
{
    struct hc_store *store = file->store;
    uint32_t last;
    h5ckpt_status status = hc_file_add_sibling(file, store->files.items[number].name, &last, err);
    if (!status)
        store->files.items[number] = store->files.items[--store->files.count];
    return status;
}

h5ckpt_status hc_file_lacks_listed(const h5ckpt_file *file, uint32_t number, bool *is_missing,
                                   h5ckpt_error **err)
{
    const struct hc_stored_file *listed = &file->store->files.items[number];
    *is_missing = false;
    if (!listed->is_only_listed)
        return H5CKPT_OK;
    struct hc_stored_file opened;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = find_related(file->store, (struct relation){listed->name}, &opened, &error);
    if (!status)
        close_stored(file->store, &opened);
    *is_missing = status == H5CKPT_ERR_NOT_FOUND;
    return hc_error_unless(*is_missing, status, error, err);
}

void hc_file_defer_listed(h5ckpt_file *file, uint32_t number, uint64_t size)
{
    struct hc_store *store = file->store;
    store->files.items[number].size = size;
    store->files.items[number].is_deferred = store->has_deferred = true;
    store->total_size += size;
}

/* Other threads may be reading the size, so it stays as listed even if an edit has made the file longer.
 */
static h5ckpt_status open_deferred(struct hc_store *store, struct hc_stored_file *stored, h5ckpt_error **err)
{
    struct hc_stored_file opened;
    h5ckpt_status status = open_related(store, (struct relation){stored->name}, &opened, err);
    if (status)
        return status;
    if (opened.size < stored->size) {
        close_stored(store, &opened);
        return hc_fail(err, H5CKPT_ERR_CHECKSUM, "part %s: expected %" PRIu64 " bytes, found %" PRIu64,
                       stored->name, stored->size, opened.size);
    }
    stored->name = opened.name;
    stored->identity = opened.identity;
    stored->fd = opened.fd;
    stored->handle = opened.handle;
    stored->is_only_listed = false;
    stored->is_deferred = false;
    return H5CKPT_OK;
}

bool hc_file_has_deferred(const h5ckpt_file *file)
{
    return file->store->has_deferred;
}

h5ckpt_status hc_file_need(const h5ckpt_file *file, uint32_t number, h5ckpt_error **err)
{
    struct hc_stored_file *stored = &file->store->files.items[number];
    if (!stored->is_deferred)
        return H5CKPT_OK;
    pthread_mutex_lock(&file->store->opening_lock);
    h5ckpt_status status = stored->is_deferred ? open_deferred(file->store, stored, err) : H5CKPT_OK;
    pthread_mutex_unlock(&file->store->opening_lock);
    return status;
}

h5ckpt_status hc_file_add_namesake(h5ckpt_file *file, const char *main_ending, const char *ending,
                                   uint32_t *number, h5ckpt_error **err)
{
    return add_related(file->store, (struct relation){ending, main_ending}, number, err);
}

h5ckpt_status hc_file_peek_at_sibling(h5ckpt_file *file, const char *name, void *start, size_t size,
                                      h5ckpt_error **err)
{
    struct hc_store *store = file->store;
    uint32_t number;
    h5ckpt_status status = hc_file_add_sibling(file, name, &number, err);
    if (status)
        return status;
    memset(start, 0, size);
    status = hc_file_read(file, number, 0, start, hc_min(size, hc_stored_size(file, number)), err);
    close_stored(store, &store->files.items[number]);
    store->total_size -= store->files.items[--store->files.count].size;
    return status;
}

h5ckpt_status hc_file_open_apart(const h5ckpt_file *file, uint32_t number, h5ckpt_file **out,
                                 h5ckpt_error **err)
{
    h5ckpt_status status = hc_file_open(&file->store->storage, hc_stored_name(file, number), out, err);
    if (status)
        return status;
    struct hc_identity first = hc_stored_identity(file, number), second = hc_stored_identity(*out, 0);
    return memcmp(&first, &second, sizeof first) != 0
               ? hc_fail(err, H5CKPT_ERR_CHECKSUM, "it changed while it was being opened")
               : H5CKPT_OK;
}

void hc_file_narrow(h5ckpt_file *file, uint64_t start, uint64_t size, char *unpacked)
{
    struct hc_store *store = file->store;
    store->window.is_set = true;
    store->window.start = start;
    store->window.size = size;
    store->window.unpacked = unpacked;
    hc_file_forget_start(file);
}

struct hc_cache *hc_file_lock_cache(const h5ckpt_file *file)
{
    pthread_mutex_lock(&file->store->cache_lock);
    return &file->store->cache;
}

void hc_file_unlock_cache(const h5ckpt_file *file)
{
    pthread_mutex_unlock(&file->store->cache_lock);
}

uint32_t hc_stored_count(const h5ckpt_file *file)
{
    return (uint32_t)file->store->files.count;
}

const char *hc_stored_name(const h5ckpt_file *file, uint32_t number)
{
    return file->store->files.items[number].name;
}

uint64_t hc_stored_size(const h5ckpt_file *file, uint32_t number)
{
    return !number && file->store->window.is_set ? file->store->window.size
                                                 : file->store->files.items[number].size;
}

struct hc_identity hc_stored_identity(const h5ckpt_file *file, uint32_t number)
{
    return file->store->files.items[number].identity;
}

/* Deflate packs at most about 1,000 to 1. */
uint64_t hc_budget_for(const h5ckpt_file *file, uint64_t size)
{
    enum { FLOOR = 256 << 20, PER_STORED_BYTE = 1024 };
    size = hc_min(hc_min(size, file->store->total_size), UINT64_C(1) << 50);
    return hc_max(file->max_bytes, FLOOR + size * PER_STORED_BYTE);
}

uint64_t hc_file_budget(const h5ckpt_file *file)
{
    return hc_budget_for(file, UINT64_MAX);
}

h5ckpt_status hc_file_read(const h5ckpt_file *file, uint32_t number, uint64_t offset, void *buffer,
                           size_t size, h5ckpt_error **err)
{
    struct hc_store *store = file->store;
    const struct hc_stored_file *stored = &store->files.items[number];
    h5ckpt_status status = hc_file_need(file, number, err);
    if (status)
        return status;
    uint64_t end = hc_stored_size(file, number), available = end - hc_min(offset, end);
    if (size > available)
        return hc_fail(err, H5CKPT_ERR_CHECKSUM,
                       "%s is truncated: expected %zu bytes at %" PRIu64 ", found %" PRIu64, stored->name,
                       size, offset, available);
    if (!size)
        return H5CKPT_OK;
    bool is_in_start = offset + size <= store->start_size && !stored->block_hashes;
    const char *at_hand = number ? NULL : is_in_start ? store->start : store->window.unpacked;
    if (!at_hand)
        return hc_guarded_read(store, stored, offset + (number ? 0 : store->window.start), buffer, size, err);
    memcpy(buffer, at_hand + offset, size);
    return H5CKPT_OK;
}

struct hc_pace hc_file_pace(const h5ckpt_file *file, uint64_t size)
{
    const struct hc_store *store = file->store;
    const struct hc_backend *backend = store->storage.backend;
    bool is_direct = backend->prefers_direct && !(file->open_flags & H5CKPT_OPEN_KEEP_CACHED) &&
                     !store->window.is_set && backend->prefers_direct(store, size);
    return is_direct ? HC_DIRECT_PACE : store->pace;
}

h5ckpt_status hc_file_read_paced(const h5ckpt_file *file, struct hc_pace pace, uint32_t number,
                                 uint64_t offset, char *place, size_t size, h5ckpt_error **err)
{
    const struct hc_stored_file *stored = &file->store->files.items[number];
    h5ckpt_status status = hc_file_need(file, number, err);
    if (status ||
        (pace.is_direct && !stored->block_hashes && size <= stored->size - hc_min(offset, stored->size) &&
         file->store->storage.backend->read_direct(stored, offset, place, size)))
        return status;
    return hc_file_read(file, number, offset, place, size, err);
}

h5ckpt_status hc_file_guard(const h5ckpt_file *file, uint32_t number, uint64_t offset, uint64_t size,
                            h5ckpt_error **err)
{
    struct hc_store *store = file->store;
    uint64_t end = hc_stored_size(file, number);
    if (offset >= end || (!number && store->window.unpacked))
        return H5CKPT_OK;
    return hc_guard_range(&store->files.items[number], offset + (number ? 0 : store->window.start),
                          hc_min(size, end - offset), err);
}

bool hc_file_has_path(const h5ckpt_file *file)
{
    return file->store->storage.backend->stat != NULL;
}

bool hc_file_calls_back(const h5ckpt_file *file)
{
    return file->store->storage.callbacks.read != NULL;
}

bool hc_file_needs_calling_thread(const h5ckpt_file *file)
{
    return hc_file_calls_back(file) && !(file->store->storage.callbacks.flags & H5CKPT_STORAGE_CONCURRENT);
}

h5ckpt_status hc_file_cache_start(h5ckpt_file *file, h5ckpt_error **err)
{
    size_t size = hc_min(hc_stored_size(file, 0), HC_CACHED_START);
    h5ckpt_status status = hc_file_read(file, 0, 0, file->store->start, size, err);
    file->store->start_size = status ? 0 : size;
    return status;
}

void hc_file_forget_start(h5ckpt_file *file)
{
    file->store->start_size = 0;
}

h5ckpt_status hc_file_map(h5ckpt_file *file, uint32_t number, const char **bytes, h5ckpt_error **err)
{
    const struct hc_backend *backend = file->store->storage.backend;
    struct hc_stored_file *stored = &file->store->files.items[number];
    bool is_writable = file->open_flags & H5CKPT_OPEN_COPY_ON_WRITE;
    /* Later reads take their bytes from the program's memory or the unpacked copy. */
    if (is_writable && (!backend->map || (!number && file->store->window.unpacked))) {
        *bytes = NULL;
        return H5CKPT_OK;
    }
    h5ckpt_status status = hc_file_need(file, number, err);
    if (!status && !stored->mapping && backend->map)
        status = backend->map(stored, is_writable, err);
    *bytes = stored->mapping;
    if (!number && *bytes)
        *bytes =
            file->store->window.unpacked ? file->store->window.unpacked : *bytes + file->store->window.start;
    return status;
}

bool hc_file_was_replaced(const h5ckpt_file *file)
{
    const struct hc_store *store = file->store;
    struct hc_facts now;
    return store->files.count && hc_file_has_path(file) &&
           (hc_stat(&store->storage, store->files.items->name, &now, NULL) || !now.kind ||
            !hc_is_same_file(now.identity, store->files.items->identity));
}
