#include "registry/registry.h"

#include "base/error.h"
#include "base/path.h"
#include "storage/storage.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

extern const struct hc_format hc_h5ckpt_format, hc_hdf5_format, hc_safetensors_format, hc_tensorflow_format,
    hc_tfjs_format, hc_torch_format, hc_torch_distributed_format, hc_numpy_format, hc_gguf_format,
    hc_keras_format;
extern const struct hc_parser hc_json_parser, hc_zip_parser;

/* The order decides only what a folder with several models stands for, and saves reads for the first. */
static const struct hc_format *const formats[] = {
    &hc_h5ckpt_format, &hc_safetensors_format,       &hc_hdf5_format,  &hc_tensorflow_format, &hc_tfjs_format,
    &hc_torch_format,  &hc_torch_distributed_format, &hc_keras_format, &hc_numpy_format,      &hc_gguf_format,
};

const struct hc_format *hc_format_of(h5ckpt_format id)
{
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        if (formats[i]->id == id)
            return formats[i];
    }
    return NULL;
}

const h5ckpt_format_info *h5ckpt_format_about(h5ckpt_format format)
{
    return hc_format_of(format) ? &hc_format_of(format)->about : NULL;
}

h5ckpt_status hc_require_format(const struct hc_format *format, h5ckpt_error **err)
{
    return format->read ? H5CKPT_OK
                        : hc_fail(err, H5CKPT_ERR_UNSUPPORTED,
                                  "this build of h5ckpt leaves out %s; build it with -D%s=enabled",
                                  format->about.title, format->option);
}

const struct hc_format *hc_format_for_path(const char *path)
{
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        for (const char *const *suffix = formats[i]->about.auto_suffixes; suffix && *suffix; suffix++) {
            if (hc_ends_with(path, *suffix))
                return formats[i];
        }
    }
    return &hc_h5ckpt_format;
}

static bool ends_in_any_case(const char *name, const char *suffix)
{
    return strlen(suffix) <= strlen(name) && !strcasecmp(name + strlen(name) - strlen(suffix), suffix);
}

static bool has_suffix_of(const struct hc_format *format, const char *name)
{
    const char *const *suffix = format->about.suffixes;
    while (suffix && *suffix && !ends_in_any_case(name, *suffix))
        suffix++;
    return suffix && *suffix;
}

bool hc_is_folder_file(const struct hc_format *format, const char *name)
{
    for (const char *const *file = format->folder_files; file && *file; file++) {
        size_t length = strlen(*file);
        if (!strncmp(name, *file, length) && (!name[length] || !strcmp(name + length, HC_INDEX_SUFFIX)))
            return true;
    }
    return false;
}

const char *hc_foreign_format_of_name(const char *path)
{
    static const char *const unread[][2] = {
        {".onnx", "ONNX"},    {".tflite", "TensorFlow Lite"}, {".pb", "a protocol buffer"},
        {".pkl", "a pickle"}, {".pickle", "a pickle"},        {".msgpack", "MessagePack"},
        {".json", "JSON"},    {".zip", "a zip archive"}};
    const char *name = path + hc_folder_length(path);
    if (has_suffix_of(&hc_h5ckpt_format, name))
        return NULL;
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        if (has_suffix_of(formats[i], name) || hc_is_folder_file(formats[i], name))
            return formats[i]->about.title;
    }
    for (size_t i = 0; i < HC_COUNT(unread); i++) {
        if (ends_in_any_case(name, unread[i][0]))
            return unread[i][1];
    }
    return NULL;
}

bool hc_is_named_as_model(const char *name)
{
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        if (has_suffix_of(formats[i], name))
            return true;
    }
    return false;
}

void hc_text_add_formats(struct hc_text *text, bool as_json)
{
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        if (as_json && formats[i]->json_sign)
            hc_text_printf(text, "%s%s (%s)", text->length ? " or " : "", formats[i]->json_sign,
                           formats[i]->about.title);
        else if (!as_json)
            hc_text_printf(text, "%s%s",
                           !i                          ? ""
                           : i + 1 < HC_COUNT(formats) ? ", "
                                                       : " or ",
                           formats[i]->about.title);
    }
}

