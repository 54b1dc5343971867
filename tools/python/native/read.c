/* Reading a file's tensors into new arrays, in one transfer. */
#include "native.h"

#include <string.h>

/* Page faults are most of the cost of new memory, so a large read puts its arrays on huge pages, the small
 * ones side by side. One that outlives its neighbours keeps no more than a pool's bytes. */
enum { POOL_BYTES = 8 << 20, LARGEST_POOLED = POOL_BYTES / 4, ALIGNMENT = 64 };

struct reading {
    h5ckpt_file *file;
    PyObject *handles, *new_array, *dtypes, *prepared;
    int is_mapped;
    size_t count;
    PyObject *capsule, *arrays, *codes;
    struct graph *graph;
    h5ckpt_target *targets;
    size_t n_targets;
    h5ckpt_node **nodes;    /* of the targets, by the id of the saved node */
    const void **mapped;    /* by position; only with is_mapped */
    uint64_t bytes_to_pool; /* 0 if each array is to own its memory */
    PyObject *pool;
    size_t pool_used;
    size_t *firsts; /* by position: that of the first entry with the same values */
};

static uint64_t handle_at(const struct reading *reading, size_t i)
{
    return PyLong_AsUnsignedLongLong(PyList_GetItem(reading->handles, (Py_ssize_t)i));
}

static const h5ckpt_entry *entry_at(const struct reading *reading, size_t i)
{
    return entry_of(reading->file, handle_at(reading, i));
}

/* Notes `i` as the first position of the values of `origin`, unless an earlier one has them. */
static bool note_first(struct reading *reading, PyObject *firsts, const h5ckpt_entry *origin, size_t i,
                       bool may_add)
{
    PyObject *key = PyLong_FromVoidPtr((void *)origin), *first = key ? PyDict_GetItem(firsts, key) : NULL;
    PyObject *position = key && !first && may_add ? PyLong_FromSize_t(i) : NULL;
    if (first)
        reading->firsts[i] = PyLong_AsSize_t(first);
    if (position)
        (void)PyDict_SetItem(firsts, key, position);
    Py_XDECREF(key);
    Py_XDECREF(position);
    return !PyErr_Occurred();
}

static bool find_ties(struct reading *reading)
{
    PyObject *firsts = PyDict_New();
    bool is_fine = firsts != NULL;
    for (size_t i = 0; is_fine && i < reading->count; i++) {
        const h5ckpt_entry *origin = h5ckpt_entry_tied_to(entry_at(reading, i));
        reading->firsts[i] = i;
        is_fine = !origin || note_first(reading, firsts, origin, i, true);
    }
    for (size_t i = 0; is_fine && PyDict_Size(firsts) && i < reading->count; i++)
        is_fine = note_first(reading, firsts, entry_at(reading, i), i, false);
    Py_XDECREF(firsts);
    return is_fine;
}

static h5ckpt_node *target_for(struct reading *reading, h5ckpt_id id)
{
    if (!reading->nodes[id]) {
        char name[2 * sizeof(size_t) + 1], *end = name;
        for (size_t rest = reading->n_targets; rest; rest >>= 4)
            *end++ = (char)('a' + (rest & 15));
        *end = '\0';
        reading->nodes[id] = h5ckpt_child(h5ckpt_root(reading->graph->graph), name);
        reading->targets[reading->n_targets++] = (h5ckpt_target){id, reading->nodes[id]};
    }
    return reading->nodes[id];
}

/* `region` may be NULL, for memory of its own. */
static PyObject *make_array(const struct reading *reading, const h5ckpt_entry *entry, PyObject *region,
                            size_t offset)
{
    PyObject *dtype = PyList_GetItem(reading->dtypes, h5ckpt_entry_dtype(entry));
    PyObject *shape = dtype ? tuple_of(h5ckpt_entry_shape(entry), h5ckpt_entry_rank(entry)) : NULL;
    PyObject *start = shape ? PyLong_FromSize_t(offset) : NULL;
    PyObject *array =
        start ? PyObject_CallFunctionObjArgs(reading->new_array, shape, dtype, region, start, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(start);
    return array;
}

static size_t pooled_size(const h5ckpt_entry *entry)
{
    uint64_t size = h5ckpt_entry_size(entry);
    bool is_pooled = size <= LARGEST_POOLED && h5ckpt_entry_dtype(entry) != H5CKPT_STRING;
    return is_pooled ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : 0;
}

static bool bind_in_region(struct reading *reading, h5ckpt_node *node, const h5ckpt_entry *entry,
                           PyObject *region, size_t offset)
{
    if (!region || !append_new(reading->arrays, make_array(reading, entry, region, offset)))
        return false;
    (void)h5ckpt_bind(node, h5ckpt_entry_name(entry), h5ckpt_entry_dtype(entry),
                      region_start(region) + offset, h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry));
    return true;
}

