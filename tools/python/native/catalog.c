/* Opening a file, and looking at its nodes and entries. A node goes by its id. */
#include "native.h"

#include <string.h>

static const char capsule_name[] = "h5ckpt_file";

static void close_capsule(PyObject *capsule)
{
    h5ckpt_close(PyCapsule_GetPointer(capsule, capsule_name));
}

PyObject *file_capsule(h5ckpt_file *file, bool is_owned)
{
    PyObject *capsule = PyCapsule_New(file, capsule_name, is_owned ? close_capsule : NULL);
    if (!capsule && is_owned)
        h5ckpt_close(file);
    return capsule;
}

int to_file(PyObject *capsule, void *file)
{
    return (*(h5ckpt_file **)file = PyCapsule_GetPointer(capsule, capsule_name)) != NULL;
}

const h5ckpt_entry *entry_of(const h5ckpt_file *file, uint64_t handle)
{
    return h5ckpt_entry_at(h5ckpt_file_node(file, (h5ckpt_id)(handle >> POSITION_BITS)), (uint32_t)handle);
}

PyObject *key_of(const h5ckpt_entry *entry)
{
    size_t length = h5ckpt_entry_key(entry, NULL, 0);
    PyObject *key = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)length);
    if (key)
        h5ckpt_entry_key(entry, PyBytes_AsString(key), length + 1);
    return key;
}

static PyObject *open_file(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path;
    h5ckpt_open_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "yI", &path, &options.flags))
        return NULL;
    h5ckpt_file *file;
    h5ckpt_error *error = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    h5ckpt_status status = h5ckpt_open(path, &options, &file, &error);
    PyEval_RestoreThread(thread);
    return status ? raise_error(status, error, NULL) : file_capsule(file, true);
}

static PyObject *about_file(PyObject *module, PyObject *capsule)
{
    (void)module;
    h5ckpt_file *file;
    int64_t step;
    if (!to_file(capsule, &file))
        return NULL;
    return Py_BuildValue("sNny", h5ckpt_format_about(h5ckpt_file_format(file))->name,
                         h5ckpt_file_step(file, &step) ? PyLong_FromLongLong(step) : Py_NewRef(Py_None),
                         (Py_ssize_t)h5ckpt_file_node_count(file), h5ckpt_file_path(file));
}

/* NULL, perhaps without an exception, if there is no such node. */
static const h5ckpt_node *node_in(PyObject *arguments)
{
    h5ckpt_file *file;
    long long id;
    return PyArg_ParseTuple(arguments, "O&L", to_file, &file, &id) ? h5ckpt_file_node(file, id) : NULL;
}

static PyObject *node_path(PyObject *module, PyObject *arguments)
{
    (void)module;
    const h5ckpt_node *node = node_in(arguments);
    if (!node)
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    size_t length = h5ckpt_node_path(node, NULL, 0);
    char *text = PyMem_Malloc(length + 1);
    PyObject *path = text ? str_of(text, h5ckpt_node_path(node, text, length + 1)) : PyErr_NoMemory();
    PyMem_Free(text);
    return path;
}

static PyObject *children(PyObject *module, PyObject *arguments)
{
    (void)module;
    const h5ckpt_node *node = node_in(arguments);
    PyObject *found = PyErr_Occurred() ? NULL : PyDict_New();
    for (size_t i = 0; found && i < h5ckpt_child_count(node); i++) {
        if (!set_new(found, h5ckpt_child_name(node, i),
                     PyLong_FromLongLong(h5ckpt_node_id(h5ckpt_child_at(node, i)))))
            Py_CLEAR(found);
    }
    return found;
}

static PyObject *entries(PyObject *module, PyObject *arguments)
{
    (void)module;
    const h5ckpt_node *node = node_in(arguments);
    PyObject *found = PyErr_Occurred() ? NULL : PyDict_New();
    for (size_t i = 0; found && i < h5ckpt_entry_count(node); i++) {
        uint64_t handle = (uint64_t)h5ckpt_node_id(node) << POSITION_BITS | i;
        if (!set_new(found, h5ckpt_entry_name(h5ckpt_entry_at(node, i)), PyLong_FromUnsignedLongLong(handle)))
            Py_CLEAR(found);
    }
    return found;
}

static PyObject *metadata(PyObject *module, PyObject *arguments)
{
    (void)module;
    const h5ckpt_node *node = node_in(arguments);
    PyObject *found = PyErr_Occurred() ? NULL : PyDict_New();
    for (size_t i = 0; found && i < h5ckpt_metadata_count(node); i++) {
        const char *name = h5ckpt_metadata_name(node, i);
        if (!set_new(found, name, str_or_none(h5ckpt_metadata(node, name))))
            Py_CLEAR(found);
    }
    return found;
}

static PyObject *metadata_text(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    long long id;
    PyObject *name;
    if (!PyArg_ParseTuple(arguments, "O&LO", to_file, &file, &id, &name) || !(name = bytes_of(name)))
        return NULL;
    PyObject *text = str_or_none(h5ckpt_metadata(h5ckpt_file_node(file, id), PyBytes_AsString(name)));
    Py_DECREF(name);
    return text;
}

