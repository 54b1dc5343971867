#include "foreign/container/pickle.h"

#include "base/error.h"
#include "codec/swap.h"
#include "foreign/container/integer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 16 << 10, MAX_LINE_BYTES = 4096 };

enum { TO_MARK = 255 };

struct machine;

struct opcode {
    void (*run)(struct machine *m);
    unsigned width; /* of the number that follows */
    enum hc_py_kind kind;
    unsigned count; /* of the values that it takes, or a bool's value */
};

/* After a failure, reads give zeros, and every new or popped value is `spare`. */
struct machine {
    struct hc_pickles *pickles;
    const h5ckpt_file *file;
    const struct hc_member *member;
    uint64_t position, buffer_start, buffer_end;
    const struct opcode *op; /* that is being run */
    uint64_t number;         /* that follows it */
    bool has_stopped;
    HC_VECTOR(struct hc_py *) stack, memo;
    HC_VECTOR(size_t) marks;
    struct hc_py spare;
    h5ckpt_status status;
    h5ckpt_error **err;
    char buffer[BUFFER_BYTES];
};

static void refuse(struct machine *m, const char *why)
{
    if (!m->status)
        m->status = hc_fail(m->err, H5CKPT_ERR_FORMAT, "the pickle is malformed before byte %" PRIu64 ": %s",
                            m->position, why);
}

static void check_memory(struct machine *m, bool is_there)
{
    if (!is_there && !m->status)
        m->status = hc_nomem(m->err);
}

static void take(struct machine *m, void *out, size_t size)
{
    if (size > m->member->size - m->position)
        refuse(m, "it ends too soon");
    if (!m->status && size > BUFFER_BYTES) {
        m->status = hc_member_read(m->file, m->member, m->position, out, size, m->err);
    } else if (!m->status) {
        if (m->position + size > m->buffer_end) {
            m->buffer_start = m->position;
            m->buffer_end = hc_min(m->position + BUFFER_BYTES, m->member->size);
            m->status = hc_member_read(m->file, m->member, m->position, m->buffer,
                                       m->buffer_end - m->position, m->err);
        }
        memcpy(out, m->buffer + (m->position - m->buffer_start), size);
    }
    if (m->status)
        memset(out, 0, size);
    else
        m->position += size;
}

static uint64_t take_number(struct machine *m, size_t width)
{
    uint64_t number = 0;
    take(m, &number, width);
    return number;
}

static void *allocate(struct machine *m, uint64_t count, size_t item_size)
{
    uint64_t used =
        m->pickles->arena.total + (m->stack.capacity + m->memo.capacity + m->marks.capacity) * sizeof(size_t);
    if (!m->status && used + count * item_size > hc_file_budget(m->file))
        m->status = hc_fail(m->err, H5CKPT_ERR_LIMIT,
                            "the pickle's values take more than %" PRIu64
                            " bytes, the limit for this file (max_bytes raises it)",
                            hc_file_budget(m->file));
    void *memory = m->status ? NULL : hc_arena_array(&m->pickles->arena, count, item_size);
    check_memory(m, memory || !count);
    return memory;
}

static void push(struct machine *m, struct hc_py *value)
{
    /* Checks the budget before the stack grows, since a recalled value allocates nothing else. */
    if (m->stack.count == m->stack.capacity)
        allocate(m, 1, 1);
    check_memory(m, HC_APPEND(&m->stack, value));
}

static struct hc_py *push_new(struct machine *m, enum hc_py_kind kind)
{
    struct hc_py *value = allocate(m, 1, sizeof *value);
    value = value ? value : &m->spare;
    memset(value, 0, sizeof *value);
    value->kind = kind;
    push(m, value);
    return value;
}

/* Where the top `count` values begin, which must lie above the last mark. */
static size_t top_values(struct machine *m, size_t count)
{
    size_t floor = m->marks.count ? m->marks.items[m->marks.count - 1] : 0;
    if (m->stack.count - floor >= count)
        return m->stack.count - count;
    refuse(m, "its stack lacks a value");
    return m->stack.count;
}

static struct hc_py *top(struct machine *m)
{
    size_t position = top_values(m, 1);
    return m->status ? &m->spare : m->stack.items[position];
}

static struct hc_py *pop(struct machine *m)
{
    struct hc_py *value = top(m);
    m->stack.count -= !m->status;
    return value;
}

static size_t pop_mark(struct machine *m)
{
    if (!m->marks.count)
        refuse(m, "its stack lacks a mark");
    return m->marks.count ? m->marks.items[--m->marks.count] : m->stack.count;
}

