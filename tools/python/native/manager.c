/* A manager, which threads take turns to use. No Python code runs during a call, except a resume's callback,
 * so a signal handler can save a step of its own. */
#include "native.h"

#include <pythread.h>
#include <stdlib.h>
#include <unistd.h>

static const char capsule_name[] = "h5ckpt_manager";

struct manager {
    h5ckpt_manager *manager; /* NULL once it is closed */
    PyThread_type_lock lock;
    pid_t process;                 /* in which the lock was last known to work */
    unsigned long resuming_thread; /* guarded by the GIL; 0 for none */
};

static int to_manager(PyObject *capsule, void *manager)
{
    return (*(struct manager **)manager = PyCapsule_GetPointer(capsule, capsule_name)) != NULL;
}

/* A thread that had the lock at a fork does not exist in the child, and has left its call half done. */
static bool was_torn_by_fork(struct manager *manager)
{
    if (!manager->lock || manager->process == getpid())
        return false;
    if (!PyThread_acquire_lock(manager->lock, NOWAIT_LOCK))
        return true;
    PyThread_release_lock(manager->lock);
    manager->process = getpid();
    return false;
}

/* Releases the GIL and takes the lock, unless it raises. */
static bool enter(struct manager *manager, struct call *call)
{
    *call = (struct call){0};
    if (manager->resuming_thread == PyThread_get_thread_ident())
        PyErr_SetString(PyExc_RuntimeError, "the manager is in use by this thread");
    else if (was_torn_by_fork(manager))
        PyErr_SetString(PyExc_RuntimeError,
                        "another thread was using the manager when this process was forked");
    if (!call_release(call))
        return false;
    (void)PyThread_acquire_lock(manager->lock, WAIT_LOCK);
    if (manager->manager)
        return true;
    PyThread_release_lock(manager->lock);
    PyEval_RestoreThread(call->thread);
    PyErr_SetString(PyExc_ValueError, "the manager is closed");
    return false;
}

/* False if it raises. */
static bool leave(struct manager *manager, struct call *call, h5ckpt_status status)
{
    PyThread_release_lock(manager->lock);
    PyObject *findings = call_end(call, status);
    Py_XDECREF(findings);
    return findings != NULL;
}

static void free_manager(struct manager *manager)
{
    if (was_torn_by_fork(manager))
        return;
    h5ckpt_error *error = NULL;
    h5ckpt_status status = h5ckpt_manager_close(manager->manager, &error);
    if (status) {
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        PyErr_Format(PyExc_OSError, "a background save failed: %s", h5ckpt_error_message(error));
        PyErr_WriteUnraisable(NULL);
        PyErr_Restore(type, value, traceback);
        h5ckpt_error_free(error);
    }
    if (manager->lock)
        PyThread_free_lock(manager->lock);
    PyMem_Free(manager);
}

static void free_capsule(PyObject *capsule)
{
    free_manager(PyCapsule_GetPointer(capsule, capsule_name));
}

static PyObject *open_manager(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *folder;
    PyObject *given;
    if (!PyArg_ParseTuple(arguments, "yO!", &folder, &PyDict_Type, &given))
        return NULL;
    struct manager *manager = PyMem_Calloc(1, sizeof *manager);
    if (!manager)
        return PyErr_NoMemory();
    struct call call;
    if (call_begin(&call, given) && !(manager->lock = PyThread_allocate_lock()))
        PyErr_NoMemory();
    h5ckpt_save_options saving = save_options(&call);
    h5ckpt_manager_options options = {.struct_size = sizeof options, .save = &saving};
    options.flags = (uint32_t)number_option(&call, "manager_flags");
    options.keep_last = number_option(&call, "keep_last");
    options.keep_best = number_option(&call, "keep_best");
    options.keep_every = number_option(&call, "keep_every");
    PyObject *findings = call_end(
        &call, call_release(&call) ? h5ckpt_manager_open(folder, &options, &manager->manager, &call.error)
                                   : H5CKPT_OK);
    PyObject *capsule = findings ? PyCapsule_New(manager, capsule_name, free_capsule) : NULL;
    Py_XDECREF(findings);
    if (!capsule)
        free_manager(manager);
    return capsule;
}

