#include "foreign/container/json.h"

#include "base/error.h"
#include "base/float_mode.h"

#include <stdlib.h>
#include <string.h>

/* A text, and how far it has been parsed. */
struct source {
    char *text;
    size_t at, size;
    const char *const *wanted; /* the members whose values are parsed, up to a NULL; NULL for all */
    size_t value_flags;
    /* The member in hand: */
    json_t *name, *value;
    size_t value_start;
};

static h5ckpt_status read_source(const h5ckpt_file *file, uint32_t number, uint64_t offset, uint64_t size,
                                 struct source *source, h5ckpt_error **err)
{
    source->size = size;
    h5ckpt_status status = hc_json_read_text(file, number, offset, size, &source->text, err);
    source->at = status ? 0 : hc_byte_order_mark(source->text, size);
    return status;
}

static h5ckpt_status bad_json(const struct source *source, const char *reason, h5ckpt_error **err)
{
    size_t line = 1, column = 0;
    for (size_t i = 0; i < source->at; i++) {
        line += source->text[i] == '\n';
        column = source->text[i] == '\n' ? 0 : column + 1;
    }
    return hc_fail(err, H5CKPT_ERR_FORMAT, "bad JSON at line %zu, column %zu: %s", line, column, reason);
}

static h5ckpt_status take_value(struct source *source, size_t flags, json_t **value, h5ckpt_error **err)
{
    json_error_t problem;
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    *value = json_loadb(source->text + source->at, source->size - source->at, JSON_REJECT_DUPLICATES | flags,
                        &problem);
    hc_float_mode_restore(&host);
    source->at += (size_t)problem.position;
    if (*value)
        return H5CKPT_OK;
    /* Jansson leaves no text when an allocation fails. */
    if (!problem.text[0] || json_error_code(&problem) == json_error_out_of_memory)
        return hc_nomem(err);
    bool has_nul = json_error_code(&problem) == json_error_null_character ||
                   json_error_code(&problem) == json_error_null_byte_in_key;
    return bad_json(source, has_nul ? "a name or text holds a NUL (\\u0000)" : problem.text, err);
}

/* The next character that is not white space, which stays untaken; -1 at the end. */
static int peek(struct source *source)
{
    for (; source->at < source->size; source->at++) {
        unsigned char next = (unsigned char)source->text[source->at];
        if (next != ' ' && next != '\t' && next != '\r' && next != '\n')
            return next;
    }
    return -1;
}

static bool take(struct source *source, char mark)
{
    bool found = peek(source) == mark;
    source->at += found;
    return found;
}

static bool is_wanted(const struct source *source, const char *name)
{
    const char *const *wanted = source->wanted;
    while (wanted && *wanted && strcmp(*wanted, name) != 0)
        wanted++;
    return !wanted || *wanted;
}

/* A model's topology is its own tool's business, and may hold what Jansson refuses: a huge number, half a
 * surrogate pair, NaN. So only its end is looked for. */