static bool bind_in_pool(struct reading *reading, h5ckpt_node *node, const h5ckpt_entry *entry)
{
    size_t size = pooled_size(entry);
    if (!reading->pool || reading->pool_used + size > POOL_BYTES) {
        Py_XDECREF(reading->pool);
        reading->pool = region_new(reading->bytes_to_pool < POOL_BYTES ? reading->bytes_to_pool : POOL_BYTES);
        reading->pool_used = 0;
    }
    reading->pool_used += size;
    reading->bytes_to_pool -= size;
    return bind_in_region(reading, node, entry, reading->pool, reading->pool_used - size);
}

static bool bind_array(struct reading *reading, h5ckpt_node *node, const h5ckpt_entry *entry, PyObject *array)
{
    const Py_buffer *view = graph_view(reading->graph, array, PyBUF_STRIDES | PyBUF_WRITABLE);
    if (!view)
        return false;
    int64_t strides[H5CKPT_MAX_RANK];
    bool is_strided = !PyBuffer_IsContiguous(view, 'C');
    for (int axis = 0; is_strided && axis < view->ndim; axis++)
        strides[axis] = view->strides[axis] / view->itemsize;
    if (h5ckpt_entry_dtype(entry) == H5CKPT_STRING)
        memset(view->buf, 0, (size_t)view->len);
    (void)h5ckpt_bind_tensor(node, h5ckpt_entry_name(entry),
                             &(h5ckpt_tensor){.struct_size = sizeof(h5ckpt_tensor),
                                              .dtype = h5ckpt_entry_dtype(entry),
                                              .rank = (uint32_t)h5ckpt_entry_rank(entry),
                                              .shape = h5ckpt_entry_shape(entry),
                                              .strides = is_strided ? strides : NULL,
                                              .data = view->buf});
    return true;
}

/* Leaves None in `arrays` for a tensor that is mapped or tied. */
static bool bind_entry(struct reading *reading, size_t i)
{
    uint64_t handle = handle_at(reading, i);
    const h5ckpt_entry *entry = entry_of(reading->file, handle);
    h5ckpt_dtype dtype = h5ckpt_entry_dtype(entry);
    PyBytes_AsString(reading->codes)[i] = (char)dtype;
    if (reading->firsts[i] != i)
        return PyList_Append(reading->arrays, Py_None) == 0;
    h5ckpt_node *node = target_for(reading, (h5ckpt_id)(handle >> POSITION_BITS));
    PyObject *prepared = PyDict_GetItem(reading->prepared, PyList_GetItem(reading->handles, (Py_ssize_t)i));
    if (!prepared && reading->is_mapped && dtype != H5CKPT_STRING && h5ckpt_entry_size(entry)) {
        (void)h5ckpt_bind_mapped(node, h5ckpt_entry_name(entry), dtype, &reading->mapped[i],
                                 h5ckpt_entry_rank(entry), h5ckpt_entry_shape(entry));
        return PyList_Append(reading->arrays, Py_None) == 0;
    }
    if (!prepared && reading->bytes_to_pool && pooled_size(entry))
        return bind_in_pool(reading, node, entry);
    if (!prepared && dtype != H5CKPT_STRING && h5ckpt_entry_size(entry) > LARGEST_POOLED) {
        PyObject *region = region_new(h5ckpt_entry_size(entry));
        bool is_bound = bind_in_region(reading, node, entry, region, 0);
        Py_XDECREF(region);
        return is_bound;
    }
    PyObject *array = prepared ? Py_NewRef(prepared) : make_array(reading, entry, NULL, 0);
    return append_new(reading->arrays, array) && bind_array(reading, node, entry, array);
}

static PyObject *mapped_array(const struct reading *reading, size_t i)
{
    const h5ckpt_entry *entry = entry_at(reading, i);
    PyObject *region = region_over((void *)reading->mapped[i], h5ckpt_entry_size(entry), reading->capsule);
    PyObject *array = region ? make_array(reading, entry, region, 0) : NULL;
    Py_XDECREF(region);
    return array;
}

static bool fill_in(const struct reading *reading)
{
    for (size_t i = 0; reading->is_mapped && i < reading->count; i++) {
        PyObject *array = reading->mapped[i] ? mapped_array(reading, i) : NULL;
        if (reading->mapped[i] && (!array || PyList_SetItem(reading->arrays, (Py_ssize_t)i, array) != 0))
            return false;
    }
    for (size_t i = 0; i < reading->count; i++) {
        if (reading->firsts[i] != i)
            (void)PyList_SetItem(reading->arrays, (Py_ssize_t)i,
                                 Py_NewRef(PyList_GetItem(reading->arrays, (Py_ssize_t)reading->firsts[i])));
    }
    return true;
}

