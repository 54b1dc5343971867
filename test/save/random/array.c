#include "array.h"

#include "../../../tools/bench/simulated_device.h"

#include <pthread.h>
#include <stdatomic.h>

enum { BLANK = 0xa5, N_CODES = 128, MAX_CALLBACK_BYTES = 8 << 20 };

static uint64_t sequence;
static pthread_t calling_thread;
static atomic_bool in_callback;

void seed_draws(uint64_t seed)
{
    sequence = seed;
    calling_thread = pthread_self();
}

uint64_t draw(uint64_t bound)
{
    return random_below(&sequence, bound);
}

bool one_in(uint64_t count)
{
    return draw(count) == 0;
}

/* ---- Values ---- */

bool is_float(h5ckpt_dtype dtype)
{
    return dtype >= H5CKPT_F8E4M3 && dtype <= H5CKPT_F64;
}

bool is_integer(h5ckpt_dtype dtype)
{
    return dtype >= H5CKPT_I8 && dtype <= H5CKPT_U64;
}

static bool is_complex(h5ckpt_dtype dtype)
{
    return dtype == H5CKPT_C64 || dtype == H5CKPT_C128;
}

h5ckpt_dtype draw_related_dtype(h5ckpt_dtype dtype)
{
    if (is_float(dtype))
        return (h5ckpt_dtype)(H5CKPT_F8E4M3 + draw(H5CKPT_F64 - H5CKPT_F8E4M3 + 1));
    if (is_integer(dtype))
        return (h5ckpt_dtype)(H5CKPT_I8 + draw(H5CKPT_U64 - H5CKPT_I8 + 1));
    return is_complex(dtype) ? (h5ckpt_dtype)(H5CKPT_C64 + draw(2)) : dtype;
}

/* A code is a sign, an exponent from -3 to 4 and two bits of mantissa, which every float type holds. */
static uint64_t float_bits(h5ckpt_dtype dtype, uint64_t code)
{
    static const int exponent_widths[] = {[H5CKPT_F8E4M3] = 4, [H5CKPT_F8E5M2] = 5, [H5CKPT_F16] = 5,
                                          [H5CKPT_BF16] = 8,   [H5CKPT_F32] = 8,    [H5CKPT_F64] = 11};
    int width = (int)h5ckpt_dtype_size(dtype) * 8, mantissa = width - 1 - exponent_widths[dtype];
    uint64_t bias = ((uint64_t)1 << (exponent_widths[dtype] - 1)) - 1;
    return (code >> 5 & 1) << (width - 1) | (bias - 3 + (code >> 2 & 7)) << mantissa |
           (code & 3) << (mantissa - 2);
}

static void fill_castable(const struct array *array, char *plain)
{
    h5ckpt_dtype dtype = array->dtype;
    uint64_t count = array->count, state = array->value_seed, bits[N_CODES];
    if (is_complex(dtype)) {
        dtype = dtype == H5CKPT_C64 ? H5CKPT_F32 : H5CKPT_F64;
        count *= 2;
    }
    for (uint64_t code = 0; code < N_CODES; code++)
        bits[code] = is_float(dtype) ? float_bits(dtype, code) : dtype == H5CKPT_BOOL ? code & 1 : code;
    size_t size = h5ckpt_dtype_size(dtype);
    for (uint64_t i = 0; i < count; i++)
        memcpy(plain + i * size, &bits[random_next(&state) % N_CODES], size);
}

/* Half of the arrays are printable, since the format stores text differently from other bytes. */
static void fill_strings(const struct array *array, h5ckpt_bytes *plain, char *text)
{
    uint64_t state = array->value_seed;
    random_fill(&state, text, array->text_size);
    for (size_t i = 0; array->value_seed % 2 && i < array->text_size; i++)
        text[i] = (char)('a' + (text[i] & 15));
    for (uint64_t i = 0; i < array->count; i++) {
        size_t size = random_below(&state, 4) ? random_below(&state, array->text_size + 1) : 0;
        plain[i] = (h5ckpt_bytes){text + random_below(&state, array->text_size - size + 1), size};
    }
}

/* The values in C order, to be freed. Strings point into `text`. */
static void *plain_values(const struct array *array, char *text)
{
    size_t size = array->count * h5ckpt_dtype_size(array->dtype);
    void *plain = calloc(1, size + 1);
    ck_assert_ptr_nonnull(plain);
    if (array->dtype == H5CKPT_STRING)
        fill_strings(array, plain, text);
    else if (array->castable || array->dtype == H5CKPT_BOOL)
        fill_castable(array, plain);
    else
        random_fill(&(uint64_t){array->value_seed}, plain, size);
    return plain;
}

