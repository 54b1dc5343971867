/* Building a graph. A node goes by its address, and a name splits into nodes at its dots. The library's
 * errors stick to the graph, and fail its save or restore. */
#include "native.h"

#include <string.h>

static const char capsule_name[] = "h5ckpt_graph";

struct graph *graph_of(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, capsule_name);
}

static void free_graph(struct graph *graph)
{
    h5ckpt_graph_free(graph->graph);
    for (size_t i = 0; i < graph->n_views; i++)
        PyBuffer_Release(&graph->views[i]);
    PyMem_Free(graph->views);
    Py_XDECREF(graph->owners);
    PyMem_Free(graph);
}

static void free_capsule(PyObject *capsule)
{
    free_graph(graph_of(capsule));
}

PyObject *graph_new(void)
{
    struct graph *graph = PyMem_Malloc(sizeof *graph);
    if (!graph)
        return PyErr_NoMemory();
    *graph = (struct graph){h5ckpt_graph_new(), PyList_New(0)};
    PyObject *capsule =
        graph->graph && graph->owners ? PyCapsule_New(graph, capsule_name, free_capsule) : PyErr_NoMemory();
    if (!capsule)
        free_graph(graph);
    return capsule;
}

const Py_buffer *graph_view(struct graph *graph, PyObject *array, int flags)
{
    if (graph->n_views == graph->capacity) {
        size_t capacity = 2 * graph->capacity + 16;
        Py_buffer *views = PyMem_Realloc(graph->views, capacity * sizeof *views);
        if (!views) {
            PyErr_NoMemory();
            return NULL;
        }
        graph->views = views;
        graph->capacity = capacity;
    }
    return PyObject_GetBuffer(array, &graph->views[graph->n_views], flags) == 0
               ? &graph->views[graph->n_views++]
               : NULL;
}

/* Where a dotted name ends. */
struct place {
    h5ckpt_node *node;
    char name[H5CKPT_MAX_NAME_BYTES + 2];
};

/* A segment that is too long is cut to one that the library still refuses. */
static bool find_place(PyObject *node, PyObject *dotted_name, struct place *place)
{
    place->node = PyLong_AsVoidPtr(node);
    PyObject *bytes = PyErr_Occurred() ? NULL : bytes_of(dotted_name);
    if (!bytes)
        return false;
    for (const char *rest = PyBytes_AsString(bytes);; rest++) {
        size_t length = strcspn(rest, "."),
               kept = length < sizeof place->name ? length : sizeof place->name - 1;
        memcpy(place->name, rest, kept);
        place->name[kept] = '\0';
        rest += length;
        if (!*rest)
            break;
        place->node = h5ckpt_child(place->node, place->name);
    }
    Py_DECREF(bytes);
    return true;
}

static PyObject *new_graph(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyObject *capsule = graph_new();
    return capsule ? Py_BuildValue("NN", capsule, PyLong_FromVoidPtr(h5ckpt_root(graph_of(capsule)->graph)))
                   : NULL;
}

static PyObject *child(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *node, *name, *existing = NULL;
    struct place place;
    if (!PyArg_ParseTuple(arguments, "OO|O", &node, &name, &existing) || !find_place(node, name, &place))
        return NULL;
    if (!existing)
        return PyLong_FromVoidPtr(h5ckpt_child(place.node, place.name));
    (void)h5ckpt_link(place.node, place.name, PyLong_AsVoidPtr(existing));
    return PyErr_Occurred() ? NULL : Py_NewRef(existing);
}

