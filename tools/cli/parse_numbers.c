/* Numbers as cat prints them, or in the brackets and commas of a Python list. The command never sets a
 * locale, so the decimal mark is always a point. */
#include "parse.h"
#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_WORD = 1100 }; /* any f64, written out in full */

enum verdict { FITS, MALFORMED, OUT_OF_RANGE };

struct parser {
    const struct value_text *text;
    h5ckpt_dtype dtype;
    uint64_t expected, row, found; /* words: f4e2m1x2 has two for each element */
    int64_t depth;                 /* of square brackets */
    bool ends_row;                 /* the gap before the word in hand */
    char word[LONGEST_WORD + 2];
    size_t length;
};

static bool is_gap(int c)
{
    return isspace(c) || c == ',' || c == '[' || c == ']' || c == '(' || c == ')';
}

/* False at the end of the text. NumPy wraps long rows, so a line break within brackets ends none. */
static bool next_word(struct parser *parser)
{
    FILE *stream = parser->text->stream;
    int c;
    for (parser->ends_row = false; is_gap(c = getc_unlocked(stream));) {
        parser->depth += (c == '[') - (c == ']');
        parser->ends_row |= c == ']' || (c == '\n' && !parser->depth);
    }
    for (parser->length = 0; c != EOF && !is_gap(c) && parser->length <= LONGEST_WORD;
         c = getc_unlocked(stream))
        parser->word[parser->length++] = (char)c;
    parser->word[parser->length] = '\0';
    if (c != EOF)
        ungetc(c, stream);
    return parser->length;
}

static enum verdict parse_bool(const char *word, uint8_t *out)
{
    *out = !strcasecmp(word, "true") || !strcmp(word, "1");
    return *out || !strcasecmp(word, "false") || !strcmp(word, "0") ? FITS : MALFORMED;
}

static enum verdict parse_integer(const char *word, h5ckpt_dtype dtype, void *out)
{
    bool is_negative = *word == '-', is_signed = widened(dtype) == H5CKPT_I64;
    const char *digits = word + (is_negative || *word == '+');
    char *end;
    errno = 0;
    uint64_t magnitude = strtoumax(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || *end)
        return MALFORMED;
    size_t size = h5ckpt_dtype_size(dtype);
    uint64_t largest = UINT64_MAX >> (64 - 8 * size + is_signed);
    if (errno || magnitude > (!is_negative ? largest : is_signed ? largest + 1 : 0))
        return OUT_OF_RANGE;
    /* The library runs on little-endian machines only. */
    memcpy(out, &(uint64_t){is_negative ? 0 - magnitude : magnitude}, size);
    return FITS;
}

/* Moves *text past the number. An f32 is rounded once, from the digits. */
static enum verdict parse_real(const char **text, bool is_f32, double *out)
{
    char *end;
    errno = 0;
    *out = is_f32 ? strtof(*text, &end) : strtod(*text, &end);
    if (end == *text)
        return MALFORMED;
    *text = end;
    return errno == ERANGE && (isinf(*out) || *out == 0) ? OUT_OF_RANGE : FITS;
}

/* "3-4j", "3" or "4j" */
static enum verdict parse_complex(const char *word, bool is_f32, double out[2])
{
    out[1] = 0;
    enum verdict verdict = parse_real(&word, is_f32, &out[0]);
    if (verdict || !*word)
        return verdict;
    if (*word == '+' || *word == '-') {
        verdict = parse_real(&word, is_f32, &out[1]);
    } else {
        out[1] = out[0];
        out[0] = 0;
    }
    return verdict ? verdict : strcmp(word, "j") ? MALFORMED : FITS;
}

/* The library casts to neither of the next two types, so a value must be one of theirs. */
static enum verdict encode_scale(double value, uint8_t *out)
{
    enum { NAN_CODE = 0xff, BIAS = 127 };
    int exponent = 0;
    bool is_power = isfinite(value) && frexp(value, &exponent) == 0.5;
    *out = (uint8_t)(isnan(value) ? NAN_CODE : exponent - 1 + BIAS);
    return isnan(value) || (is_power && abs(exponent - 1) <= BIAS) ? FITS : OUT_OF_RANGE;
}