h5ckpt_status hc_probe(struct hc_probe *probe, bool only_heads, const struct hc_format **format,
                       h5ckpt_error **err)
{
    size_t likeliest = 0;
    enum hc_likeness best = HC_UNLIKE;
    h5ckpt_status status = hc_file_cache_start(probe->file, err);
    if (!status)
        status = hc_file_read(probe->file, 0, 0, probe->start,
                              hc_min(sizeof probe->start, hc_stored_size(probe->file, 0)), err);
    for (size_t i = 0; !status && best < HC_CERTAIN && i < HC_COUNT(formats); i++) {
        enum hc_likeness likeness =
            formats[i]->magic && hc_starts_with(probe, formats[i]->magic) ? HC_CERTAIN : HC_UNLIKE;
        status = formats[i]->recognise ? formats[i]->recognise(probe, &likeness, err) : H5CKPT_OK;
        likeliest = likeness > best ? i : likeliest;
        best = likeness > best ? likeness : best;
    }
    bool is_zip = !status && best < HC_CERTAIN && hc_starts_with(probe, HC_ZIP_MAGIC);
    *format = NULL;
    if (is_zip)
        status = hc_zip_parser.identify(probe, formats, HC_COUNT(formats), only_heads, format, err);
    if (status || *format)
        return status;
    *format = best == HC_UNLIKE ? NULL : formats[likeliest];
    return best != HC_UNLIKE || is_zip
               ? H5CKPT_OK
               : hc_json_parser.identify(probe, formats, HC_COUNT(formats), only_heads, format, err);
}

void hc_probe_end(struct hc_probe *probe)
{
    if (probe->json)
        hc_json_parser.release(probe);
    if (probe->zip)
        hc_zip_parser.release(probe);
    if (probe->file)
        hc_file_forget_start(probe->file);
}

/* Takes over `path`, and keeps it in *found if it is the first that names a file. */
static h5ckpt_status try_path(char *path, char **found, h5ckpt_error **err)
{
    struct hc_facts facts = {0};
    if (!path)
        return hc_nomem(err);
    h5ckpt_status status = *found ? H5CKPT_OK : hc_look_for(path, &facts, err);
    if (facts.kind && facts.kind != HC_FOLDER)
        *found = path;
    else
        free(path);
    return status;
}

/* The file itself, or the index of the shards that were saved in its place. */
static h5ckpt_status try_file(const char *path, char **found, h5ckpt_error **err)
{
    char *target = NULL;
    h5ckpt_status status = try_path(hc_format("%s", path), found, err);
    if (!status && !*found)
        status = hc_follow_links(path, &target, err);
    if (!status && target)
        status = try_path(hc_format("%s" HC_INDEX_SUFFIX, target), found, err);
    free(target);
    return status ? status : try_path(hc_format("%s" HC_INDEX_SUFFIX, path), found, err);
}

static h5ckpt_status try_folder(const char *folder, const char *const *names, char **found,
                                h5ckpt_error **err)
{
    h5ckpt_status status = H5CKPT_OK;
    for (; !status && !*found && names && *names; names++) {
        char *path = hc_format("%s%s%s", folder, hc_ends_with(folder, "/") ? "" : "/", *names);
        status = path ? try_file(path, found, err) : hc_nomem(err);
        free(path);
    }
    return status;
}

static h5ckpt_status ask_formats(const char *path, struct hc_facts *facts, char **main_path,
                                 h5ckpt_error **err)
{
    *main_path = NULL;
    h5ckpt_status status = hc_look_for_folder(path, facts, err);
    for (size_t i = 0; !status && !*main_path && i < HC_COUNT(formats); i++)
        status = formats[i]->locate ? formats[i]->locate(path, facts, main_path, err) : H5CKPT_OK;
    return status;
}

h5ckpt_status hc_locate_by_convention(const char *path, char **main_path, h5ckpt_error **err)
{
    return ask_formats(path, &(struct hc_facts){0}, main_path, err);
}

h5ckpt_status hc_locate(const char *path, char **main_path, h5ckpt_error **err)
{
    struct hc_facts facts;
    h5ckpt_status status = ask_formats(path, &facts, main_path, err);
    if (facts.kind == HC_FOLDER) {
        for (size_t i = 0; !status && i < HC_COUNT(formats); i++)
            status = try_folder(path, formats[i]->folder_files, main_path, err);
        return status;
    }
    if (!status && !*main_path && !facts.kind)
        status = try_file(path, main_path, err);
    return status || *main_path || (*main_path = hc_format("%s", path)) ? status : hc_nomem(err);
}
