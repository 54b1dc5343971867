/* Tells which format a JSON file has. */
#include "base/error.h"
#include "foreign/container/json_file.h"
#include "registry/format.h"

#include <stdlib.h>
#include <string.h>

#ifdef HC_WITH_JSON
#include "foreign/container/json.h"

static h5ckpt_status identify_text(struct hc_probe *probe, const char *text,
                                   const struct hc_format *const *formats, size_t count,
                                   const struct hc_format **format, h5ckpt_error **err)
{
    const char **members = hc_array(count + 1, sizeof *members);
    if (!members)
        return hc_nomem(err);
    for (size_t i = 0, n_members = 0; i < count; i++) {
        if (formats[i]->json_member)
            members[n_members++] = formats[i]->json_member;
    }
    h5ckpt_status status =
        hc_json_parse_members(text, hc_stored_size(probe->file, 0), members, &probe->json, err);
    free(members);
    enum hc_likeness best = HC_UNLIKE;
    for (size_t i = 0; !status && i < count; i++) {
        enum hc_likeness likeness = HC_UNLIKE;
        status = formats[i]->recognise_json ? formats[i]->recognise_json(probe, &likeness, err) : H5CKPT_OK;
        *format = status ? NULL : likeness > best ? formats[i] : *format;
        best = likeness > best ? likeness : best;
    }
    return status;
}

static void release(struct hc_probe *probe)
{
    json_decref(probe->json);
}
#endif

static h5ckpt_status identify(struct hc_probe *probe, const struct hc_format *const *formats, size_t count,
                              bool only_heads, const struct hc_format **format, h5ckpt_error **err)
{
    bool is_json = false;
    h5ckpt_status status = hc_json_recognise(probe->file, &is_json, err);
    if (status || !is_json)
        return status;
    char *text;
    const struct hc_format *marked = NULL;
    status = hc_json_read_text(probe->file, 0, 0, hc_stored_size(probe->file, 0), &text, err);
    for (size_t i = 0; !status && !marked && i < count; i++)
        marked = formats[i]->json_mark && strstr(text, formats[i]->json_mark) ? formats[i] : NULL;
#ifdef HC_WITH_JSON
    /* A model's folder also holds tokenizers and data sets, which would take seconds to parse. */
    if (!status && (marked || !only_heads))
        status = identify_text(probe, text, formats, count, format, err);
#else
    /* Every format that has JSON is left out. The mark is enough for a save to spare the file, and the name
     * tells apart the formats that share a mark. */
    (void)only_heads;
    *format = marked;
    for (size_t i = 0; marked && i < count; i++) {
        for (const char *const *suffix = formats[i]->about.suffixes; suffix && *suffix; suffix++) {
            if (hc_ends_with(*suffix, ".json") && hc_ends_with(hc_stored_name(probe->file, 0), *suffix))
                *format = formats[i];
        }
    }
#endif
    free(text);
    return status;
}

const struct hc_parser hc_json_parser = {
    .identify = identify,
#ifdef HC_WITH_JSON
    .release = release,
#endif
};