struct array draw_array(h5ckpt_dtype dtype, uint64_t count, bool castable)
{
    struct array array = {.dtype = dtype, .count = 1, .castable = castable, .value_seed = draw(UINT64_MAX)};
    array.rank = count == 1 && !one_in(4) ? 0 : 1 + (uint32_t)draw(MAX_AXES);
    uint64_t rest = array.rank ? draw(array.rank) : 0;
    for (uint32_t axis = 0; axis < array.rank; axis++) {
        uint64_t room = count / array.count, longest = one_in(2) ? 5 : 300;
        array.shape[axis] = axis == rest ? 1 : 1 + draw(room && room < longest ? room : longest);
        array.count *= array.shape[axis];
    }
    if (array.rank) {
        array.shape[rest] = (count + array.count - 1) / array.count;
        array.count *= array.shape[rest];
    }
    if (dtype == H5CKPT_STRING)
        array.text_size = count < 4 && one_in(3) ? 200000 : 60;
    return array;
}

/* ---- Placement ---- */

/* Two, so that some copies go through the other's scratch memory. They last as long as the process. */
static h5ckpt_device *draw_device(void)
{
    static struct simulation *simulations[2];
    struct simulation **drawn = &simulations[one_in(4)];
    *drawn = *drawn ? *drawn : simulation_new();
    return (*drawn)->device;
}

static void draw_memory(const struct array *array, struct shard *shard, bool allow_callbacks)
{
    shard->through_callbacks = allow_callbacks && one_in(2);
    shard->device =
        shard->through_callbacks && array->dtype != H5CKPT_STRING && one_in(2) ? draw_device() : NULL;
    shard->spans_gaps = one_in(2);
    shard->strided = one_in(2);
    uint32_t order[MAX_AXES] = {0};
    for (uint32_t axis = 0; axis < array->rank; axis++) {
        uint64_t other = shard->strided ? draw(axis + 1) : axis;
        order[axis] = order[other];
        order[other] = axis;
    }
    uint64_t span = shard->strided && one_in(6) ? 2 : 1, first = 0;
    for (uint32_t i = array->rank; i--;) {
        uint64_t extent = shard->extent[order[i]];
        bool backwards = shard->strided && !shard->through_callbacks && extent && one_in(3);
        shard->strides[order[i]] = backwards ? -(int64_t)span : (int64_t)span;
        first += backwards ? (extent - 1) * span : 0;
        span *= extent ? extent : 1;
        span += shard->strided && one_in(3) ? 1 + draw(3) : 0;
    }
    shard->size = span * h5ckpt_dtype_size(array->dtype);
    shard->memory = memset(scratch(shard->size), BLANK, shard->size);
    shard->first = shard->memory + first * h5ckpt_dtype_size(array->dtype);
}

/* Either half may be empty, and either may come first. */
static void split_a_shard(struct array *array)
{
    struct shard *old = &array->shards[draw(array->n_shards)], *added = &array->shards[array->n_shards++];
    *added = *old;
    uint64_t axis = draw(array->rank), cut = draw(old->extent[axis] + 1);
    struct shard *low = one_in(2) ? old : added, *high = low == old ? added : old;
    low->extent[axis] = cut;
    high->offset[axis] += cut;
    high->extent[axis] -= cut;
}

struct array *draw_placement(struct array array, bool allow_shards, bool allow_callbacks)
{
    array.sharded = allow_shards && array.rank && one_in(2);
    array.n_shards = 1;
    array.shards[0] = (struct shard){0};
    memcpy(array.shards[0].extent, array.shape, sizeof array.shape);
    for (uint64_t splits = array.sharded ? draw(MAX_SHARDS) : 0; splits; splits--)
        split_a_shard(&array);
    for (size_t i = 0; i < array.n_shards; i++)
        draw_memory(&array, &array.shards[i], allow_callbacks);
    array.text = scratch(array.text_size);
    return memcpy(scratch(sizeof array), &array, sizeof array);
}

/* ---- Callbacks and binding ---- */

static void enter_callback(void)
{
    if (!pthread_equal(pthread_self(), calling_thread))
        ck_abort_msg("a callback ran on another thread");
    if (atomic_exchange(&in_callback, true))
        ck_abort_msg("a callback ran inside another");
}

static h5ckpt_status copy_in_callback(const struct shard *shard, uint64_t offset, void *to, const void *from,
                                      size_t size)
{
    enter_callback();
    if (size > MAX_CALLBACK_BYTES || offset + size > shard->size)
        ck_abort_msg("a callback was asked for %zu bytes at %zu of %zu", size, (size_t)offset, shard->size);
    memcpy(to, from, size);
    in_callback = false;
    return H5CKPT_OK;
}

static h5ckpt_status get(void *user, uint64_t offset, void *buffer, size_t size)
{
    const struct shard *shard = user;
    return copy_in_callback(shard, offset, buffer, shard->first + offset, size);
}