static bool bind_all(struct reading *reading, struct call *call)
{
    reading->count = (size_t)PyList_Size(reading->handles);
    bool is_fine =
        (reading->capsule = graph_new()) && (reading->arrays = PyList_New(0)) &&
        (reading->codes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)reading->count)) &&
        (reading->targets = kept_array(call, reading->count, sizeof *reading->targets)) &&
        (reading->nodes = kept_array(call, h5ckpt_file_node_count(reading->file), sizeof(h5ckpt_node *))) &&
        (reading->firsts = kept_array(call, reading->count, sizeof *reading->firsts)) &&
        (reading->mapped = kept_array(call, reading->count, sizeof *reading->mapped)) && find_ties(reading);
    if (!is_fine)
        return false;
    reading->graph = graph_of(reading->capsule);
    for (size_t i = 0; i < reading->count; i++)
        reading->bytes_to_pool += reading->firsts[i] == i ? pooled_size(entry_at(reading, i)) : 0;
    if (reading->bytes_to_pool < POOL_BYTES)
        reading->bytes_to_pool = 0;
    /* The graph points into `mapped` for as long as it lives. */
    is_fine = PyList_Append(reading->graph->owners, call->kept) == 0;
    for (size_t i = 0; is_fine && i < reading->count; i++)
        is_fine = bind_entry(reading, i);
    return is_fine;
}

static PyObject *read_entries(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct reading reading = {0};
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "O&O!OO!O!pO!", to_file, &reading.file, &PyList_Type, &reading.handles,
                          &reading.new_array, &PyList_Type, &reading.dtypes, &PyDict_Type, &reading.prepared,
                          &reading.is_mapped, &PyDict_Type, &given))
        return NULL;
    struct call call;
    h5ckpt_status status = H5CKPT_OK;
    if (call_begin(&call, given) && bind_all(&reading, &call) && reading.n_targets) {
        h5ckpt_restore_options options = restore_options(&call);
        options.flags |= H5CKPT_ALLOW_UNUSED;
        options.report = NULL;
        if (call_release(&call))
            status =
                h5ckpt_restore_nodes(reading.file, reading.targets, reading.n_targets, &options, &call.error);
    }
    PyObject *findings = call_end(&call, status);
    PyObject *result = findings && fill_in(&reading)
                           ? PyTuple_Pack(3, reading.arrays, reading.codes, reading.capsule)
                           : NULL;
    Py_XDECREF(findings);
    Py_XDECREF(reading.arrays);
    Py_XDECREF(reading.codes);
    Py_XDECREF(reading.pool);
    Py_XDECREF(reading.capsule);
    return result;
}

static PyObject *unreadable(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct reading reading = {0};
    if (!PyArg_ParseTuple(arguments, "O&O!", to_file, &reading.file, &PyList_Type, &reading.handles))
        return NULL;
    PyObject *found = PyList_New(0);
    for (Py_ssize_t i = 0; found && i < PyList_Size(reading.handles); i++) {
        if (h5ckpt_entry_problem(entry_at(&reading, (size_t)i)) &&
            PyList_Append(found, PyList_GetItem(reading.handles, i)) != 0)
            Py_CLEAR(found);
    }
    return found;
}

static PyObject *refuse(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    const char *key;
    int dtype;
    if (!PyArg_ParseTuple(arguments, "O&yi", to_file, &file, &key, &dtype))
        return NULL;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = h5ckpt_read_range(file, key, dtype ? dtype : H5CKPT_U8, NULL, 0, 0, NULL, &error);
    return status ? raise_error(status, error, NULL) : Py_NewRef(Py_None);
}

static PyObject *read_box(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    unsigned long long handle;
    Py_buffer into;
    PyObject *starts, *lengths, *given;
    if (!PyArg_ParseTuple(arguments, "O&Kw*OOO!", to_file, &file, &handle, &into, &starts, &lengths,
                          &PyDict_Type, &given))
        return NULL;
    const h5ckpt_entry *entry = entry_of(file, handle);
    uint64_t offset[H5CKPT_MAX_RANK], extent[H5CKPT_MAX_RANK];
    struct call call;
    h5ckpt_status status = H5CKPT_OK;
    PyObject *key = NULL;
    if (call_begin(&call, given) && (key = key_of(entry)) && read_numbers(starts, offset) >= 0) {
        bool is_box = read_numbers(lengths, extent) > 0;
        h5ckpt_tensor tensor = {.struct_size = sizeof tensor,
                                .dtype = h5ckpt_entry_dtype(entry),
                                .rank = (uint32_t)h5ckpt_entry_rank(entry),
                                .shape = h5ckpt_entry_shape(entry),
                                .offset = is_box ? offset : NULL,
                                .extent = is_box ? extent : NULL,
                                .data = into.buf};
        h5ckpt_restore_options options = restore_options(&call);
        const char *text = PyBytes_AsString(key);
        if (call_release(&call))
            status = h5ckpt_read_tensor(file, text, &tensor, &options, &call.error);
    }
    PyObject *findings = call_end(&call, status);
    Py_XDECREF(key);
    PyBuffer_Release(&into);
    return findings;
}

PyMethodDef read_functions[] = {{"read_entries", read_entries, METH_VARARGS},
                                {"unreadable", unreadable, METH_VARARGS},
                                {"refuse", refuse, METH_VARARGS},
                                {"read_box", read_box, METH_VARARGS},
                                {0}};
