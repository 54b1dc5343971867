#include "save/outlines.h"

#include "base/error.h"
#include "base/map.h"
#include "catalog/subject.h"
#include "foreign/container/json.h"
#include "rules/selection.h"

#include <stdlib.h>
#include <string.h>

/* Of the members `kinds` or `values`. */
static h5ckpt_status merge_by_name(json_t *own, json_t *later, h5ckpt_error **err)
{
    struct hc_item *members;
    size_t count;
    h5ckpt_status status = hc_json_list_members(later, &members, &count, err);
    for (size_t i = 0; !status && json_is_object(own) && i < count; i++)
        status = json_object_set(own, members[i].name, members[i].value) ? hc_nomem(err) : H5CKPT_OK;
    free(members);
    return status;
}

static bool is_plain_key(const json_t *key)
{
    return json_is_string(key) || json_is_integer(key);
}

/* Strs and ints, whose names do not depend on their positions. */
static h5ckpt_status append_new_keys(json_t *own, const json_t *later, h5ckpt_error **err)
{
    struct hc_map seen = {0};
    struct hc_text name = {0};
    size_t n_own = json_array_size(own);
    bool fine = true;
    for (size_t i = 0; fine && json_is_array(own) && i < n_own + json_array_size(later); i++) {
        json_t *key = i < n_own ? json_array_get(own, i) : json_array_get(later, i - n_own);
        if (!is_plain_key(key))
            continue;
        hc_text_clear(&name);
        if (json_is_string(key))
            hc_text_printf(&name, "%s", json_string_value(key));
        else
            hc_text_printf(&name, "%" JSON_INTEGER_FORMAT, json_integer_value(key));
        fine = !name.failed && (hc_map_find(&seen, name.data, name.length, NULL) ||
                                (hc_map_add(&seen, name.data, name.length, 0) &&
                                 (i < n_own || json_array_append(own, key) == 0)));
    }
    hc_map_free(&seen);
    hc_text_free(&name);
    return fine ? H5CKPT_OK : hc_nomem(err);
}

static h5ckpt_status merge_member(json_t *outline, const char *name, json_t *later, h5ckpt_error **err)
{
    json_t *own = hc_json_member(outline, name);
    if (!later)
        return H5CKPT_OK;
    if (!own || json_integer_value(later) > json_integer_value(own))
        return json_object_set(outline, name, later) ? hc_nomem(err) : H5CKPT_OK;
    return json_is_array(later) ? append_new_keys(own, later, err) : merge_by_name(own, later, err);
}

/* *outline stays NULL for a text that is no JSON. */
static h5ckpt_status parse(const char *text, json_t **outline, h5ckpt_error **err)
{
    return hc_json_parse(text, outline, NULL) == H5CKPT_ERR_NOMEM ? hc_nomem(err) : H5CKPT_OK;
}

h5ckpt_status hc_merge_outline(h5ckpt_node *node, const char *later, h5ckpt_error **err)
{
    static const char *const members[] = {"length", "arrays", "keys", "kinds", "values"};
    const char *own = h5ckpt_metadata(node, HC_OUTLINE);
    if (!own || !strcmp(own, later))
        return own ? H5CKPT_OK : hc_node_add_metadata(node, HC_OUTLINE, later, err);
    json_t *merged = NULL, *other = NULL;
    struct hc_text text = {0};
    h5ckpt_status status = parse(own, &merged, err);
    if (!status)
        status = parse(later, &other, err);
    if (!status && json_is_object(merged)) {
        for (size_t i = 0; !status && i < HC_COUNT(members); i++)
            status = merge_member(merged, members[i], hc_json_member(other, members[i]), err);
        if (!status)
            status = hc_json_write(merged, JSON_COMPACT, &text, err);
        if (!status)
            status = hc_put_metadata(node, HC_OUTLINE, hc_text_string(&text), err);
    }
    hc_text_free(&text);
    json_decref(merged);
    json_decref(other);
    return status;
}

h5ckpt_status hc_unmark_bytes(const h5ckpt_entry *entry, h5ckpt_error **err)
{
    char *name = hc_format("%s" HC_BYTES_SUFFIX, entry->name);
    h5ckpt_status status = !name ? hc_nomem(err)
                           : h5ckpt_metadata(entry->node, name)
                               ? hc_put_metadata(entry->node, name, "false", err)
                               : H5CKPT_OK;
    free(name);
    return status;
}