static void append(struct machine *m, struct hc_py *container, size_t first, size_t end)
{
    size_t count = container->count + (end - first);
    if (count > container->capacity) {
        size_t capacity = hc_max(count, 2 * container->capacity);
        struct hc_py **items = allocate(m, capacity, sizeof(struct hc_py *));
        if (!items)
            return;
        if (container->count)
            memcpy(items, container->items, container->count * sizeof(struct hc_py *));
        container->items = items;
        container->capacity = capacity;
    }
    while (first < end)
        container->items[container->count++] = m->stack.items[first++];
}

static size_t operands(struct machine *m)
{
    return m->op->count == TO_MARK ? pop_mark(m) : top_values(m, m->op->count);
}

/* Moves the values from `first` on into a new container. */
static void collect_from(struct machine *m, enum hc_py_kind kind, size_t first)
{
    struct hc_py *container = push_new(m, kind);
    if (m->status)
        return;
    append(m, container, first, m->stack.count - 1);
    container->is_frozen = kind == HC_PY_SET;
    m->stack.count = first;
    push(m, container);
}

static void collect(struct machine *m)
{
    collect_from(m, m->op->kind, operands(m));
}

/* Moves the operands into the container, of the opcode's kind or an object, that lies below them. */
static void extend(struct machine *m)
{
    enum hc_py_kind kind = m->op->kind;
    size_t first = operands(m), end = m->stack.count;
    m->stack.count = first;
    struct hc_py *container = top(m);
    bool are_pairs = kind == HC_PY_DICT;
    if ((container->kind != kind && container->kind != HC_PY_OBJECT) || (are_pairs && (end - first) % 2) ||
        (container->count && container->has_pairs != are_pairs))
        refuse(m, "it puts items into what cannot take them");
    if (m->status)
        return;
    container->has_pairs = are_pairs;
    append(m, container, first, end);
}

static void push_empty(struct machine *m)
{
    push_new(m, m->op->kind)->has_pairs = m->op->kind == HC_PY_DICT;
}

/* Only a number of four bytes has a sign. */
static void push_small(struct machine *m)
{
    push_new(m, m->op->kind)->integer = (int32_t)(m->op->width ? m->number : m->op->count);
}

static void push_text(struct machine *m)
{
    uint64_t length = m->number;
    if (length > m->member->size - m->position)
        refuse(m, "it ends too soon");
    char *text = allocate(m, length + 1, 1);
    if (!text)
        return;
    take(m, text, length);
    struct hc_py *value = push_new(m, m->op->kind);
    value->text = text;
    value->length = length;
    value->has_nul = strlen(text) != length;
}

static void push_long(struct machine *m)
{
    uint64_t length = m->number;
    unsigned char few[2 * sizeof(uint64_t)];
    if (length > m->member->size - m->position)
        refuse(m, "it ends too soon");
    unsigned char *bytes = length > sizeof few ? allocate(m, length, 1) : few;
    if (!bytes)
        return;
    take(m, bytes, length);
    struct hc_py *value = push_new(m, HC_PY_INT);
    hc_py_int_from_bytes(bytes, length, value);
    char *room = value->kind == HC_PY_BIG_INT ? allocate(m, 2 * length + sizeof "-0x", 1) : NULL;
    if (room)
        hc_py_spell_int(bytes, length, room, value);
}

static void push_float(struct machine *m)
{
    double real;
    take(m, &real, sizeof real);
    hc_swap_bytes(&real, sizeof real, sizeof real);
    push_new(m, HC_PY_FLOAT)->real = real;
}

static void push_global(struct machine *m, const char *module, const char *name)
{
    if (!module || !name || strlen(module) + strlen(name) > MAX_LINE_BYTES) {
        refuse(m, "a class has no proper name");
        return;
    }
    size_t split = strlen(module), length = split + 1 + strlen(name);
    char *text = allocate(m, length + 1, 1);
    if (!text)
        return;
    stpcpy(stpcpy(stpcpy(text, module), "."), name);
    struct hc_py *value = push_new(m, HC_PY_GLOBAL);
    value->text = text;
    value->length = length;
}

/* NULL if it is too long. */
static const char *take_line(struct machine *m, char *line)
{
    for (size_t length = 0; !m->status && length < MAX_LINE_BYTES; length++) {
        line[length] = (char)take_number(m, 1);
        if (line[length] == '\n') {
            line[length] = '\0';
            return line;
        }
    }
    return NULL;
}

