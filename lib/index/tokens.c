#include "index/tokens.h"

#include "base/error.h"
#include "index/header.h"
#include "storage/file_names.h"

#include <stdlib.h>
#include <string.h>

/* A main file with parts holds no tensors, so it is small, or large only by the checksums in its middle. */
enum { WINDOW_BYTES = 64 << 10, SEARCHED_AT_EACH_END = 32 << 20 };

static const char hdf5_signature[] = "\x89HDF\r\n\x1a\n";

bool hc_tokens_have(const struct hc_tokens *tokens, uint64_t token)
{
    for (size_t i = 0; i < tokens->count; i++) {
        if (tokens->items[i] == token)
            return true;
    }
    return false;
}

static void add_token(struct hc_tokens *tokens, uint64_t token)
{
    if (!token || hc_tokens_have(tokens, token))
        return;
    if (tokens->count < HC_COUNT(tokens->items))
        tokens->items[tokens->count++] = token;
    else
        tokens->is_incomplete = true;
}

/* The names of parts stand as plain text in the virtual datasets, which no filter compresses. */
static h5ckpt_status search_range(const h5ckpt_file *file, uint64_t from, uint64_t end, char *window,
                                  struct hc_tokens *tokens, h5ckpt_error **err)
{
    for (; from < end; from += WINDOW_BYTES - HC_DOTTED_TOKEN_BYTES) {
        size_t size = hc_min(end - from, WINDOW_BYTES);
        h5ckpt_status status = hc_file_read(file, 0, from, window, size, err);
        if (status)
            return status;
        uint64_t token;
        for (const char *at = window; (at = memchr(at, '.', size - (size_t)(at - window))); at++) {
            if (hc_read_token(at, size - (size_t)(at - window), &token))
                add_token(tokens, token);
        }
    }
    return H5CKPT_OK;
}

static bool has_at(const char *bytes, size_t size, size_t at, const char *text)
{
    return at + strlen(text) <= size && !memcmp(bytes + at, text, strlen(text));
}

/* For a file without our header. Other programs' files may be many and large, and a log may name parts. */
static bool may_have_been_ours(const char *name, const char *start, size_t size)
{
    if (has_at(start, size, HC_HEADER_BYTES, hdf5_signature) ||
        (hc_is_named_by_manager(name) && (hc_ends_with(name, ".h5") || hc_ends_with(name, HC_ASIDE_SUFFIX))))
        return true;
    /* A copy without the user block begins with the root group. */
    for (size_t at = 0; at < size && has_at(start, size, 0, hdf5_signature); at++) {
        if (has_at(start, size, at, HC_NODE_ID_ATTRIBUTE) || has_at(start, size, at, HC_INDEX_GROUP))
            return true;
    }
    return false;
}

static h5ckpt_status search(const h5ckpt_file *file, const char *name, bool is_ours, struct hc_tokens *tokens,
                            h5ckpt_error **err)
{
    enum { START_BYTES = 8 << 10 };
    uint64_t size = hc_stored_size(file, 0), head = hc_min(size, SEARCHED_AT_EACH_END);
    char *window = hc_aligned(WINDOW_BYTES);
    h5ckpt_status status =
        window ? hc_file_read(file, 0, 0, window, hc_min(size, START_BYTES), err) : hc_nomem(err);
    if (!status && (is_ours || may_have_been_ours(name, window, hc_min(size, START_BYTES)))) {
        status = search_range(file, 0, head, window, tokens, err);
        if (!status && size > head)
            status = search_range(file, size - head, size, window, tokens, err);
    }
    free(window);
    return status;
}

static h5ckpt_status read_tokens(const h5ckpt_file *file, const char *name, struct hc_tokens *tokens,
                                 h5ckpt_error **err)
{
    struct hc_header header;
    enum hc_header_state state;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = hc_header_read(file, 0, &header, &state, &error);
    hc_error_move(status == H5CKPT_ERR_TOO_NEW ? NULL : err, error);
    if (status && status != H5CKPT_ERR_TOO_NEW)
        return status;
    if (state == HC_HEADER_INTACT) {
        add_token(tokens, header.kind == HC_MAIN_FILE ? header.identity : 0);
        return H5CKPT_OK;
    }
    status = search(file, name, state == HC_HEADER_DAMAGED, tokens, err);
    tokens->is_opaque = !tokens->count;
    return status;
}

h5ckpt_status hc_read_tokens(const struct hc_storage *folder, const char *name, struct hc_tokens *tokens,
                             h5ckpt_error **err)
{
    *tokens = (struct hc_tokens){0};
    h5ckpt_file *file;
    h5ckpt_status status = hc_file_open(folder, name, &file, err);
    if (!status)
        status = read_tokens(file, name, tokens, err);
    h5ckpt_close(file);
    return status;
}