static h5ckpt_status skip_value(struct source *source, h5ckpt_error **err)
{
    bool in_string = false;
    peek(source);
    for (size_t depth = 0, start = source->at; source->at < source->size; source->at++) {
        char next = source->text[source->at];
        if (!in_string && !depth && strchr(",}] \t\r\n", next))
            return source->at > start ? H5CKPT_OK : bad_json(source, "expected a value", err);
        if (in_string && next == '\\' && source->at + 1 < source->size)
            source->at++;
        else if (next == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (size_t)((next == '{' || next == '[') - (next == '}' || next == ']'));
    }
    return bad_json(source, "the text ends within a value", err);
}

static h5ckpt_status take_member(struct source *source, h5ckpt_error **err)
{
    const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK;
    h5ckpt_status status = peek(source) == '"' ? take_value(source, flags, &source->name, err)
                                               : bad_json(source, "expected a name", err);
    if (status)
        return status;
    if (!take(source, ':'))
        return bad_json(source, "expected ':'", err);
    source->value_start = source->at;
    return is_wanted(source, json_string_value(source->name))
               ? take_value(source, flags | source->value_flags, &source->value, err)
               : skip_value(source, err);
}

/* Moves to the next member of the object that the text is, and returns its name. Call it until it gives NULL,
 * which it does after the last member, or once *status is a failure. */
static const char *next_member(struct source *source, h5ckpt_status *status, h5ckpt_error **err)
{
    bool is_first = !source->name;
    json_decref(source->name);
    json_decref(source->value);
    source->name = source->value = NULL;
    if (*status)
        return NULL;
    if (is_first && !take(source, '{'))
        *status = bad_json(source, "expected an object", err);
    else if (take(source, '}'))
        *status = peek(source) < 0 ? H5CKPT_OK : bad_json(source, "expected nothing after the object", err);
    else
        *status = is_first || take(source, ',') ? take_member(source, err)
                                                : bad_json(source, "expected ',' or '}'", err);
    if (!*status)
        return json_string_value(source->name);
    json_decref(source->name);
    return NULL;
}

h5ckpt_status hc_json_parse_members(const char *text, size_t size, const char *const *members,
                                    json_t **document, h5ckpt_error **err)
{
    struct source source = {(char *)text, hc_byte_order_mark(text, size), size, members};
    if (peek(&source) != '{')
        return take_value(&source, 0, document, err);
    *document = json_object();
    h5ckpt_status status = *document ? H5CKPT_OK : hc_nomem(err);
    for (const char *name; (name = next_member(&source, &status, err));) {
        if (source.value && hc_json_member(*document, name))
            status = bad_json(&source, "duplicate object key", err);
        else if (source.value && json_object_set(*document, name, source.value) != 0)
            status = hc_nomem(err);
    }
    return status;
}

h5ckpt_status hc_json_read_members(const h5ckpt_file *file, uint32_t number, uint64_t offset, uint64_t size,
                                   hc_json_visit visit, void *context, h5ckpt_error **err)
{
    struct source source = {.value_flags = JSON_ALLOW_NUL};
    h5ckpt_status status = read_source(file, number, offset, size, &source, err);
    for (const char *name; (name = next_member(&source, &status, err));)
        status = visit(context, name, source.value);
    free(source.text);
    return status;
}

h5ckpt_status hc_json_parse(const char *text, json_t **document, h5ckpt_error **err)
{
    return take_value(&(struct source){(char *)text, .size = strlen(text)}, 0, document, err);
}

h5ckpt_status hc_json_set_member(const h5ckpt_file *file, const char *name, const char *value,
                                 const char *required, struct hc_text *text, h5ckpt_error **err)
{
    struct source source = {.wanted = (const char *const[]){NULL}};
    size_t count = 0;          /* of members with that name */
    size_t start = 0, end = 0; /* of its value, or else both at the end of the required one's */
    h5ckpt_status status = read_source(file, 0, 0, hc_stored_size(file, 0), &source, err);
    for (const char *found; (found = next_member(&source, &status, err));) {
        if (!strcmp(found, name)) {
            count++;
            start = source.value_start;
            end = source.at;
        } else if (!count && !strcmp(found, required)) {
            start = end = source.at;
        }
    }
    if (!status && (!end || count > 1))
        status = hc_fail(err, H5CKPT_ERR_FORMAT, "expected one \"%s\" or a \"%s\"", name, required);
    if (!status) {
        hc_text_add(text, source.text, start);
        if (!count)
            hc_text_printf(text, ",\"%s\":", name);
        hc_text_printf(text, "%s%s", value, source.text + end);
    }
    free(source.text);
    return status || !text->failed ? status : hc_nomem(err);
}

static int append(const char *bytes, size_t size, void *text)
{
    hc_text_add(text, bytes, size);
    return 0;
}

h5ckpt_status hc_json_write(const json_t *document, size_t flags, struct hc_text *text, h5ckpt_error **err)
{
    struct hc_float_mode host;
    hc_float_mode_reset(&host);
    int failure = json_dump_callback(document, append, text, flags);
    hc_float_mode_restore(&host);
    return failure || text->failed ? hc_nomem(err) : H5CKPT_OK;
}

json_t *hc_json_member(const json_t *object, const char *name)
{
    return json_object_iter_value(json_object_iter_at((json_t *)object, name));
}

h5ckpt_status hc_json_list_members(json_t *object, struct hc_item **members, size_t *count,
                                   h5ckpt_error **err)
{
    /* With no call to step an iterator, take the first member of a shallow copy until none is left. Jansson's
     * copy leaves out members that it has no memory for. */
    size_t size = json_object_size(object);
    json_t *rest = size ? json_copy(object) : NULL;
    *members = hc_array(size, sizeof **members);
    *count = *members && json_object_size(rest) == size ? size : 0;
    for (size_t i = 0; i < *count; i++) {
        void *member = json_object_iter_at(object, json_object_iter_key(json_object_iter(rest)));
        (*members)[i] = (struct hc_item){json_object_iter_key(member), json_object_iter_value(member)};
        json_object_del(rest, (*members)[i].name);
    }
    json_decref(rest);
    return *members && *count == size ? H5CKPT_OK : hc_nomem(err);
}

bool hc_json_count(const json_t *value, uint64_t *count)
{
    if (json_is_integer(value)) {
        *count = (uint64_t)json_integer_value(value);
        return json_integer_value(value) >= 0;
    }
    double real = json_real_value(value);
    if (!json_is_real(value) || real < 0 || real > 0x1p53)
        return false;
    *count = (uint64_t)real;
    return (double)*count == real;
}

h5ckpt_status hc_json_read_shape(const json_t *value, const char *name, size_t *rank, uint64_t *shape,
                                 h5ckpt_error **err)
{
    if (!json_is_array(value))
        return hc_fail(err, H5CKPT_ERR_FORMAT, "tensor '%s' has no list as its \"shape\"", name);
    *rank = json_array_size(value);
    if (*rank > H5CKPT_MAX_RANK)
        return hc_fail(err, H5CKPT_ERR_LIMIT, "tensor '%s' has rank %zu; the limit is %d", name, *rank,
                       H5CKPT_MAX_RANK);
    for (size_t axis = 0; axis < *rank; axis++) {
        if (!hc_json_count(json_array_get(value, axis), &shape[axis]))
            return hc_fail(err, H5CKPT_ERR_FORMAT,
                           "axis %zu of the shape of '%s' is not a whole number from 0 up", axis, name);
    }
    return H5CKPT_OK;
}

json_t *hc_json_shape(size_t rank, const uint64_t *shape)
{
    json_t *list = json_array();
    for (size_t axis = 0; list && axis < rank; axis++) {
        if (json_array_append_new(list, json_integer((json_int_t)shape[axis])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