static void read_global(struct machine *m)
{
    char lines[2][MAX_LINE_BYTES];
    const char *module = take_line(m, lines[0]);
    push_global(m, module, take_line(m, lines[1]));
}

/* Python 2 writes an int of more than 32 bits as text, in any protocol. */
static void read_decimal(struct machine *m)
{
    char line[MAX_LINE_BYTES], *end = line;
    bool is_line = take_line(m, line) != NULL;
    errno = 0;
    int64_t integer = is_line ? strtoll(line, &end, 10) : 0;
    if (end == line || *end || errno)
        refuse(m, "an int is no decimal of 64 bits");
    push_new(m, HC_PY_INT)->integer = integer;
}

static void pop_global(struct machine *m)
{
    const char *name = hc_py_string(pop(m));
    push_global(m, hc_py_string(pop(m)), name);
}

/* Picklers number from 0, or Python 2's from 1, without gaps; so no index can cost more memory than the last.
 */
static void remember(struct machine *m)
{
    uint64_t index = m->op->width ? m->number : m->memo.count;
    struct hc_py *value = top(m);
    if (index > m->memo.count + 1)
        refuse(m, "its memo has a gap");
    if (m->memo.count == m->memo.capacity)
        allocate(m, 1, 1);
    while (!m->status && m->memo.count <= index)
        check_memory(m, HC_APPEND(&m->memo, NULL));
    if (!m->status)
        m->memo.items[index] = value;
}

static void recall(struct machine *m)
{
    struct hc_py *value = m->number < m->memo.count ? m->memo.items[m->number] : NULL;
    if (!value) {
        refuse(m, "it refers to a value that it has not stored");
        return;
    }
    value->is_recalled = true;
    push(m, value);
}

static void push_call(struct machine *m)
{
    struct hc_py *arguments = pop(m), *callable = pop(m), *object = push_new(m, HC_PY_OBJECT);
    object->callable = callable;
    object->arguments = arguments;
}

static void push_call_with_keywords(struct machine *m)
{
    pop(m);
    push_call(m);
}

/* An old-style instance of Python 2: its class and arguments follow a mark. */
static void push_instance(struct machine *m)
{
    size_t first = pop_mark(m);
    if (first == m->stack.count)
        refuse(m, "its stack lacks a value");
    collect_from(m, HC_PY_TUPLE, first + 1);
    push_call(m);
}

static void push_persistent(struct machine *m)
{
    struct hc_py *id = pop(m), *value = push_new(m, HC_PY_PERSISTENT);
    value->arguments = id;
    if (!m->status)
        check_memory(m, HC_APPEND(&m->pickles->persistent, value));
}

static void set_state(struct machine *m)
{
    struct hc_py *state = pop(m), *object = top(m);
    if (object->kind == HC_PY_OBJECT)
        object->state = state;
    else
        refuse(m, "it sets the state of what is no object");
}

static void push_mark(struct machine *m)
{
    if (m->marks.count == m->marks.capacity)
        allocate(m, 1, 1);
    check_memory(m, HC_APPEND(&m->marks, m->stack.count));
}

static void drop(struct machine *m)
{
    m->stack.count = operands(m);
}

static void stop(struct machine *m)
{
    m->has_stopped = true;
}

