#include "storage/s3/upload.h"

#include "base/error.h"
#include "base/path.h"
#include "base/system.h"
#include "storage/s3/address.h"
#include "storage/storage.h"
#include "storage/url.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* A marker has this line, one with the upload's id, percent-encoded, and the name of its object. */
#define MARKER_START "h5ckpt upload\n"

static h5ckpt_status abort_upload(const struct hc_s3_object *object, const char *id, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        hc_request(object, (struct hc_s3_request){"DELETE", {{"uploadId", id}}}, NULL, &error);
    return hc_error_unless(status == H5CKPT_ERR_NOT_FOUND, status, error, err);
}

static h5ckpt_status abort_if_empty(const struct hc_s3_object *object, const char *id, h5ckpt_error **err)
{
    struct hc_answer parts;
    h5ckpt_error *error = NULL;
    struct hc_s3_request request = {"GET", {{"uploadId", id}}, .root = "ListPartsResult"};
    h5ckpt_status status = hc_request(object, request, &parts, &error);
    bool is_empty = !status;
    for (size_t i = 0; is_empty && i < parts.xml.leaves.count; i++)
        is_empty = strcmp(parts.xml.leaves.items[i].parent, "Part") != 0;
    hc_answer_free(&parts);
    return is_empty ? abort_upload(object, id, err)
                    : hc_error_unless(status == H5CKPT_ERR_NOT_FOUND, status, error, err);
}

/* Aborts uploads whose ids never reached a marker. Those have no parts. A save to the same key that has only
 * just begun looks the same, and will fail. */
static h5ckpt_status abort_unmarked(const struct hc_s3_object *object, const char *spared_id,
                                    h5ckpt_error **err)
{
    const char *key = hc_key_of(object->url), *listed_key = "", *id = "";
    struct hc_answer uploads;
    struct hc_s3_request request = {"GET",
                                    {{"prefix", key}, {"uploads", ""}},
                                    .is_for_bucket = true,
                                    .root = "ListMultipartUploadsResult"};
    h5ckpt_status status = hc_request(object, request, &uploads, err);
    for (size_t i = 0; !status && i < uploads.xml.leaves.count; i++) {
        const struct hc_xml_leaf *leaf = &uploads.xml.leaves.items[i];
        /* An upload's key and id come in any order, and its own element after both. */
        listed_key = hc_xml_leaf_is(leaf, "Upload", "Key") ? leaf->text : listed_key;
        id = hc_xml_leaf_is(leaf, "Upload", "UploadId") ? leaf->text : id;
        if (!strcmp(leaf->name, "Upload") && !strcmp(listed_key, key) && strcmp(id, spared_id) != 0)
            status = abort_if_empty(object, id, err);
    }
    hc_answer_free(&uploads);
    return status;
}

h5ckpt_status hc_abort_marked(const struct hc_s3_object *marker, const struct hc_text *content,
                              h5ckpt_error **err)
{
    if (strncmp(hc_text_string(content), MARKER_START, strlen(MARKER_START)) != 0)
        return H5CKPT_OK;
    const char *id = content->data + strlen(MARKER_START), *end = strchr(id, '\n');
    if (!end || !end[1] || strchr(end, '/'))
        return H5CKPT_OK;
    struct hc_s3_object object = *marker;
    size_t folder = hc_folder_length(object.url);
    snprintf(object.url + folder, sizeof object.url - folder, "%s", end + 1);
    if (end == id)
        return abort_unmarked(&object, "", err);
    char *plain_id = curl_easy_unescape(NULL, id, (int)(end - id), NULL);
    h5ckpt_status status = plain_id ? abort_upload(&object, plain_id, err) : hc_nomem(err);
    curl_free(plain_id);
    return status;
}

static h5ckpt_status put_marker(const struct hc_upload *upload, const char *id, h5ckpt_error **err)
{
    struct hc_text text = {0};
    hc_text_printf(&text, MARKER_START);
    hc_text_add_encoded(&text, id, "");
    hc_text_printf(&text, "\n%s", upload->object.url + hc_folder_length(upload->object.url));
    struct hc_s3_request request = {"PUT", .body = {text.data, text.length}};
    h5ckpt_status status = text.failed ? hc_nomem(err) : hc_request(&upload->marker, request, NULL, err);
    hc_text_free(&text);
    return status;
}

static struct hc_label token_header(uint64_t token)
{
    struct hc_label header;
    snprintf(header.text, sizeof header.text, HC_TOKEN_HEADER ": %" PRIu64, token);
    return header;
}

h5ckpt_status hc_object_put(const struct hc_s3_object *object, h5ckpt_bytes bytes, h5ckpt_error **err)
{
    struct hc_label header = token_header(hc_unique_number());
    struct hc_s3_request request = {"PUT", .headers = {header.text}, .body = bytes};
    return hc_request(object, request, NULL, err);
}

/* The marker comes first, without an id, so that a kill never leaves an upload that nothing shows. */
h5ckpt_status hc_upload_begin(struct hc_upload *upload, h5ckpt_error **err)
{
    const struct hc_s3_object *object = &upload->object;
    struct hc_label header = token_header(upload->token = hc_unique_number());
    struct hc_s3_request request = {
        "POST", {{"uploads", ""}}, .headers = {header.text}, .root = "InitiateMultipartUploadResult"};
    struct hc_answer answer = {0};
    h5ckpt_status status = put_marker(upload, "", err);
    if (!status)
        status = hc_request(object, request, &answer, err);
    const char *id = hc_xml_text(&answer.xml, "UploadId");
    if (!status && !*id)
        status = hc_fail(err, H5CKPT_ERR_IO, "%s: the server gave the upload no id", object->url);
    /* An attempt whose answer was lost may have begun one too. We may lack the right to list uploads. */
    if (!status && answer.n_sent > 1)
        (void)abort_unmarked(object, id, NULL);
    if (!status)
        status = (upload->id = hc_format("%s", id)) ? put_marker(upload, id, err) : hc_nomem(err);
    hc_answer_free(&answer);
    return status;
}