static PyObject *save_step(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct manager *manager;
    PyObject *capsule;
    const struct graph *graph;
    long long step;
    double metric = 0;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O&OL|d", to_manager, &manager, &capsule, &step, &metric) ||
        !(graph = graph_of(capsule)))
        return NULL;
    const double *given = PyTuple_Size(arguments) > 3 ? &metric : NULL;
    return enter(manager, &call) &&
                   leave(manager, &call,
                         h5ckpt_manager_save(manager->manager, graph->graph, step, given, &call.error))
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *wait_for_save(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct manager *manager;
    struct call call;
    return to_manager(capsule, &manager) && enter(manager, &call) &&
                   leave(manager, &call, h5ckpt_manager_wait(manager->manager, &call.error))
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *close_manager(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct manager *manager;
    struct call call;
    if (!to_manager(capsule, &manager) || !enter(manager, &call))
        return NULL;
    h5ckpt_status status = h5ckpt_manager_close(manager->manager, &call.error);
    manager->manager = NULL;
    return leave(manager, &call, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *rewind_to(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct manager *manager;
    long long step;
    struct call call;
    return PyArg_ParseTuple(arguments, "O&L", to_manager, &manager, &step) && enter(manager, &call) &&
                   leave(manager, &call, h5ckpt_manager_rewind(manager->manager, step, &call.error))
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *list_steps(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct manager *manager;
    struct call call;
    int64_t *steps = NULL;
    size_t count = 0;
    bool is_listed =
        to_manager(capsule, &manager) && enter(manager, &call) &&
        leave(manager, &call, h5ckpt_manager_steps(manager->manager, &steps, &count, &call.error));
    PyObject *tuple = is_listed ? tuple_of((const uint64_t *)steps, count) : NULL;
    free(steps);
    return tuple;
}

static PyObject *best_step(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct manager *manager;
    struct call call;
    int64_t step;
    return to_manager(capsule, &manager) && enter(manager, &call) &&
                   leave(manager, &call, h5ckpt_manager_best(manager->manager, &step, &call.error))
               ? PyLong_FromLongLong(step)
               : NULL;
}

static PyObject *step_path(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct manager *manager;
    long long step;
    struct call call;
    char path[PATH_MAX];
    if (!PyArg_ParseTuple(arguments, "O&L", to_manager, &manager, &step) || !enter(manager, &call))
        return NULL;
    h5ckpt_status status = h5ckpt_manager_wait(manager->manager, &call.error);
    (void)h5ckpt_manager_path(manager->manager, step, path, sizeof path);
    return leave(manager, &call, status) ? PyBytes_FromString(path) : NULL;
}

struct resumption {
    struct manager *manager;
    struct call call;
    PyObject *callback;
};

static h5ckpt_status call_back(void *user, h5ckpt_file *file, int64_t step, h5ckpt_error **err)
{
    (void)err;
    struct resumption *resumption = user;
    PyEval_RestoreThread(resumption->call.thread);
    resumption->manager->resuming_thread = PyThread_get_thread_ident();
    PyObject *answer =
        PyObject_CallFunction(resumption->callback, "NL", file_capsule(file, false), (long long)step);
    long status = answer ? PyLong_AsLong(answer) : -1;
    Py_XDECREF(answer);
    resumption->manager->resuming_thread = 0;
    resumption->call.thread = PyEval_SaveThread();
    return status < 0 ? H5CKPT_ERR_CANCELLED : (h5ckpt_status)status;
}

static PyObject *resume(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct resumption resumption;
    PyObject *skipped;
    if (!PyArg_ParseTuple(arguments, "O&OO!", to_manager, &resumption.manager, &resumption.callback,
                          &PyDict_Type, &skipped) ||
        !enter(resumption.manager, &resumption.call))
        return NULL;
    h5ckpt_manager *manager = resumption.manager->manager;
    int64_t step, passed;
    h5ckpt_status status =
        h5ckpt_manager_resume(manager, call_back, &resumption, &step, &resumption.call.error);
    PyEval_RestoreThread(resumption.call.thread);
    resumption.call.thread = NULL;
    const char *reason;
    for (size_t i = 0; !PyErr_Occurred() && (reason = h5ckpt_manager_skipped(manager, i, &passed)); i++) {
        PyObject *key = PyLong_FromLongLong(passed), *text = key ? str_or_none(reason) : NULL;
        if (text)
            (void)PyDict_SetItem(skipped, key, text);
        Py_XDECREF(key);
        Py_XDECREF(text);
    }
    return leave(resumption.manager, &resumption.call, status) ? PyLong_FromLongLong(step) : NULL;
}

PyMethodDef manager_functions[] = {{"open_manager", open_manager, METH_VARARGS},
                                   {"save_step", save_step, METH_VARARGS},
                                   {"wait_for_save", wait_for_save, METH_O},
                                   {"close_manager", close_manager, METH_O},
                                   {"rewind_to", rewind_to, METH_VARARGS},
                                   {"list_steps", list_steps, METH_O},
                                   {"best_step", best_step, METH_O},
                                   {"step_path", step_path, METH_VARARGS},
                                   {"resume", resume, METH_VARARGS},
                                   {0}};