static h5ckpt_status set(void *user, uint64_t offset, const void *buffer, size_t size)
{
    const struct shard *shard = user;
    return copy_in_callback(shard, offset, shard->first + offset, buffer, size);
}

bool check_progress(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    enter_callback();
    if (done > total)
        ck_abort_msg("progress is at %zu of %zu", (size_t)done, (size_t)total);
    in_callback = false;
    return true;
}

void bind_array(h5ckpt_node *node, const char *name, struct array *array, uint32_t flags)
{
    for (size_t i = 0; i < array->n_shards; i++) {
        struct shard *shard = &array->shards[i];
        h5ckpt_tensor tensor =
            *TENSOR(.flags = i ? 0 : flags, .dtype = array->dtype, .rank = array->rank, .shape = array->shape,
                    .strides = shard->strided ? shard->strides : NULL);
        if (array->sharded) {
            tensor.offset = shard->offset;
            tensor.extent = shard->extent;
        }
        if (shard->device) {
            tensor.device = shard->device;
            tensor.buffer = shard->first;
        } else if (shard->through_callbacks) {
            tensor.flags |= shard->spans_gaps ? H5CKPT_TENSOR_SPAN_GAPS : 0;
            tensor.get = get;
            tensor.set = set;
            tensor.user = shard;
        } else {
            tensor.data = shard->first;
        }
        OK(h5ckpt_bind_tensor(node, name, &tensor));
    }
}

/* ---- Between a plain array and the shards ---- */

/* Where a row of a shard, along the last axis, lies: in bytes from `first`, and in the plain array. */
struct row {
    int64_t start, step;
    uint64_t index, length;
};

/* False past the last row. */
static bool find_row(const struct array *array, const struct shard *shard, uint64_t number, struct row *row)
{
    int64_t size = (int64_t)h5ckpt_dtype_size(array->dtype);
    *row = (struct row){.length = 1};
    uint64_t plain_stride = 1;
    for (uint32_t axis = array->rank; axis--; plain_stride *= array->shape[axis]) {
        if (!shard->extent[axis])
            return false;
        row->index += shard->offset[axis] * plain_stride;
        if (axis == array->rank - 1) {
            row->length = shard->extent[axis];
            row->step = shard->strides[axis] * size;
            continue;
        }
        row->index += number % shard->extent[axis] * plain_stride;
        row->start += (int64_t)(number % shard->extent[axis]) * shard->strides[axis] * size;
        number /= shard->extent[axis];
    }
    return number == 0;
}

static bool same_element(h5ckpt_dtype dtype, const void *found, const void *wanted, size_t size)
{
    if (dtype != H5CKPT_STRING)
        return !memcmp(found, wanted, size);
    const h5ckpt_bytes *string = found, *other = wanted;
    return string->size == other->size && (!other->size || !memcmp(string->data, other->data, other->size));
}

void store_values(struct array *array)
{
    size_t size = h5ckpt_dtype_size(array->dtype);
    char *plain = plain_values(array, array->text);
    struct row row;
    for (const struct shard *shard = array->shards; shard < array->shards + array->n_shards; shard++) {
        for (uint64_t number = 0; find_row(array, shard, number, &row); number++) {
            for (uint64_t i = 0; i < row.length; i++)
                memcpy(shard->first + row.start + (int64_t)i * row.step, plain + (row.index + i) * size,
                       size);
        }
    }
    free(plain);
}

void check_values(struct array *array, const char *label)
{
    size_t size = h5ckpt_dtype_size(array->dtype);
    char *plain = plain_values(array, array->text);
    struct row row;
    for (const struct shard *shard = array->shards; shard < array->shards + array->n_shards; shard++) {
        for (uint64_t number = 0; find_row(array, shard, number, &row); number++) {
            for (uint64_t i = 0; i < row.length; i++) {
                char *element = shard->first + row.start + (int64_t)i * row.step;
                if (!same_element(array->dtype, element, plain + (row.index + i) * size, size))
                    ck_abort_msg("%s: element %zu of %zu, as %s, is wrong", label, (size_t)(row.index + i),
                                 (size_t)array->count, h5ckpt_dtype_name(array->dtype));
                memset(element, BLANK, size);
            }
        }
    }
    free(plain);
    check_blank(array, label);
}

void blank_memory(struct array *array)
{
    memset(array->text, BLANK, array->text_size);
    for (size_t i = 0; i < array->n_shards; i++)
        memset(array->shards[i].memory, BLANK, array->shards[i].size);
}

void check_blank(const struct array *array, const char *label)
{
    for (const struct shard *shard = array->shards; shard < array->shards + array->n_shards; shard++) {
        /* Each byte equals the next one. */
        if (*shard->memory != (char)BLANK || memcmp(shard->memory, shard->memory + 1, shard->size - 1) != 0)
            ck_abort_msg("%s: memory that was not to be restored has changed", label);
    }
}
