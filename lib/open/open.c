#include "open/open.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/options.h"
#include "index/damage.h"
#include "index/header.h"
#include "native/reader.h"
#include "native/salvage.h"
#include "open/checks.h"
#include "open/latest_step.h"
#include "open/only_model.h"
#include "registry/registry.h"
#include "storage/url.h"
#include "storage/watch.h"
#include "team/team.h"

#include <errno.h>
#include <stdlib.h>

/* A writer can replace the checkpoint between our opening its main file and its parts. */
enum { ATTEMPTS = 16 };

/* What to open. */
struct request {
    const char *path;
    h5ckpt_open_options options;
    bool is_step_file; /* see hc_open_step */
};

/* Leaves *main_path NULL if it is the path itself. Of a folder's files, only a step can be known to be
 * sealed. */
static h5ckpt_status locate(const struct request *request, char **main_path, bool *is_step,
                            h5ckpt_error **err)
{
    if (request->is_step_file)
        return H5CKPT_OK;
    if (request->options.flags & H5CKPT_OPEN_SEALED_ONLY) {
        struct hc_facts facts;
        h5ckpt_status status = hc_look_for_folder(request->path, &facts, err);
        return facts.kind == HC_FOLDER ? hc_find_latest_step(request->path, main_path, is_step, err) : status;
    }
    h5ckpt_status status = hc_locate(request->path, main_path, err);
    if (!status && !*main_path)
        status = hc_find_latest_step(request->path, main_path, is_step, err);
    return status || *main_path ? status : hc_find_only_model(request->path, main_path, err);
}

/* The first bytes give away an error page or a comment. */
static h5ckpt_status refuse_content(const struct hc_probe *probe, h5ckpt_error **err)
{
    if (probe->zip)
        return hc_fail(err, H5CKPT_ERR_FORMAT,
                       "this zip archive is no checkpoint; if it holds one, unpack it first");
    enum { QUOTED_BYTES = 24 };
    char quoted[4 * QUOTED_BYTES + 1];
    size_t size = hc_min(hc_stored_size(probe->file, 0), QUOTED_BYTES);
    h5ckpt_printable(probe->start, size, quoted, sizeof quoted);
    struct hc_text known = {0};
    hc_text_add_formats(&known, probe->json != NULL);
    if (probe->json)
        hc_error_set(err, 0, "this JSON is no checkpoint: expected %s", hc_text_string(&known));
    else
        hc_error_set(err, 0, "not a checkpoint: expected %s, found %s%s%s", hc_text_string(&known),
                     size ? "a file that begins '" : "an empty file", quoted, size ? "'" : "");
    hc_text_free(&known);
    return H5CKPT_ERR_FORMAT;
}

static h5ckpt_status read_any(h5ckpt_file *file, h5ckpt_error **err)
{
    struct hc_probe probe = {file};
    const struct hc_format *format;
    h5ckpt_status status = hc_probe(&probe, false, &format, err);
    file->format = format ? format->id : H5CKPT_FORMAT_AUTO;
    if (!status)
        status = format ? hc_require_format(format, err) : refuse_content(&probe, err);
    if (!status && format)
        status = format->read(&probe, err);
    hc_probe_end(&probe);
    return status;
}

static h5ckpt_status read_catalog(h5ckpt_file *file, const h5ckpt_open_options *options, h5ckpt_error **err)
{
    file->max_bytes = options->max_bytes;
    file->open_flags = options->flags;
    h5ckpt_status status =
        options->flags & H5CKPT_OPEN_SEALED_ONLY ? hc_read_sealed_only(file, err) : read_any(file, err);
    if (!status)
        status = hc_check_catalog(file, err);
    if (status)
        hc_error_prefix(err, "%s", file->path);
    return status;
}