/* Protocols 2 to 5, under the names of Python's pickletools. A number without a function is skipped. */
static const struct opcode opcodes[256] = {
    [0x80] = {NULL, 1},                         /* PROTO */
    [0x95] = {NULL, 8},                         /* FRAME */
    ['.'] = {stop},                             /* STOP */
    ['('] = {push_mark},                        /* MARK */
    ['0'] = {drop, .count = 1},                 /* POP */
    ['1'] = {drop, .count = TO_MARK},           /* POP_MARK */
    ['N'] = {push_small, 0, HC_PY_NONE},        /* NONE */
    [0x88] = {push_small, 0, HC_PY_BOOL, 1},    /* NEWTRUE */
    [0x89] = {push_small, 0, HC_PY_BOOL, 0},    /* NEWFALSE */
    ['K'] = {push_small, 1, HC_PY_INT},         /* BININT1 */
    ['M'] = {push_small, 2, HC_PY_INT},         /* BININT2 */
    ['J'] = {push_small, 4, HC_PY_INT},         /* BININT */
    [0x8a] = {push_long, 1},                    /* LONG1 */
    [0x8b] = {push_long, 4},                    /* LONG4 */
    ['I'] = {read_decimal},                     /* INT */
    ['G'] = {push_float},                       /* BINFLOAT */
    ['U'] = {push_text, 1, HC_PY_STR},          /* SHORT_BINSTRING */
    ['T'] = {push_text, 4, HC_PY_STR},          /* BINSTRING */
    [0x8c] = {push_text, 1, HC_PY_STR},         /* SHORT_BINUNICODE */
    ['X'] = {push_text, 4, HC_PY_STR},          /* BINUNICODE */
    [0x8d] = {push_text, 8, HC_PY_STR},         /* BINUNICODE8 */
    ['C'] = {push_text, 1, HC_PY_BYTES},        /* SHORT_BINBYTES */
    ['B'] = {push_text, 4, HC_PY_BYTES},        /* BINBYTES */
    [0x8e] = {push_text, 8, HC_PY_BYTES},       /* BINBYTES8 */
    [0x96] = {push_text, 8, HC_PY_BYTES},       /* BYTEARRAY8 */
    ['c'] = {read_global},                      /* GLOBAL */
    [0x93] = {pop_global},                      /* STACK_GLOBAL */
    [')'] = {push_empty, 0, HC_PY_TUPLE},       /* EMPTY_TUPLE */
    [']'] = {push_empty, 0, HC_PY_LIST},        /* EMPTY_LIST */
    ['}'] = {push_empty, 0, HC_PY_DICT},        /* EMPTY_DICT */
    [0x8f] = {push_empty, 0, HC_PY_SET},        /* EMPTY_SET */
    [0x85] = {collect, 0, HC_PY_TUPLE, 1},      /* TUPLE1 */
    [0x86] = {collect, 0, HC_PY_TUPLE, 2},      /* TUPLE2 */
    [0x87] = {collect, 0, HC_PY_TUPLE, 3},      /* TUPLE3 */
    ['t'] = {collect, 0, HC_PY_TUPLE, TO_MARK}, /* TUPLE */
    [0x91] = {collect, 0, HC_PY_SET, TO_MARK},  /* FROZENSET */
    ['a'] = {extend, 0, HC_PY_LIST, 1},         /* APPEND */
    ['e'] = {extend, 0, HC_PY_LIST, TO_MARK},   /* APPENDS */
    ['s'] = {extend, 0, HC_PY_DICT, 2},         /* SETITEM */
    ['u'] = {extend, 0, HC_PY_DICT, TO_MARK},   /* SETITEMS */
    [0x90] = {extend, 0, HC_PY_SET, TO_MARK},   /* ADDITEMS */
    ['q'] = {remember, 1},                      /* BINPUT */
    ['r'] = {remember, 4},                      /* LONG_BINPUT */
    [0x94] = {remember},                        /* MEMOIZE */
    ['h'] = {recall, 1},                        /* BINGET */
    ['j'] = {recall, 4},                        /* LONG_BINGET */
    ['R'] = {push_call},                        /* REDUCE */
    [0x81] = {push_call},                       /* NEWOBJ */
    [0x92] = {push_call_with_keywords},         /* NEWOBJ_EX */
    ['o'] = {push_instance},                    /* OBJ */
    ['b'] = {set_state},                        /* BUILD */
    ['Q'] = {push_persistent},                  /* BINPERSID */
};

h5ckpt_status hc_unpickle(struct hc_pickles *pickles, const h5ckpt_file *file, const struct hc_member *member,
                          uint64_t *offset, struct hc_py **root, h5ckpt_error **err)
{
    struct machine *m = hc_array(1, sizeof *m);
    if (!m)
        return hc_nomem(err);
    m->pickles = pickles;
    m->file = file;
    m->member = member;
    m->position = *offset;
    m->err = err;
    while (!m->status && !m->has_stopped) {
        m->op = &opcodes[take_number(m, 1)];
        m->number = take_number(m, m->op->width);
        if (m->op->run)
            m->op->run(m);
        else if (!m->op->width)
            refuse(m, "an opcode is unknown, or of protocol 0 or 1");
    }
    struct hc_py *last = top(m);
    h5ckpt_status status = m->status;
    *root = status ? NULL : last;
    *offset = m->position;
    free(m->stack.items);
    free(m->memo.items);
    free(m->marks.items);
    free(m);
    return status;
}

void hc_pickles_free(struct hc_pickles *pickles)
{
    hc_arena_free(&pickles->arena);
    free(pickles->persistent.items);
}
