/* Save, restore, verify and convert. Each returns the findings of its report. */
#include "native.h"

static PyObject *save(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule, *given;
    const char *path;
    const struct graph *graph;
    if (!PyArg_ParseTuple(arguments, "OyO!", &capsule, &path, &PyDict_Type, &given) ||
        !(graph = graph_of(capsule)))
        return NULL;
    struct call call;
    (void)call_begin(&call, given);
    h5ckpt_save_options options = save_options(&call);
    return call_end(&call,
                    call_release(&call) ? h5ckpt_save(graph->graph, path, &options, &call.error) : H5CKPT_OK);
}

static h5ckpt_target *targets_of(struct call *call, PyObject *list, size_t count)
{
    h5ckpt_target *targets = kept_array(call, count, sizeof *targets);
    for (size_t i = 0; targets && !PyErr_Occurred() && i < count; i++) {
        PyObject *which, *node;
        if (!PyArg_ParseTuple(PyList_GetItem(list, (Py_ssize_t)i), "OO", &which, &node))
            break;
        targets[i].node = PyLong_AsVoidPtr(node);
        targets[i].id = PyLong_Check(which) ? PyLong_AsLongLong(which) : H5CKPT_ID_OF_PATH;
        targets[i].path = PyLong_Check(which) ? NULL : kept_text(call, which);
    }
    return targets;
}

static PyObject *restore(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    PyObject *capsule, *given, *list = NULL;
    const struct graph *graph;
    if (!PyArg_ParseTuple(arguments, "O&OO!|O!", to_file, &file, &capsule, &PyDict_Type, &given, &PyList_Type,
                          &list) ||
        !(graph = graph_of(capsule)))
        return NULL;
    struct call call;
    (void)call_begin(&call, given);
    h5ckpt_restore_options options = restore_options(&call);
    size_t count = list ? (size_t)PyList_Size(list) : 0;
    const h5ckpt_target *targets = targets_of(&call, list, count);
    h5ckpt_status status = H5CKPT_OK;
    if (call_release(&call))
        status = list ? h5ckpt_restore_nodes(file, targets, count, &options, &call.error)
                      : h5ckpt_restore(file, graph->graph, &options, &call.error);
    return call_end(&call, status);
}

static PyObject *verify(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "O&O!", to_file, &file, &PyDict_Type, &given))
        return NULL;
    struct call call;
    (void)call_begin(&call, given);
    h5ckpt_restore_options options = restore_options(&call);
    return call_end(&call, call_release(&call) ? h5ckpt_verify(file, &options, &call.error) : H5CKPT_OK);
}

static PyObject *convert(PyObject *module, PyObject *arguments)
{
    (void)module;
    h5ckpt_file *file;
    const char *path;
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "O&yO!", to_file, &file, &path, &PyDict_Type, &given))
        return NULL;
    struct call call;
    (void)call_begin(&call, given);
    h5ckpt_save_options saving = save_options(&call);
    h5ckpt_convert_options options = {.struct_size = sizeof options, .save = &saving, .report = &call.report};
    options.flags = (uint32_t)number_option(&call, "convert_flags");
    options.node = text_option(&call, "node");
    return call_end(&call,
                    call_release(&call) ? h5ckpt_convert(file, path, &options, &call.error) : H5CKPT_OK);
}

PyMethodDef transfer_functions[] = {{"save", save, METH_VARARGS},
                                    {"restore", restore, METH_VARARGS},
                                    {"verify", verify, METH_VARARGS},
                                    {"convert", convert, METH_VARARGS},
                                    {0}};