/* Of a file that has opened: whether it is ours, and the index may give more than its HDF5 tree did. */
static bool has_damaged_tree(const h5ckpt_file *file)
{
    bool is_damaged = file->catalog.checksums_lost;
    for (size_t i = 0; i < file->catalog.entries.count; i++) {
        const struct hc_problem *problem = file->catalog.entries.items[i]->problem;
        is_damaged |= problem && hc_is_damage(problem->status);
    }
    for (size_t i = 0; i < file->left_out.count; i++)
        is_damaged |= hc_is_damage(file->left_out.items[i].status);
    return is_damaged && file->changes;
}

/* Puts a file that was read by its index in place of *file, if an index is found. */
static h5ckpt_status reopen_by_index(h5ckpt_file **file, bool *is_found, h5ckpt_error **err)
{
    h5ckpt_file *second = NULL;
    h5ckpt_status status = hc_file_open_apart(*file, 0, &second, err);
    if (!status && !(second->path = hc_arena_string(hc_catalog_arena(&second->catalog), (*file)->path)))
        status = hc_nomem(err);
    if (!status) {
        second->max_bytes = (*file)->max_bytes;
        second->open_flags = (*file)->open_flags;
        status = hc_read_by_index(second, is_found, err);
    }
    if (!status && *is_found)
        status = hc_check_catalog(second, err);
    if (status)
        hc_error_prefix(err, "%s", (*file)->path);
    bool is_better = !status && *is_found;
    h5ckpt_close(is_better ? *file : second);
    if (is_better)
        *file = second;
    return status;
}

/* The usual reading comes first, since only the HDF5 tree has what a user has added to a checkpoint. */
static h5ckpt_status read_or_salvage(h5ckpt_file **file, const h5ckpt_open_options *options,
                                     h5ckpt_error **err)
{
    if (!(options->flags & H5CKPT_OPEN_SALVAGE))
        return read_catalog(*file, options, err);
    h5ckpt_error *error = NULL;
    h5ckpt_status status = read_catalog(*file, options, &error), second_status = H5CKPT_OK;
    bool is_found = false;
    if (status ? hc_is_lost(status, error) : has_damaged_tree(*file))
        second_status = reopen_by_index(file, &is_found, err);
    if (second_status || is_found) {
        h5ckpt_error_free(error);
        return second_status;
    }
    if (status == H5CKPT_ERR_CHECKSUM)
        hc_error_append(&error, "; nothing can be salvaged without an index that verifies");
    hc_error_move(err, error);
    return status;
}

/* A look costs a request, so the usual URL is tried without one. A signed URL can name nothing else. */
static h5ckpt_status open_url_unseen(const char *url, h5ckpt_file **out, bool *is_settled, h5ckpt_error **err)
{
    bool is_signed = hc_is_web_url(url) && strcmp(url, hc_public_name(url).text) != 0;
    if (!is_signed && !hc_ends_with(url, ".h5"))
        return H5CKPT_OK;
    h5ckpt_file *file;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_file_open(NULL, url, &file, &error);
    if ((*is_settled = is_signed || status != H5CKPT_ERR_NOT_FOUND))
        *out = file;
    else
        h5ckpt_close(file);
    return hc_error_unless(!*is_settled, status, error, err);
}

/* *out is set even on failure, if there is a file to close. */
static h5ckpt_status open_main(const struct request *request, h5ckpt_file **out, bool *is_step,
                               h5ckpt_error **err)
{
    char *main_path = NULL;
    const char *path = request->path;
    bool is_settled = false;
    h5ckpt_status status = hc_is_url(path) ? open_url_unseen(path, out, &is_settled, err) : H5CKPT_OK;
    if (is_settled)
        return status;
    status = locate(request, &main_path, is_step, err);
    if (!status)
        status = hc_file_open(NULL, main_path ? main_path : path, out, err);
    if (!status && !*is_step && !((*out)->path = hc_arena_string(hc_catalog_arena(&(*out)->catalog), path)))
        status = hc_nomem(err);
    free(main_path);
    return status;
}

