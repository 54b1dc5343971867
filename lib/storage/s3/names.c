/* Examining, listing, removing and copying objects. */
#include "base/error.h"
#include "base/path.h"
#include "storage/publish.h"
#include "storage/s3/address.h"
#include "storage/s3/s3.h"
#include "storage/s3/upload.h"
#include "storage/url.h"

#include <stdlib.h>

h5ckpt_status hc_s3_stat(const struct hc_storage *folder, const char *name, bool follows_link,
                         struct hc_facts *facts, h5ckpt_error **err)
{
    (void)follows_link;
    struct hc_s3_object object;
    h5ckpt_status status = hc_object_at(folder, name, &object, err);
    if (status)
        return status;
    if (hc_ends_with(object.url, "/") || (hc_is_bucket_url(object.url) && !*hc_key_of(object.url))) {
        facts->kind = HC_FOLDER;
        return H5CKPT_OK;
    }
    struct hc_answer answer;
    h5ckpt_error *error = NULL;
    if (!(status = hc_object_peek(&object, 1, &answer, &error)))
        *facts = hc_object_facts(&object, &answer);
    hc_answer_free(&answer);
    return hc_error_unless(status == H5CKPT_ERR_NOT_FOUND, status, error, err);
}

/* For curl_free(). A listing spells a space as a plus. */
static char *decoded(const char *key, struct hc_text *scratch)
{
    hc_text_clear(scratch);
    for (; *key; key++)
        hc_text_add(scratch, *key == '+' ? " " : key, 1);
    return scratch->failed ? NULL : curl_easy_unescape(NULL, hc_text_string(scratch), 0, NULL);
}

static h5ckpt_status visit_page(const struct hc_xml *page, const char *prefix, hc_name_visitor visit,
                                void *context, h5ckpt_error **err)
{
    bool is_encoded = !strcmp(hc_xml_text(page, "EncodingType"), "url");
    struct hc_text name = {0};
    h5ckpt_status status = H5CKPT_OK;
    for (size_t i = 0; !status && i < page->leaves.count; i++) {
        const struct hc_xml_leaf *leaf = &page->leaves.items[i];
        if (!hc_xml_leaf_is(leaf, "Contents", "Key") && !hc_xml_leaf_is(leaf, "CommonPrefixes", "Prefix"))
            continue;
        char *plain = is_encoded ? decoded(leaf->text, &name) : NULL;
        const char *key = is_encoded ? plain : leaf->text;
        hc_text_clear(&name);
        if (key && !strncmp(key, prefix, strlen(prefix)))
            hc_text_add(&name, key + strlen(prefix), strcspn(key + strlen(prefix), "/"));
        if (!key || name.failed)
            status = hc_nomem(err);
        else if (name.length && strcmp(name.data, ".") != 0 && strcmp(name.data, "..") != 0)
            status = visit(context, name.data, err);
        curl_free(plain);
    }
    hc_text_free(&name);
    return status;
}

/* `previous` is the page before, or zeroed. */
static h5ckpt_status get_page(const struct hc_s3_object *folder, const char *prefix,
                              const struct hc_xml *previous, struct hc_answer *page, h5ckpt_error **err)
{
    const char *position = hc_xml_text(previous, "NextContinuationToken");
    struct hc_s3_request request = {"GET",
                                    {{"continuation-token", *position ? position : NULL},
                                     {"delimiter", "/"},
                                     {"encoding-type", "url"},
                                     {"list-type", "2"},
                                     {"prefix", prefix}},
                                    .is_for_bucket = true,
                                    .root = "ListBucketResult"};
    h5ckpt_status status = hc_request(folder, request, page, err);
    const char *next = hc_xml_text(&page->xml, "NextContinuationToken");
    if (!status && !strcmp(hc_xml_text(&page->xml, "IsTruncated"), "true") &&
        (!*next || !strcmp(next, position)))
        return hc_fail(err, H5CKPT_ERR_IO, "%s: the server's listing is cut short", folder->url);
    return status;
}

