/* h5ckpt._native: the library's calls for the Python package, on the stable ABI. _native.pyi describes each.
 * It is private, and trusts the package to pass what that file says. */
#ifndef NATIVE_H
#define NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <h5ckpt.h>

/* Each source file's functions. */
extern PyMethodDef catalog_functions[], graph_functions[], manager_functions[], read_functions[],
    transfer_functions[];

/* ---- values.c ---- */

/* Names are raw bytes, which Python holds as str by "surrogateescape". */
PyObject *str_of(const char *text, size_t size);
PyObject *str_or_none(const char *text);
/* The bytes of a str or bytes; ValueError if they hold a NUL. */
PyObject *bytes_of(PyObject *text);
PyObject *tuple_of(const uint64_t *numbers, size_t count);
/* For a tuple of ints, which may be negative. Returns their count, or -1. */
Py_ssize_t read_numbers(PyObject *tuple, uint64_t numbers[H5CKPT_MAX_RANK]);
/* These take `item`, which may be NULL after a failure. */
bool append_new(PyObject *list, PyObject *item);
bool set_new(PyObject *dict, const char *name, PyObject *item);
/* Frees the error, and raises it unless an exception is set already. Returns NULL. `findings` may be NULL. */
PyObject *raise_error(h5ckpt_status status, h5ckpt_error *error, PyObject *findings);
/* Frees the report. */
PyObject *findings_of(h5ckpt_report *report);

/* ---- options.c ---- */

/* A call that runs without the GIL, and all that its options point at. */
struct call {
    PyObject *options, *kept;
    PyThreadState *thread;
    double checked_at;
    h5ckpt_error *error;
    h5ckpt_report *report;
};

/* Takes a dict of options by the names of their fields. call_end is due whatever these return. */
bool call_begin(struct call *call, PyObject *options);
/* Each leaves an exception set if it fails; an absent option is 0 or NULL. */
uint64_t number_option(const struct call *call, const char *name);
const char *text_option(struct call *call, const char *name);
const char *kept_text(struct call *call, PyObject *text);
void *kept_array(struct call *call, size_t count, size_t size);
h5ckpt_save_options save_options(struct call *call);
h5ckpt_restore_options restore_options(struct call *call);
/* Releases the GIL, unless an exception is set. */
bool call_release(struct call *call);
/* Takes the GIL back. Returns the report's findings, or NULL with an exception set. */
PyObject *call_end(struct call *call, h5ckpt_status status);

/* ---- graph.c ---- */

struct graph {
    h5ckpt_graph *graph;
    PyObject *owners; /* of the bound memory */
    Py_buffer *views;
    size_t n_views, capacity;
};

PyObject *graph_new(void);
struct graph *graph_of(PyObject *capsule);
/* The view lasts as long as the graph, but the result only until the next call. */
const Py_buffer *graph_view(struct graph *graph, PyObject *array, int flags);

/* ---- catalog.c ---- */

/* An entry goes by a handle: its node's id above this many bits of its position there. */
enum { POSITION_BITS = 32 };

/* Without `is_owned`, the capsule does not close the file. */
PyObject *file_capsule(h5ckpt_file *file, bool is_owned);
/* For "O&": a capsule to its h5ckpt_file. */
int to_file(PyObject *capsule, void *file);
const h5ckpt_entry *entry_of(const h5ckpt_file *file, uint64_t handle);
PyObject *key_of(const h5ckpt_entry *entry);

/* ---- flat.c ---- */

PyObject *list_flat(PyObject *module, PyObject *arguments);

/* ---- region.c ---- */

bool region_init(void);
/* New memory, on huge pages where there are any. */
PyObject *region_new(size_t size);
/* Memory that lives as long as `owner`. */
PyObject *region_over(void *start, size_t size, PyObject *owner);
char *region_start(PyObject *region);

#endif
