/* The library's texts, numbers, reports and errors as Python's. */
#include "native.h"

#include <string.h>

PyObject *str_of(const char *text, size_t size)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
}

PyObject *str_or_none(const char *text)
{
    return text ? str_of(text, strlen(text)) : Py_NewRef(Py_None);
}

PyObject *bytes_of(PyObject *text)
{
    if (!PyBytes_Check(text) && !PyUnicode_Check(text))
        return PyErr_Format(PyExc_TypeError, "expected a str, found %R", text);
    PyObject *bytes =
        PyBytes_Check(text) ? Py_NewRef(text) : PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    if (!bytes || strlen(PyBytes_AsString(bytes)) == (size_t)PyBytes_Size(bytes))
        return bytes;
    Py_DECREF(bytes);
    return PyErr_Format(PyExc_ValueError, "%R holds a NUL, which a name, path or metadata text cannot", text);
}

PyObject *tuple_of(const uint64_t *numbers, size_t count)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromUnsignedLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, (Py_ssize_t)i, number) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

Py_ssize_t read_numbers(PyObject *tuple, uint64_t numbers[H5CKPT_MAX_RANK])
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > H5CKPT_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "it has %zd axes; the limit is %d", count, H5CKPT_MAX_RANK);
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < count; i++)
        numbers[i] = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(tuple, i));
    return PyErr_Occurred() ? -1 : count;
}

bool append_new(PyObject *list, PyObject *item)
{
    bool is_added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_added;
}

bool set_new(PyObject *dict, const char *name, PyObject *item)
{
    PyObject *key = item ? str_or_none(name) : NULL;
    bool is_set = key && PyDict_SetItem(dict, key, item) == 0;
    Py_XDECREF(key);
    Py_XDECREF(item);
    return is_set;
}

PyObject *raise_error(h5ckpt_status status, h5ckpt_error *error, PyObject *findings)
{
    PyObject *errors = PyErr_Occurred() ? NULL : PyImport_ImportModule("h5ckpt._errors");
    PyObject *exception = errors
                              ? PyObject_CallMethod(errors, "error_of", "iNiO", (int)status,
                                                    str_or_none(h5ckpt_error_message(error)),
                                                    h5ckpt_error_errno(error), findings ? findings : Py_None)
                              : NULL;
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(errors);
    h5ckpt_error_free(error);
    return NULL;
}

PyObject *findings_of(h5ckpt_report *report)
{
    PyObject *findings = PyList_New(0);
    for (size_t i = 0; findings && i < h5ckpt_report_count(report); i++) {
        PyObject *finding = Py_BuildValue(
            "sNLNNNN", h5ckpt_status_name(h5ckpt_report_status(report, i)),
            str_or_none(h5ckpt_report_key(report, i)), (long long)h5ckpt_report_node(report, i),
            str_or_none(h5ckpt_report_expected(report, i)), str_or_none(h5ckpt_report_found(report, i)),
            str_or_none(h5ckpt_report_message(report, i)),
            PyBool_FromLong(h5ckpt_report_tolerated(report, i)));
        if (!append_new(findings, finding))
            Py_CLEAR(findings);
    }
    h5ckpt_report_free(report);
    return findings;
}