static h5ckpt_status copy_options(h5ckpt_open_options *options, const h5ckpt_open_options *given,
                                  h5ckpt_error **err)
{
    return HC_OPTIONS_COPY(h5ckpt_open_options, max_bytes, options, given,
                           H5CKPT_OPEN_SEALED_ONLY | H5CKPT_OPEN_RAW_BLOCKS | H5CKPT_OPEN_SALVAGE |
                               H5CKPT_OPEN_COPY_ON_WRITE | H5CKPT_OPEN_KEEP_CACHED,
                           err);
}

/* Shards have no identity of their own, so those that were opened are the head's only if it is still in
 * place. */
static bool may_be_outdated(const h5ckpt_file *file, h5ckpt_status status, const h5ckpt_error *error)
{
    bool has_shards = hc_stored_count(file) > 1 && file->format != H5CKPT_FORMAT_H5CKPT;
    return (has_shards || status == H5CKPT_ERR_CHECKSUM || h5ckpt_error_errno(error) == ESTALE) &&
           hc_file_was_replaced(file);
}

static h5ckpt_status open_alone(struct request request, const h5ckpt_open_options *given, h5ckpt_file **out,
                                h5ckpt_error **err)
{
    const char *path = request.path;
    if (!path)
        return hc_fail(err, H5CKPT_ERR_INVALID, "the path to open is NULL");
    h5ckpt_status status = copy_options(&request.options, given, err);
    for (int attempt = 1; !status; attempt++) {
        h5ckpt_error *error = NULL;
        bool is_step = false;
        status = open_main(&request, out, &is_step, &error);
        if (!status && request.is_step_file && !request.options.flags &&
            (status = hc_refuse_damaged(*out, &error)))
            hc_error_prefix(&error, "%s", path);
        if (!status)
            status = read_or_salvage(out, &request.options, &error);
        /* A writer may have pruned the step since the listing. */
        bool again = (is_step && attempt < ATTEMPTS &&
                      (status == H5CKPT_ERR_NOT_FOUND || h5ckpt_error_errno(error) == ESTALE)) ||
                     (*out && may_be_outdated(*out, status, error));
        if (!status && !again)
            return H5CKPT_OK;
        if (again && attempt == ATTEMPTS) {
            status = hc_fail(err, H5CKPT_ERR_IO, "%s changes faster than it can be opened",
                             hc_public_name(path).text);
            again = false;
        }
        h5ckpt_close(*out);
        *out = NULL;
        hc_error_move(again ? NULL : err, error);
        status = again ? H5CKPT_OK : status;
    }
    return status;
}

/* Ranks that saw different files would go on to disagree about how much to exchange. */
static h5ckpt_status check_same_file(const h5ckpt_team *team, const h5ckpt_file *file, h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_status status = hc_team_agree(team, hc_header_read(file, 0, &header, &state, err), err);
    if (status)
        return status;
    uint64_t traits[] = {header.checksum, h5ckpt_file_size(file), file->catalog.entries.count};
    return hc_team_require_equal(team, XXH3_64bits(traits, sizeof traits), "the checkpoint that they opened",
                                 err);
}

/* Leaves *is_settled false if the ranks must each try for themselves: it is not one sealed file that all
 * could open, or a writer has replaced it meanwhile. */
static h5ckpt_status open_shared(const h5ckpt_team *team, struct request request,
                                 const h5ckpt_open_options *given, h5ckpt_file **out, bool *is_settled,
                                 h5ckpt_error **err)
{
    bool is_step = false, is_sealed;
    bool is_open = request.path && !copy_options(&request.options, given, NULL) &&
                   !(request.options.flags & H5CKPT_OPEN_SALVAGE) &&
                   !open_main(&request, out, &is_step, NULL);
    h5ckpt_status status = hc_read_sealed_together(team, is_open ? *out : NULL, &is_sealed, err);
    if (!status && is_open && is_sealed) {
        (*out)->max_bytes = request.options.max_bytes;
        status = hc_check_catalog(*out, err);
    }
    if (status && is_open)
        hc_error_prefix(err, "%s", (*out)->path);
    uint64_t is_outdated = status && is_open && may_be_outdated(*out, status, *err);
    status = hc_team_agree(team, status, err);
    h5ckpt_status transport = status ? hc_team_maximum(team, &is_outdated, 1, err) : H5CKPT_OK;
    *is_settled = status ? transport || !is_outdated : is_sealed;
    return status;
}