h5ckpt_status hc_upload_part(struct hc_upload *upload, size_t number, h5ckpt_bytes bytes,
                             const _Atomic bool *is_abandoned, h5ckpt_error **err)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", number + 1);
    struct hc_s3_request request = {"PUT",
                                    {{"partNumber", digits}, {"uploadId", upload->id}},
                                    .body = bytes,
                                    .is_abandoned = is_abandoned};
    struct hc_answer answer;
    h5ckpt_status status = hc_request(&upload->object, request, &answer, err);
    if (!status && !(upload->etags[number] = hc_format("%s", answer.etag)))
        status = hc_nomem(err);
    hc_answer_free(&answer);
    /* It is an upload of ours that is gone, and no file that the caller named. */
    return status == H5CKPT_ERR_NOT_FOUND ? H5CKPT_ERR_IO : status;
}

static h5ckpt_status read_token(const struct hc_s3_object *object, uint64_t *token, h5ckpt_error **err)
{
    struct hc_answer answer;
    h5ckpt_status status = hc_object_peek(object, 1, &answer, err);
    *token = status ? 0 : answer.token;
    hc_answer_free(&answer);
    return status;
}

/* Some servers ignore the condition, and some refuse it. There, looking first is all that can be done. */
static h5ckpt_status send_unless_taken(const struct hc_s3_object *object, struct hc_s3_request request,
                                       struct hc_answer *answer, h5ckpt_error **err)
{
    h5ckpt_error *error = NULL;
    h5ckpt_status status = read_token(object, &(uint64_t){0}, &error);
    hc_error_move(status == H5CKPT_ERR_NOT_FOUND ? NULL : err, error);
    if (status != H5CKPT_ERR_NOT_FOUND)
        return status ? status : H5CKPT_ERR_DUPLICATE;
    struct hc_s3_request conditional = request;
    conditional.headers[1] = "If-None-Match: *";
    error = NULL;
    status = hc_request(object, conditional, answer, &error);
    hc_error_move(answer->status == 501 ? NULL : err, error);
    if (answer->status != 501)
        return status;
    hc_answer_free(answer);
    return hc_request(object, request, answer, err);
}

h5ckpt_status hc_object_publish(const struct hc_s3_object *object, struct hc_s3_request request,
                                uint64_t token, bool may_replace, h5ckpt_error **err)
{
    struct hc_answer answer = {0};
    h5ckpt_error *error = NULL;
    h5ckpt_status status = may_replace ? hc_request(object, request, &answer, &error)
                                       : send_unless_taken(object, request, &answer, &error);
    hc_answer_free(&answer);
    bool is_ours = !status, is_certain = true;
    /* An attempt may have succeeded for all that, or may yet, unless its upload is aborted. */
    if (status && answer.n_sent && !(answer.n_sent == 1 && answer.status / 100 == 4)) {
        const char *id = request.query->value; /* the only parameter of a completion; a copy has none */
        is_certain = id ? !abort_upload(object, id, NULL) : answer.n_answered == answer.n_sent;
        uint64_t found;
        h5ckpt_status looked = read_token(object, &found, NULL);
        is_certain &= !looked || looked == H5CKPT_ERR_NOT_FOUND;
        is_ours = token && found == token;
    }
    if (!is_ours && !is_certain)
        status = hc_fail_errno(err, EINPROGRESS, "%s; the server may or may not have stored it",
                               h5ckpt_error_message(error));
    else if (!is_ours && status == H5CKPT_ERR_DUPLICATE)
        status = hc_refuse_existing(object->url, err);
    return hc_error_unless(is_ours, status, error, err);
}

h5ckpt_status hc_upload_complete(const struct hc_upload *upload, bool may_replace, h5ckpt_error **err)
{
    struct hc_text body = {0};
    hc_text_printf(&body, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t i = 0; i < HC_MOST_UPLOAD_PARTS && upload->etags[i]; i++) {
        hc_text_printf(&body, "<Part><PartNumber>%zu</PartNumber><ETag>", i + 1);
        for (const char *at = upload->etags[i]; *at; at++)
            hc_text_printf(&body, strchr("<>&", *at) ? "&#%d;" : "%c", *at);
        hc_text_printf(&body, "</ETag></Part>");
    }
    hc_text_printf(&body, "</CompleteMultipartUpload>");
    struct hc_s3_request request = {"POST",
                                    {{"uploadId", upload->id}},
                                    .headers = {"Content-Type: application/xml"},
                                    .body = {body.data, body.length},
                                    .root = "CompleteMultipartUploadResult"};
    h5ckpt_status status = body.failed
                               ? hc_nomem(err)
                               : hc_object_publish(&upload->object, request, upload->token, may_replace, err);
    hc_text_free(&body);
    return status;
}

void hc_upload_free(struct hc_upload *upload)
{
    for (size_t i = 0; i < HC_MOST_UPLOAD_PARTS; i++)
        free(upload->etags[i]);
    free(upload->id);
}
