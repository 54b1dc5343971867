#include "foreign/container/pickle.h"

#include "base/error.h"
#include "codec/swap.h"
#include "foreign/container/integer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 16 << 10, MAX_LINE_BYTES = 4096 };

/* After a failure, reads give zeros, and every new or popped value is `spare`. */
struct machine {
    struct hc_pickles *pickles;
    const h5ckpt_file *file;
    const struct hc_member *member;
    uint64_t position, buffer_start, buffer_end;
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

/* Moves the values from `first` on into a new container. */
static void collect(struct machine *m, enum hc_py_kind kind, size_t first)
{
    struct hc_py *container = push_new(m, kind);
    if (m->status)
        return;
    append(m, container, first, m->stack.count - 1);
    container->is_frozen = kind == HC_PY_SET;
    m->stack.count = first;
    push(m, container);
}

/* Moves the values from `first` on into the container, of this kind or an object, that lies below them. */
static void extend(struct machine *m, enum hc_py_kind kind, size_t first)
{
    size_t end = m->stack.count;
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

static void push_text(struct machine *m, enum hc_py_kind kind, uint64_t length)
{
    if (length > m->member->size - m->position)
        refuse(m, "it ends too soon");
    char *text = allocate(m, length + 1, 1);
    if (!text)
        return;
    take(m, text, length);
    struct hc_py *value = push_new(m, kind);
    value->text = text;
    value->length = length;
    value->has_nul = strlen(text) != length;
}

static void push_long(struct machine *m, uint64_t length)
{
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
static void remember(struct machine *m, uint64_t index)
{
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

static void recall(struct machine *m, uint64_t index)
{
    if (index >= m->memo.count || !m->memo.items[index]) {
        refuse(m, "it refers to a value that it has not stored");
        return;
    }
    m->memo.items[index]->is_recalled = true;
    push(m, m->memo.items[index]);
}

static void push_call(struct machine *m)
{
    struct hc_py *arguments = pop(m), *callable = pop(m), *object = push_new(m, HC_PY_OBJECT);
    object->callable = callable;
    object->arguments = arguments;
}

/* An old-style instance of Python 2: its class and arguments follow a mark. */
static void push_instance(struct machine *m)
{
    size_t first = pop_mark(m);
    if (first == m->stack.count)
        refuse(m, "its stack lacks a value");
    collect(m, HC_PY_TUPLE, first + 1);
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

enum action {
    UNKNOWN,
    SKIP,
    STOP,
    MARK,
    POP,
    POP_TO_MARK,
    EMPTY,
    SMALL,
    UNSIGNED,
    SIGNED,
    LONG,
    DECIMAL,
    FLOAT,
    TEXT,
    GLOBAL,
    STACK_GLOBAL,
    COLLECT,
    EXTEND,
    REMEMBER,
    RECALL,
    CALL,
    CALL_WITH_KEYWORDS,
    INSTANCE,
    BUILD,
    PERSISTENT
};

enum { TO_MARK = 255 };

/* Protocols 2 to 5, under the names of Python's pickletools. */
static const struct opcode {
    enum action action;
    unsigned width; /* of the number that follows */
    enum hc_py_kind kind;
    unsigned count; /* of the values that it takes, or a bool's value */
} opcodes[256] = {
    [0x80] = {SKIP, 1},                         /* PROTO */
    [0x95] = {SKIP, 8},                         /* FRAME */
    ['.'] = {STOP},                             /* STOP */
    ['('] = {MARK},                             /* MARK */
    ['0'] = {POP},                              /* POP */
    ['1'] = {POP_TO_MARK},                      /* POP_MARK */
    ['N'] = {SMALL, 0, HC_PY_NONE},             /* NONE */
    [0x88] = {SMALL, 0, HC_PY_BOOL, 1},         /* NEWTRUE */
    [0x89] = {SMALL, 0, HC_PY_BOOL, 0},         /* NEWFALSE */
    ['K'] = {UNSIGNED, 1},                      /* BININT1 */
    ['M'] = {UNSIGNED, 2},                      /* BININT2 */
    ['J'] = {SIGNED, 4},                        /* BININT */
    [0x8a] = {LONG, 1},                         /* LONG1 */
    [0x8b] = {LONG, 4},                         /* LONG4 */
    ['I'] = {DECIMAL},                          /* INT */
    ['G'] = {FLOAT},                            /* BINFLOAT */
    ['U'] = {TEXT, 1, HC_PY_STR},               /* SHORT_BINSTRING */
    ['T'] = {TEXT, 4, HC_PY_STR},               /* BINSTRING */
    [0x8c] = {TEXT, 1, HC_PY_STR},              /* SHORT_BINUNICODE */
    ['X'] = {TEXT, 4, HC_PY_STR},               /* BINUNICODE */
    [0x8d] = {TEXT, 8, HC_PY_STR},              /* BINUNICODE8 */
    ['C'] = {TEXT, 1, HC_PY_BYTES},             /* SHORT_BINBYTES */
    ['B'] = {TEXT, 4, HC_PY_BYTES},             /* BINBYTES */
    [0x8e] = {TEXT, 8, HC_PY_BYTES},            /* BINBYTES8 */
    [0x96] = {TEXT, 8, HC_PY_BYTES},            /* BYTEARRAY8 */
    ['c'] = {GLOBAL},                           /* GLOBAL */
    [0x93] = {STACK_GLOBAL},                    /* STACK_GLOBAL */
    [')'] = {EMPTY, 0, HC_PY_TUPLE},            /* EMPTY_TUPLE */
    [']'] = {EMPTY, 0, HC_PY_LIST},             /* EMPTY_LIST */
    ['}'] = {EMPTY, 0, HC_PY_DICT},             /* EMPTY_DICT */
    [0x8f] = {EMPTY, 0, HC_PY_SET},             /* EMPTY_SET */
    [0x85] = {COLLECT, 0, HC_PY_TUPLE, 1},      /* TUPLE1 */
    [0x86] = {COLLECT, 0, HC_PY_TUPLE, 2},      /* TUPLE2 */
    [0x87] = {COLLECT, 0, HC_PY_TUPLE, 3},      /* TUPLE3 */
    ['t'] = {COLLECT, 0, HC_PY_TUPLE, TO_MARK}, /* TUPLE */
    [0x91] = {COLLECT, 0, HC_PY_SET, TO_MARK},  /* FROZENSET */
    ['a'] = {EXTEND, 0, HC_PY_LIST, 1},         /* APPEND */
    ['e'] = {EXTEND, 0, HC_PY_LIST, TO_MARK},   /* APPENDS */
    ['s'] = {EXTEND, 0, HC_PY_DICT, 2},         /* SETITEM */
    ['u'] = {EXTEND, 0, HC_PY_DICT, TO_MARK},   /* SETITEMS */
    [0x90] = {EXTEND, 0, HC_PY_SET, TO_MARK},   /* ADDITEMS */
    ['q'] = {REMEMBER, 1},                      /* BINPUT */
    ['r'] = {REMEMBER, 4},                      /* LONG_BINPUT */
    [0x94] = {REMEMBER},                        /* MEMOIZE */
    ['h'] = {RECALL, 1},                        /* BINGET */
    ['j'] = {RECALL, 4},                        /* LONG_BINGET */
    ['R'] = {CALL},                             /* REDUCE */
    [0x81] = {CALL},                            /* NEWOBJ */
    [0x92] = {CALL_WITH_KEYWORDS},              /* NEWOBJ_EX */
    ['o'] = {INSTANCE},                         /* OBJ */
    ['b'] = {BUILD},                            /* BUILD */
    ['Q'] = {PERSISTENT},                       /* BINPERSID */
};

static size_t operands(struct machine *m, struct opcode op)
{
    return op.count == TO_MARK ? pop_mark(m) : top_values(m, op.count);
}

static void make_value(struct machine *m, struct opcode op, uint64_t number)
{
    switch (op.action) {
    case EMPTY:
        push_new(m, op.kind)->has_pairs = op.kind == HC_PY_DICT;
        break;
    case SMALL:
        push_new(m, op.kind)->integer = op.count;
        break;
    case UNSIGNED:
    case SIGNED:
        push_new(m, HC_PY_INT)->integer = op.action == SIGNED ? (int32_t)number : (int64_t)number;
        break;
    case LONG:
        push_long(m, number);
        break;
    case DECIMAL:
        read_decimal(m);
        break;
    case FLOAT:
        push_float(m);
        break;
    case TEXT:
        push_text(m, op.kind, number);
        break;
    case GLOBAL:
        read_global(m);
        break;
    case STACK_GLOBAL:
        pop_global(m);
        break;
    default:
        refuse(m, "an opcode is unknown, or of protocol 0 or 1");
    }
}

static void act(struct machine *m, struct opcode op, uint64_t number)
{
    switch (op.action) {
    case SKIP:
    case STOP:
        break;
    case MARK:
        push_mark(m);
        break;
    case POP:
        pop(m);
        break;
    case POP_TO_MARK:
        m->stack.count = pop_mark(m);
        break;
    case COLLECT:
        collect(m, op.kind, operands(m, op));
        break;
    case EXTEND:
        extend(m, op.kind, operands(m, op));
        break;
    case REMEMBER:
        remember(m, op.width ? number : m->memo.count);
        break;
    case RECALL:
        recall(m, number);
        break;
    case CALL_WITH_KEYWORDS:
        pop(m);
        push_call(m);
        break;
    case CALL:
        push_call(m);
        break;
    case INSTANCE:
        push_instance(m);
        break;
    case BUILD:
        set_state(m);
        break;
    case PERSISTENT:
        push_persistent(m);
        break;
    default:
        make_value(m, op, number);
    }
}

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
    for (struct opcode op = {SKIP}; !m->status && op.action != STOP;) {
        op = opcodes[take_number(m, 1)];
        act(m, op, take_number(m, op.width));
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