h5ckpt_status hc_s3_list(const struct hc_storage *folder, const char *path, hc_name_visitor visit,
                         void *context, h5ckpt_error **err)
{
    struct hc_s3_object object;
    h5ckpt_status status = hc_object_at(folder, path, &object, err);
    if (status)
        return status;
    const char *key = hc_key_of(object.url);
    char *prefix = hc_format("%s%s", key, !*key || hc_ends_with(key, "/") ? "" : "/");
    struct hc_answer page = {0};
    do {
        struct hc_answer previous = page;
        page = (struct hc_answer){0};
        status = prefix ? get_page(&object, prefix, &previous.xml, &page, err) : hc_nomem(err);
        hc_answer_free(&previous);
        if (!status)
            status = visit_page(&page.xml, prefix, visit, context, err);
    } while (!status && !strcmp(hc_xml_text(&page.xml, "IsTruncated"), "true"));
    hc_answer_free(&page);
    free(prefix);
    return status;
}

h5ckpt_status hc_s3_remove(const struct hc_storage *folder, const char *name, h5ckpt_error **err)
{
    struct hc_s3_object object;
    struct hc_answer start = {0};
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_object_at(folder, name, &object, &error);
    if (!status && hc_parse_save_file(name + hc_folder_length(name), &(struct hc_save_file){0}))
        status = hc_object_peek(&object, HC_MOST_MARKER_BYTES, &start, &error);
    if (!status)
        status = hc_abort_marked(&object, &start.body, &error);
    if (!status)
        status = hc_request(&object, (struct hc_s3_request){"DELETE"}, NULL, &error);
    hc_answer_free(&start);
    return hc_error_unless(status == H5CKPT_ERR_NOT_FOUND, status, error, err);
}

static h5ckpt_status copy_on_server(const struct hc_s3_object *from, const struct hc_s3_object *to,
                                    uint64_t token, bool may_replace, h5ckpt_error **err)
{
    struct hc_text header = {0};
    hc_text_printf(&header, "x-amz-copy-source: /");
    hc_text_add_encoded(&header, from->url + strlen("s3://"), "/");
    struct hc_s3_request request = {"PUT", .headers = {header.data}, .root = "CopyObjectResult"};
    h5ckpt_status status =
        header.failed ? hc_nomem(err) : hc_object_publish(to, request, token, may_replace, err);
    hc_text_free(&header);
    return status;
}

/* A server copies at most 5 GiB at once. More would take a header for the range, which libcurl 7 signs
 * wrongly, so that passes through us. The same goes for a header that pins the version, but nothing rewrites
 * a part. */
h5ckpt_status hc_s3_clone(const struct hc_storage *folder, const struct hc_clone *clone, h5ckpt_error **err)
{
    struct hc_s3_object from, to;
    struct hc_answer source;
    h5ckpt_status status = hc_object_at(clone->folder, clone->from, &from, err);
    if (status || (status = hc_object_at(folder, clone->to, &to, err)))
        return status;
    status = hc_object_peek(&from, 1, &source, err);
    hc_answer_free(&source);
    if (status)
        return status;
    bool is_large = source.total > UINT64_C(5) << 30;
    if (clone->identity &&
        (is_large || !hc_is_same_file(hc_object_facts(&from, &source).identity, *clone->identity)))
        return hc_fail(err, H5CKPT_ERR_UNSUPPORTED, "%s cannot be shared", from.url);
    /* The name of a part is unique to its save. */
    bool may_replace = clone->may_replace || clone->identity;
    return is_large
               ? hc_publish_copy(NULL, from.url, to.url, may_replace ? 0 : H5CKPT_SAVE_NO_REPLACE, NULL, err)
               : copy_on_server(&from, &to, source.token, may_replace, err);
}