static PyObject *about_entry(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    unsigned long long handle;
    if (!PyArg_ParseTuple(arguments, "O&K", to_file, &file, &handle))
        return NULL;
    const h5ckpt_entry *entry = entry_of(file, handle);
    return Py_BuildValue("LNNiNN", (long long)(handle >> POSITION_BITS),
                         str_or_none(h5ckpt_entry_name(entry)), key_of(entry), (int)h5ckpt_entry_dtype(entry),
                         tuple_of(h5ckpt_entry_shape(entry), h5ckpt_entry_rank(entry)),
                         str_or_none(h5ckpt_entry_problem(entry)));
}

/* With `is_quiet` a miss gives None, and spares the search for the nearest name. */
static PyObject *find_node(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    PyObject *path;
    int is_quiet = false;
    if (!PyArg_ParseTuple(arguments, "O&O|p", to_file, &file, &path, &is_quiet) || !(path = bytes_of(path)))
        return NULL;
    h5ckpt_id id = h5ckpt_node_id(h5ckpt_find_child(h5ckpt_file_node(file, 0), PyBytes_AsString(path)));
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        id >= 0 || is_quiet ? H5CKPT_OK : h5ckpt_find_node(file, PyBytes_AsString(path), &id, &error);
    Py_DECREF(path);
    return status ? raise_error(status, error, NULL) : id < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(id);
}

static PyObject *handle_of(const h5ckpt_file *file, const h5ckpt_entry *entry)
{
    PyObject *key = key_of(entry);
    if (!key)
        return NULL;
    char *path = PyBytes_AsString(key);
    size_t prefix_length = 0;
    const char *name;
    if (!h5ckpt_key_split(path, &prefix_length, &name))
        path[prefix_length - strlen(".ATTRIBUTES/")] = '\0';
    const h5ckpt_node *node = h5ckpt_find_child(h5ckpt_file_node(file, 0), path);
    Py_DECREF(key);
    /* Keys are mostly asked for in their order, so the search begins where the last one ended. */
    static size_t last_position;
    for (size_t tried = 0, count = h5ckpt_entry_count(node); tried < count; tried++) {
        size_t position = (last_position + tried) % count;
        if (h5ckpt_entry_at(node, position) == entry) {
            last_position = position;
            return PyLong_FromUnsignedLongLong((uint64_t)h5ckpt_node_id(node) << POSITION_BITS | position);
        }
    }
    return PyErr_NoMemory();
}

static PyObject *find_tensor(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    PyObject *key;
    int is_quiet = false;
    if (!PyArg_ParseTuple(arguments, "O&O|p", to_file, &file, &key, &is_quiet) || !(key = bytes_of(key)))
        return NULL;
    const h5ckpt_entry *entry =
        is_quiet ? h5ckpt_find_entry(h5ckpt_file_node(file, 0), PyBytes_AsString(key)) : NULL;
    h5ckpt_error *error = NULL;
    h5ckpt_status status =
        is_quiet ? H5CKPT_OK : h5ckpt_find_tensor(file, PyBytes_AsString(key), &entry, &error);
    Py_DECREF(key);
    return status ? raise_error(status, error, NULL) : entry ? handle_of(file, entry) : Py_NewRef(Py_None);
}

static PyObject *texts_named(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&s", to_file, &file, &name))
        return NULL;
    PyObject *found = PyList_New(0);
    for (size_t id = 0; found && id < h5ckpt_file_node_count(file); id++) {
        const char *text = h5ckpt_metadata(h5ckpt_file_node(file, (h5ckpt_id)id), name);
        if (text && !append_new(found, Py_BuildValue("nN", (Py_ssize_t)id, str_or_none(text))))
            Py_CLEAR(found);
    }
    return found;
}

static PyObject *pattern_matches(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *pattern, *path;
    if (!PyArg_ParseTuple(arguments, "OO", &pattern, &path) || !(pattern = bytes_of(pattern)))
        return NULL;
    PyObject *result = NULL;
    if ((path = bytes_of(path)))
        result = PyBool_FromLong(h5ckpt_pattern_matches(PyBytes_AsString(pattern), PyBytes_AsString(path)));
    Py_DECREF(pattern);
    Py_XDECREF(path);
    return result;
}

PyMethodDef catalog_functions[] = {{"open_file", open_file, METH_VARARGS},
                                   {"about_file", about_file, METH_O},
                                   {"node_path", node_path, METH_VARARGS},
                                   {"children", children, METH_VARARGS},
                                   {"entries", entries, METH_VARARGS},
                                   {"metadata", metadata, METH_VARARGS},
                                   {"metadata_text", metadata_text, METH_VARARGS},
                                   {"texts_named", texts_named, METH_VARARGS},
                                   {"about_entry", about_entry, METH_VARARGS},
                                   {"find_node", find_node, METH_VARARGS},
                                   {"find_tensor", find_tensor, METH_VARARGS},
                                   {"pattern_matches", pattern_matches, METH_VARARGS},
                                   {"list_flat", list_flat, METH_VARARGS},
                                   {0}};