static PyObject *set_metadata(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *node, *name, *text;
    if (!PyArg_ParseTuple(arguments, "OOO", &node, &name, &text) || !(name = bytes_of(name)))
        return NULL;
    if ((text = bytes_of(text)))
        (void)h5ckpt_set_metadata(PyLong_AsVoidPtr(node), PyBytes_AsString(name), PyBytes_AsString(text));
    Py_DECREF(name);
    Py_XDECREF(text);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static bool is_plain(const Py_buffer *view)
{
    return view->ndim <= H5CKPT_MAX_RANK && PyBuffer_IsContiguous(view, 'C') &&
           (uintptr_t)view->buf % (uintptr_t)view->itemsize == 0;
}

/* NumPy arrays that come one after the other. */
struct run {
    struct graph *graph;
    PyObject *node, *names, *arrays, *numbers;
    int must_be_writable;
    PyObject *dtype_attribute, *last_dtype;
    h5ckpt_dtype number; /* of last_dtype */
};

static h5ckpt_dtype dtype_of(struct run *run, PyObject *array)
{
    PyObject *dtype = PyObject_GetAttr(array, run->dtype_attribute);
    if (!dtype || dtype != run->last_dtype) {
        PyObject *number = dtype ? PyObject_GetItem(run->numbers, dtype) : NULL;
        run->number = number ? (h5ckpt_dtype)PyLong_AsLong(number) : H5CKPT_DTYPE_NONE;
        Py_XDECREF(number);
    }
    Py_XDECREF(run->last_dtype);
    run->last_dtype = dtype;
    return run->number;
}

static bool bind_if_plain(struct run *run, Py_ssize_t position)
{
    PyObject *array = PyList_GetItem(run->arrays, position), *name = PyList_GetItem(run->names, position);
    h5ckpt_dtype dtype = name ? dtype_of(run, array) : H5CKPT_DTYPE_NONE;
    const Py_buffer *view = dtype ? graph_view(run->graph, array, PyBUF_STRIDES) : NULL;
    struct place place;
    if (!view || !is_plain(view) || (run->must_be_writable && view->readonly) ||
        !find_place(run->node, name, &place))
        return false;
    uint64_t shape[H5CKPT_MAX_RANK];
    for (int axis = 0; axis < view->ndim; axis++)
        shape[axis] = (uint64_t)view->shape[axis];
    (void)h5ckpt_bind(place.node, place.name, dtype, view->buf, (size_t)view->ndim, shape);
    return true;
}

static PyObject *bind_run(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct run run = {0};
    PyObject *capsule;
    Py_ssize_t position;
    if (!PyArg_ParseTuple(arguments, "OOO!O!nOp", &capsule, &run.node, &PyList_Type, &run.names, &PyList_Type,
                          &run.arrays, &position, &run.numbers, &run.must_be_writable) ||
        !(run.graph = graph_of(capsule)) || !PyList_GetItem(run.arrays, position) ||
        !(run.dtype_attribute = PyUnicode_InternFromString("dtype")))
        return NULL;
    const PyTypeObject *type = Py_TYPE(PyList_GetItem(run.arrays, position));
    while (position < PyList_Size(run.arrays) && Py_TYPE(PyList_GetItem(run.arrays, position)) == type &&
           bind_if_plain(&run, position))
        position++;
    Py_DECREF(run.dtype_attribute);
    Py_XDECREF(run.last_dtype);
    return PyErr_Occurred() ? NULL : PyLong_FromSsize_t(position);
}

/* It runs for each of PyTorch's tensors, so it takes its arguments without a tuple. */
static PyObject *bind(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    enum { GRAPH, NODE, NAME, DTYPE, ADDRESS, SHAPE, STRIDES, OWNER, COUNT };
    if (count != COUNT)
        return PyErr_Format(PyExc_TypeError, "expected %d arguments", COUNT);
    struct graph *graph = graph_of(arguments[GRAPH]);
    uint64_t shape[H5CKPT_MAX_RANK], strides[H5CKPT_MAX_RANK];
    Py_ssize_t rank = graph ? read_numbers(arguments[SHAPE], shape) : -1;
    Py_ssize_t n_strides = rank < 0 ? -1 : read_numbers(arguments[STRIDES], strides);
    if (n_strides < 0 || PyList_Append(graph->owners, arguments[OWNER]) != 0)
        return NULL;
    h5ckpt_tensor tensor = {.struct_size = sizeof tensor,
                            .dtype = (h5ckpt_dtype)PyLong_AsLong(arguments[DTYPE]),
                            .rank = (uint32_t)rank,
                            .shape = shape,
                            .strides = n_strides ? (const int64_t *)strides : NULL,
                            .data = PyLong_AsVoidPtr(arguments[ADDRESS])};
    struct place place;
    if (!find_place(arguments[NODE], arguments[NAME], &place))
        return NULL;
    (void)h5ckpt_bind_tensor(place.node, place.name, &tensor);
    return Py_NewRef(Py_None);
}

static PyObject *point_at_strings(PyObject *module, PyObject *arguments)
{
    (void)module;
    Py_buffer table;
    PyObject *texts;
    if (!PyArg_ParseTuple(arguments, "w*O!", &table, &PyList_Type, &texts))
        return NULL;
    h5ckpt_bytes *strings = table.buf;
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < table.len / (Py_ssize_t)sizeof *strings; i++) {
        PyObject *text = PyList_GetItem(texts, i);
        if (text)
            strings[i] = (h5ckpt_bytes){PyBytes_AsString(text), (size_t)PyBytes_Size(text)};
    }
    PyBuffer_Release(&table);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *copy_strings(PyObject *module, PyObject *array)
{
    (void)module;
    Py_buffer table;
    if (PyObject_GetBuffer(array, &table, PyBUF_SIMPLE) != 0)
        return NULL;
    const h5ckpt_bytes *strings = table.buf;
    PyObject *texts = PyList_New(0);
    for (size_t i = 0; texts && i < (size_t)table.len / sizeof *strings; i++) {
        if (!append_new(texts, PyBytes_FromStringAndSize(strings[i].data, (Py_ssize_t)strings[i].size)))
            Py_CLEAR(texts);
    }
    PyBuffer_Release(&table);
    return texts;
}

PyMethodDef graph_functions[] = {{"new_graph", new_graph, METH_NOARGS},
                                 {"child", child, METH_VARARGS},
                                 {"set_metadata", set_metadata, METH_VARARGS},
                                 {"bind_run", bind_run, METH_VARARGS},
                                 {"bind", (PyCFunction)(void (*)(void))bind, METH_FASTCALL},
                                 {"point_at_strings", point_at_strings, METH_VARARGS},
                                 {"copy_strings", copy_strings, METH_O},
                                 {0}};
