/* A long call: its options from a dict, and its run without the GIL. */
#include "native.h"

#include <string.h>
#include <time.h>

static double seconds_now(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Runs Python's signal handlers, seldom enough that waiting for the GIL costs little. */
static bool check_signals(void *user, uint64_t done, uint64_t total)
{
    static const double interval = 0.03;
    struct call *call = user;
    (void)done, (void)total;
    if (seconds_now() - call->checked_at < interval)
        return true;
    PyEval_RestoreThread(call->thread);
    bool goes_on = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    call->thread = PyEval_SaveThread();
    call->checked_at = goes_on ? seconds_now() : 0;
    return goes_on;
}

bool call_begin(struct call *call, PyObject *options)
{
    *call = (struct call){options, PyList_New(0), .checked_at = seconds_now()};
    return call->kept != NULL;
}

static PyObject *option(const struct call *call, const char *name)
{
    PyObject *value = PyErr_Occurred() ? NULL : PyDict_GetItemString(call->options, name);
    return value == Py_None ? NULL : value;
}

uint64_t number_option(const struct call *call, const char *name)
{
    PyObject *value = option(call, name);
    return value ? PyLong_AsUnsignedLongLong(value) : 0;
}

const char *kept_text(struct call *call, PyObject *text)
{
    PyObject *bytes = text && text != Py_None && !PyErr_Occurred() ? bytes_of(text) : NULL;
    return bytes && append_new(call->kept, bytes) ? PyBytes_AsString(bytes) : NULL;
}

const char *text_option(struct call *call, const char *name)
{
    return kept_text(call, option(call, name));
}

void *kept_array(struct call *call, size_t count, size_t size)
{
    if (PyErr_Occurred())
        return NULL;
    PyObject *memory = count < PY_SSIZE_T_MAX / size
                           ? PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)((count + 1) * size))
                           : PyErr_NoMemory();
    return append_new(call->kept, memory) ? memset(PyByteArray_AsString(memory), 0, (count + 1) * size)
                                          : NULL;
}

static size_t length_of(PyObject *tuple)
{
    Py_ssize_t length = tuple ? PyTuple_Size(tuple) : 0;
    return length > 0 ? (size_t)length : 0;
}

static const char *const *patterns_option(struct call *call, const char *name)
{
    PyObject *given = option(call, name);
    size_t count = length_of(given);
    const char **patterns = count ? kept_array(call, count, sizeof *patterns) : NULL;
    for (size_t i = 0; patterns && i < count; i++)
        patterns[i] = kept_text(call, PyTuple_GetItem(given, (Py_ssize_t)i));
    return patterns;
}

/* A tuple of the program's prefixes and the file's, in turn. */
static const h5ckpt_rename *renames_option(struct call *call, size_t *count)
{
    const char *const *texts = patterns_option(call, "renames");
    *count = length_of(option(call, "renames")) / 2;
    h5ckpt_rename *renames = texts ? kept_array(call, *count, sizeof *renames) : NULL;
    for (size_t i = 0; renames && i < *count; i++)
        renames[i] = (h5ckpt_rename){texts[2 * i], texts[2 * i + 1]};
    return renames;
}

h5ckpt_save_options save_options(struct call *call)
{
    h5ckpt_save_options options = {.struct_size = sizeof options, .user = call};
    options.flags = (uint32_t)number_option(call, "flags");
    options.max_part_bytes = number_option(call, "max_part_bytes");
    options.renames = renames_option(call, &options.n_renames);
    options.include = patterns_option(call, "include");
    options.exclude = patterns_option(call, "exclude");
    options.progress = number_option(call, "checks_signals") ? check_signals : NULL;
    options.cast_floats = (h5ckpt_dtype)number_option(call, "cast_floats");
    options.format = (h5ckpt_format)number_option(call, "format");
    options.base = text_option(call, "base");
    return options;
}

h5ckpt_restore_options restore_options(struct call *call)
{
    h5ckpt_save_options common = save_options(call);
    return (h5ckpt_restore_options){.struct_size = sizeof(h5ckpt_restore_options),
                                    .flags = common.flags,
                                    .report = &call->report,
                                    .renames = common.renames,
                                    .n_renames = common.n_renames,
                                    .include = common.include,
                                    .exclude = common.exclude,
                                    .progress = common.progress,
                                    .user = call};
}

bool call_release(struct call *call)
{
    if (PyErr_Occurred())
        return false;
    call->thread = PyEval_SaveThread();
    return true;
}

PyObject *call_end(struct call *call, h5ckpt_status status)
{
    if (call->thread)
        PyEval_RestoreThread(call->thread);
    Py_XDECREF(call->kept);
    PyObject *findings = NULL;
    if (PyErr_Occurred())
        h5ckpt_report_free(call->report);
    else
        findings = findings_of(call->report);
    if (!status)
        return findings;
    raise_error(status, call->error, findings);
    Py_XDECREF(findings);
    return NULL;
}