static enum verdict encode_half_pair(double value, unsigned which, uint8_t *out)
{
    for (unsigned code = 0; code < 16; code++) {
        if (f4_value(code) == value && !signbit(f4_value(code)) == !signbit(value)) {
            *out = (uint8_t)(which ? *out | code << 4 : code);
            return FITS;
        }
    }
    return OUT_OF_RANGE;
}

/* Floats and complex numbers go to `stage`, to be rounded a chunk at a time, and the rest to `values`. */
static enum verdict parse_word(const struct parser *parser, void *values, double *stage)
{
    const char *word = parser->word;
    h5ckpt_dtype dtype = parser->dtype;
    uint8_t *bytes = values;
    uint64_t i = parser->found;
    if (parser->length > LONGEST_WORD || strlen(word) != parser->length)
        return MALFORMED;
    if (dtype == H5CKPT_BOOL)
        return parse_bool(word, bytes + i);
    if (is_integer(dtype))
        return parse_integer(word, dtype, bytes + i * h5ckpt_dtype_size(dtype));
    if (widened(dtype) == H5CKPT_C128)
        return parse_complex(word, dtype == H5CKPT_C64, stage + 2 * (i % CHUNK_ELEMENTS));
    double *value = stage + i % CHUNK_ELEMENTS;
    enum verdict verdict = parse_real(&word, dtype == H5CKPT_F32 || dtype == H5CKPT_F8E8M0, value);
    if (verdict || *word)
        return verdict ? verdict : MALFORMED;
    if (dtype == H5CKPT_F4E2M1X2)
        return encode_half_pair(*value, i % 2, bytes + i / 2);
    return dtype == H5CKPT_F8E8M0 ? encode_scale(*value, bytes + i) : FITS;
}

static bool refuse(const struct parser *parser, enum verdict verdict, const char *word, uint64_t element)
{
    const struct value_text *text = parser->text;
    char *clipped = text_clipped(word, 60);
    complain("%s: %s is %s: '%s'%s%s %s %s", text->input->path, text->key, type_label(text->entry).text,
             clipped, h5ckpt_entry_rank(text->entry) ? " at " : "",
             h5ckpt_entry_rank(text->entry) ? index_label(text->entry, element).text : "",
             verdict == MALFORMED ? "is no value of type" : "does not fit", h5ckpt_dtype_name(parser->dtype));
    free(clipped);
    return false;
}

/* cat prints every NaN alike, so a NaN that stays one keeps its sign and payload. A tensor that is damaged
 * has none to keep. */
static void keep_nans(const struct parser *parser, const double *stage, char *out, uint64_t first,
                      size_t count)
{
    h5ckpt_restore_options options = {.struct_size = sizeof options, .flags = H5CKPT_ALLOW_CAST};
    h5ckpt_file *file = parser->text->input->file;
    h5ckpt_dtype dtype = parser->dtype;
    size_t parts = widened(dtype) == H5CKPT_C128 ? 2 : 1, size = h5ckpt_dtype_size(dtype) / parts;
    char *key = key_of(parser->text->entry), *bits = allocate(count * parts, size);
    double *old = allocate(count * parts, sizeof *old);
    bool is_read = !h5ckpt_read_range(file, key, dtype, bits, first, count, &options, NULL) &&
                   !h5ckpt_read_range(file, key, widened(dtype), old, first, count, &options, NULL);
    for (size_t i = 0; is_read && i < count * parts; i++) {
        if (isnan(stage[i]) && isnan(old[i]))
            memcpy(out + i * size, bits + i * size, size);
    }
    free(old);
    free(bits);
    free(key);
}

