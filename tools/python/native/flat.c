/* Listing all tensors below a node by their dotted names. */
#include "native.h"

#include <string.h>

/* What `marks` holds for each node of a file. */
enum { WAS_LISTED = 1, IS_OPEN = 2 };
/* What a name costs beside its characters, where a shared node is listed again. */
enum { COST_OF_NAME = 100 };

struct frame {
    const h5ckpt_node *node;
    size_t next_child, prefix_length;
    PyObject *state; /* what `keeps` gave for the node */
};

struct walk {
    PyObject *names, *handles, *keeps;
    char *marks; /* NULL in a graph, whose nodes must then form a tree */
    long long budget;
    char *name;
    size_t name_capacity;
    struct frame *frames;
    size_t depth, frames_capacity;
};

static bool reserve(void *pointer, size_t *capacity, size_t count, size_t size)
{
    if (count <= *capacity)
        return true;
    void *larger = PyMem_Realloc(*(void **)pointer, 2 * count * size);
    if (!larger) {
        PyErr_NoMemory();
        return false;
    }
    *(void **)pointer = larger;
    *capacity = 2 * count;
    return true;
}

/* Puts a name and a dot after the prefix. Returns their end, or 0. */
static size_t extend(struct walk *walk, size_t prefix_length, const char *name)
{
    size_t length = strlen(name);
    if (!reserve(&walk->name, &walk->name_capacity, prefix_length + length + 1, 1))
        return 0;
    memcpy(walk->name + prefix_length, name, length + 1);
    walk->name[prefix_length + length] = '.';
    return prefix_length + length + 1;
}

/* None if the item is left out. */
static PyObject *ask(const struct walk *walk, PyObject *state, const char *name, bool is_tensor)
{
    return walk->keeps == Py_None ? Py_NewRef(Py_True)
                                  : PyObject_CallFunction(walk->keeps, "ONO", state, str_or_none(name),
                                                          is_tensor ? Py_True : Py_False);
}

static bool add_entry(struct walk *walk, const struct frame *frame, size_t i)
{
    const char *name = h5ckpt_entry_name(h5ckpt_entry_at(frame->node, i));
    PyObject *answer = ask(walk, frame->state, name, true);
    bool is_left_out = answer == Py_None;
    size_t end = answer ? extend(walk, frame->prefix_length, name) : 0;
    Py_XDECREF(answer);
    if (!end || is_left_out)
        return end;
    uint64_t handle = (uint64_t)h5ckpt_node_id(frame->node) << POSITION_BITS | i;
    return append_new(walk->names, str_of(walk->name, end - 1)) &&
           (!walk->marks || append_new(walk->handles, PyLong_FromUnsignedLongLong(handle)));
}

/* Takes frame.state. */
static bool enter(struct walk *walk, struct frame frame)
{
    if (!reserve(&walk->frames, &walk->frames_capacity, walk->depth + 1, sizeof frame)) {
        Py_DECREF(frame.state);
        return false;
    }
    walk->frames[walk->depth++] = frame;
    size_t n_entries = h5ckpt_entry_count(frame.node);
    char *mark = walk->marks ? &walk->marks[h5ckpt_node_id(frame.node)] : &(char){0};
    if (*mark)
        walk->budget -=
            (long long)((n_entries + h5ckpt_child_count(frame.node)) * (COST_OF_NAME + frame.prefix_length));
    *mark = WAS_LISTED | IS_OPEN;
    bool is_fine = true;
    for (size_t i = 0; is_fine && walk->budget >= 0 && i < n_entries; i++)
        is_fine = add_entry(walk, &frame, i);
    return is_fine;
}

static void leave(struct walk *walk)
{
    const struct frame *frame = &walk->frames[--walk->depth];
    if (walk->marks)
        walk->marks[h5ckpt_node_id(frame->node)] = WAS_LISTED;
    Py_DECREF(frame->state);
}

static bool advance(struct walk *walk)
{
    struct frame *frame = &walk->frames[walk->depth - 1];
    const char *name = h5ckpt_child_name(frame->node, frame->next_child);
    const h5ckpt_node *child = h5ckpt_child_at(frame->node, frame->next_child++);
    if (!child) {
        leave(walk);
        return true;
    }
    PyObject *state = ask(walk, frame->state, name, false);
    size_t end = state ? extend(walk, frame->prefix_length, name) : 0;
    if (end && state != Py_None && !(walk->marks && walk->marks[h5ckpt_node_id(child)] & IS_OPEN))
        return enter(walk, (struct frame){child, 0, end, state});
    Py_XDECREF(state);
    return end;
}

static const h5ckpt_node *find_top(PyObject *capsule, PyObject *node, PyObject *marks, struct walk *walk)
{
    h5ckpt_file *file;
    if (capsule == Py_None)
        return PyLong_AsVoidPtr(node);
    if (!to_file(capsule, &file) || !(walk->marks = PyByteArray_AsString(marks)))
        return NULL;
    return h5ckpt_file_node(file, PyLong_AsLongLong(node));
}

PyObject *list_flat(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *file, *node, *marks = Py_None, *state = Py_None;
    struct walk walk = {.keeps = Py_None};
    if (!PyArg_ParseTuple(arguments, "OO|O!LOO", &file, &node, &PyByteArray_Type, &marks, &walk.budget,
                          &walk.keeps, &state))
        return NULL;
    const h5ckpt_node *top = find_top(file, node, marks, &walk);
    bool is_fine = !PyErr_Occurred() && (walk.names = PyList_New(0)) && (walk.handles = PyList_New(0)) &&
                   (!top || enter(&walk, (struct frame){top, .state = Py_NewRef(state)}));
    while (is_fine && walk.depth && walk.budget >= 0)
        is_fine = advance(&walk);
    while (walk.depth)
        leave(&walk);
    PyObject *result = is_fine ? Py_BuildValue("OOL", walk.names, walk.handles, walk.budget) : NULL;
    Py_XDECREF(walk.names);
    Py_XDECREF(walk.handles);
    PyMem_Free(walk.name);
    PyMem_Free(walk.frames);
    return result;
}
