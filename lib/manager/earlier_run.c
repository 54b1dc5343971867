#include "manager/earlier_run.h"

#include "base/error.h"
#include "index/header.h"
#include "manager/folder.h"
#include "registry/replace.h"
#include "storage/publish.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_NAMED = 3, MAX_REWOUND_BYTES = 64 << 20 };

struct signs {
    const char *folder;
    struct hc_map disowned;
    struct hc_text names; /* each followed by a newline */
    size_t count;
};

/* Such as "ckpt-007.h5", "CKPT_7.hdf5", a step that was set aside, or a part. */
static bool resembles_step(const char *name)
{
    if (strncasecmp(name, "ckpt", 4) != 0)
        return false;
    const char *rest = name + 4 + strspn(name + 4, "-_ .");
    return *rest >= '0' && *rest <= '9';
}

static bool exists(const char *folder, const char *name)
{
    struct hc_facts facts;
    return !hc_stat_link(NULL, hc_folder_path(folder, name).text, &facts, NULL) && facts.kind;
}

static bool is_gone(const char *folder, const char *name)
{
    struct hc_facts facts;
    return !hc_stat_link(NULL, hc_folder_path(folder, name).text, &facts, NULL) && !facts.kind;
}

/* A save's temporary is made before its parts and deleted after them. */
static bool is_of_unfinished_save(const char *folder, const char *name)
{
    struct hc_save_file file;
    return hc_parse_save_file(name, &file) &&
           (exists(folder, hc_temporary_name(file.target.text, file.token).text) ||
            exists(folder, hc_dead_temporary_name(file.target.text, file.token).text) ||
            is_gone(folder, name));
}

/* The state of a failed step is never resumed, and a temporary may be whole when its save is killed. */
static h5ckpt_status check_is_renamed_step(const char *folder, const char *name, bool *is_step,
                                           h5ckpt_error **err)
{
    struct hc_stamp stamp = {0};
    struct hc_full_path path = hc_folder_path(folder, name);
    struct hc_facts facts = {0};
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_is_named_by_manager(name) || hc_parse_save_file(name, &(struct hc_save_file){0})
                               ? H5CKPT_OK
                               : hc_look_for(path.text, &facts, &error);
    /* Merely opening a device or a FIFO can have effects. */
    if (facts.kind == HC_REGULAR)
        status = hc_header_peek(path.text, &stamp, &error);
    *is_step = stamp.has_step;
    return hc_unless_files_fault(status, error, err);
}

static h5ckpt_status add_if_sign(void *context, const char *name, h5ckpt_error **err)
{
    struct signs *signs = context;
    size_t length = strcspn(name, "\n");
    if (hc_map_find(&signs->disowned, name, length, NULL))
        return H5CKPT_OK;
    bool is_sign = resembles_step(name) && !is_of_unfinished_save(signs->folder, name);
    h5ckpt_status status = is_sign ? H5CKPT_OK : check_is_renamed_step(signs->folder, name, &is_sign, err);
    if (is_sign)
        hc_text_printf(&signs->names, "%.*s\n", (int)length, name);
    signs->count += is_sign;
    return signs->names.failed ? hc_nomem(err) : status;
}

static h5ckpt_status read_disowned(struct signs *signs, h5ckpt_error **err)
{
    h5ckpt_file *file;
    h5ckpt_status status =
        hc_file_open(NULL, hc_folder_path(signs->folder, HC_REWOUND_NAME).text, &file, err);
    size_t size = status ? 0 : hc_min(hc_stored_size(file, 0), MAX_REWOUND_BYTES);
    char *text = hc_array(size, 1);
    if (!status)
        status = text ? hc_file_read(file, 0, 0, text, size, err) : hc_nomem(err);
    for (const char *line = text, *end; !status && (end = memchr(line, '\n', size - (size_t)(line - text)));
         line = end + 1) {
        size_t length = (size_t)(end - line);
        if (!hc_map_find(&signs->disowned, line, length, NULL) &&
            !hc_map_add(&signs->disowned, line, length, 0))
            status = hc_nomem(err);
    }
    free(text);
    h5ckpt_close(file);
    return status;
}

static h5ckpt_status refuse_signs(const struct signs *signs, h5ckpt_error **err)
{
    struct hc_text named = {0};
    const char *line = signs->names.data;
    for (size_t i = 0; i < hc_min(signs->count, MOST_NAMED); i++, line = strchr(line, '\n') + 1)
        hc_text_printf(&named, "%s%.*s", i ? ", " : "", (int)strcspn(line, "\n"), line);
    if (signs->count > MOST_NAMED)
        hc_text_printf(&named, " and %zu more", signs->count - MOST_NAMED);
    h5ckpt_status status =
        named.failed
            ? hc_nomem(err)
            : hc_fail(err, H5CKPT_ERR_FORMAT,
                      "%s has no ckpt-<step>.h5, but shows an earlier run: %s. To resume, give a step "
                      "its name back; to start anew, move these away or rewind to -1",
                      signs->folder, named.data);
    hc_text_free(&named);
    return status;
}

/* A dangling link may lead to a disk that is not mounted. */
static h5ckpt_status refuse_dangling_link(const char *folder, h5ckpt_error **err)
{
    struct hc_full_path path;
    struct hc_facts facts = {0};
    snprintf(path.text, sizeof path.text, "%s", folder);
    while (*path.text == '/' && (hc_stat_link(NULL, path.text, &facts, NULL) || !facts.kind))
        *strrchr(path.text, '/') = '\0';
    if (facts.kind != HC_LINK || (!hc_stat(NULL, path.text, &facts, NULL) && facts.kind))
        return H5CKPT_OK;
    return hc_fail_errno(err, facts.failure ? facts.failure : ENOENT,
                         "cannot look for steps in %s, since the symbolic link %s leads nowhere", folder,
                         path.text);
}

h5ckpt_status hc_require_new_run(const char *folder, h5ckpt_error **err)
{
    struct signs signs = {folder};
    h5ckpt_status status = refuse_dangling_link(folder, err);
    if (!status && exists(folder, HC_REWOUND_NAME))
        status = read_disowned(&signs, err);
    if (!status)
        status = hc_list_if_present(folder, add_if_sign, &signs, err);
    if (!status && signs.count)
        status = refuse_signs(&signs, err);
    hc_map_free(&signs.disowned);
    hc_text_free(&signs.names);
    return status;
}

h5ckpt_status hc_disown_earlier_run(const char *folder, h5ckpt_error **err)
{
    struct signs signs = {folder};
    h5ckpt_status status = hc_list_if_present(folder, add_if_sign, &signs, err);
    struct hc_storage list = hc_in_memory((h5ckpt_bytes){signs.names.data, signs.names.length});
    if (!status && signs.count)
        status = hc_publish_copy(&list, "the list of files that stay",
                                 hc_folder_path(folder, HC_REWOUND_NAME).text, 0, NULL, err);
    hc_text_free(&signs.names);
    return status;
}