static h5ckpt_status open_each(const h5ckpt_team *team, struct request request,
                               const h5ckpt_open_options *options, h5ckpt_file **out, h5ckpt_error **err)
{
    h5ckpt_status status = hc_team_agree(team, open_alone(request, options, out, err), err);
    return !status && team && *out ? check_same_file(team, *out, err) : status;
}

static h5ckpt_status open_together(const h5ckpt_team *team, struct request request,
                                   const h5ckpt_open_options *options, h5ckpt_file **out, h5ckpt_error **err)
{
    *out = NULL;
    bool is_settled = false;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = team ? open_shared(team, request, options, out, &is_settled, &error) : H5CKPT_OK;
    hc_error_move(is_settled ? err : NULL, error);
    if (!is_settled) {
        h5ckpt_close(*out);
        *out = NULL;
        status = open_each(team, request, options, out, err);
    }
    if (status) {
        h5ckpt_close(*out);
        *out = NULL;
    }
    return status;
}

h5ckpt_status hc_open(const h5ckpt_team *team, const char *path, const h5ckpt_open_options *options,
                      h5ckpt_file **out, h5ckpt_error **err)
{
    return open_together(team, (struct request){path}, options, out, err);
}

h5ckpt_status hc_open_step(const h5ckpt_team *team, const char *path, uint32_t open_flags, h5ckpt_file **out,
                           h5ckpt_error **err)
{
    const h5ckpt_open_options options = {.struct_size = sizeof options, .flags = open_flags};
    return open_together(team, (struct request){path, .is_step_file = true}, &options, out, err);
}

h5ckpt_status h5ckpt_open(const char *path, const h5ckpt_open_options *options, h5ckpt_file **out,
                          h5ckpt_error **err)
{
    return out ? hc_open(NULL, path, options, out, err)
               : hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_open: `out` is NULL");
}

static h5ckpt_status open_in(struct hc_storage storage, const char *name, const h5ckpt_open_options *given,
                             h5ckpt_file **out, h5ckpt_error **err)
{
    h5ckpt_open_options options;
    h5ckpt_file *file = NULL;
    struct hc_watch watch;
    hc_watch_begin(&watch);
    h5ckpt_status status = copy_options(&options, given, err);
    if (!status)
        status = hc_file_open(&storage, name, &file, err);
    if (!status)
        status = read_or_salvage(&file, &options, err);
    status = hc_watch_end(&watch, status, err);
    if (status)
        h5ckpt_close(file);
    else
        *out = file;
    return status;
}

h5ckpt_status h5ckpt_open_memory(const void *data, size_t size, const h5ckpt_open_options *options,
                                 h5ckpt_file **out, h5ckpt_error **err)
{
    if (out)
        *out = NULL;
    if (!out || (size && !data))
        return hc_fail(err, H5CKPT_ERR_INVALID, "h5ckpt_open_memory: the data or `out` is NULL");
    return open_in(hc_in_memory((h5ckpt_bytes){data, size}), "(memory)", options, out, err);
}

h5ckpt_status h5ckpt_open_storage(const h5ckpt_storage *storage, const char *name,
                                  const h5ckpt_open_options *options, h5ckpt_file **out, h5ckpt_error **err)
{
    if (out)
        *out = NULL;
    h5ckpt_storage callbacks;
    h5ckpt_status status =
        HC_OPTIONS_COPY(h5ckpt_storage, explain, &callbacks, storage, H5CKPT_STORAGE_CONCURRENT, err);
    if (!status && (!out || !name || !callbacks.open || !callbacks.read))
        return hc_fail(err, H5CKPT_ERR_INVALID,
                       "h5ckpt_open_storage needs open and read callbacks, a name and `out`");
    return status ? status : open_in(hc_behind_callbacks(&callbacks), name, options, out, err);
}