/* Rounding may move a value, but not to zero, infinity or NaN. */
static bool round_chunk(const struct parser *parser, const double *stage, void *values)
{
    uint64_t first = (parser->found - 1) / CHUNK_ELEMENTS * CHUNK_ELEMENTS;
    size_t count = (size_t)(parser->found - first), parts = widened(parser->dtype) == H5CKPT_C128 ? 2 : 1;
    char *out = (char *)values + first * h5ckpt_dtype_size(parser->dtype);
    double *rounded = allocate(count * parts, sizeof *rounded);
    h5ckpt_error *error = NULL;
    bool fits = !outcome_of(round_values(stage, count, parser->dtype, out, rounded, &error), &error);
    bool has_nan = false;
    for (size_t i = 0; fits && i < count * parts; i++) {
        has_nan |= isnan(stage[i]);
        if (!isinf(rounded[i]) != !isinf(stage[i]) || !isnan(rounded[i]) != !isnan(stage[i]) ||
            (rounded[i] == 0) != (stage[i] == 0))
            fits = refuse(parser, OUT_OF_RANGE, real_label(stage[i], H5CKPT_F64).text, first + i / parts);
    }
    if (fits && has_nan)
        keep_nans(parser, stage, out, first, count);
    free(rounded);
    return fits;
}

static bool take_word(struct parser *parser, void *values, double *stage)
{
    const struct value_text *text = parser->text;
    if (parser->ends_row && parser->row && parser->found % parser->row) {
        complain("%s: %s is %s: expected rows of %" PRIu64 " values, found one that ends after %" PRIu64,
                 text->input->path, text->key, type_label(text->entry).text, parser->row,
                 parser->found % parser->row);
        return false;
    }
    enum verdict verdict = parse_word(parser, values, stage);
    if (verdict)
        return refuse(parser, verdict, parser->word, parser->found >> (parser->dtype == H5CKPT_F4E2M1X2));
    parser->found++;
    bool ends_chunk = parser->found % CHUNK_ELEMENTS == 0 || parser->found == parser->expected;
    return !ends_chunk || !can_round_to(parser->dtype) || round_chunk(parser, stage, values);
}

static bool check_end(struct parser *parser)
{
    const struct value_text *text = parser->text;
    while (next_word(parser))
        parser->found++;
    if (ferror(text->stream))
        complain("cannot read the value: %s", strerror(errno));
    else if (parser->found != parser->expected)
        complain("%s: %s is %s: expected %" PRIu64 " value%s, found %" PRIu64, text->input->path, text->key,
                 type_label(text->entry).text, parser->expected, plural(parser->expected), parser->found);
    return !ferror(text->stream) && parser->found == parser->expected;
}

/* No number begins with the first byte of a byte order mark, so none has to be put back after it. */
static bool skip_byte_order_mark(FILE *stream)
{
    char mark[sizeof BYTE_ORDER_MARK] = "";
    if (ungetc(getc(stream), stream) != (unsigned char)BYTE_ORDER_MARK[0] ||
        (fgets(mark, sizeof mark, stream) && !strcmp(mark, BYTE_ORDER_MARK)))
        return true;
    complain("expected a number, but the value begins with '%s'", mark);
    return false;
}

bool parse_numbers(const struct value_text *text, void *values)
{
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(text->entry);
    size_t rank = h5ckpt_entry_rank(text->entry);
    uint64_t words = dtype == H5CKPT_F4E2M1X2 ? 2 : 1;
    struct parser parser = {text, dtype, words * h5ckpt_entry_elements(text->entry),
                            rank > 1 ? words * h5ckpt_entry_shape(text->entry)[rank - 1] : 0};
    double *stage = allocate(CHUNK_ELEMENTS, 2 * sizeof *stage);
    bool is_valid = skip_byte_order_mark(text->stream);
    while (is_valid && parser.found < parser.expected && next_word(&parser))
        is_valid = take_word(&parser, values, stage);
    free(stage);
    return is_valid && check_end(&parser);
}
