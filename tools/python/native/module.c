/* The module, and the header's constants. */
#include "native.h"

#define CONSTANT(name)                                                                                       \
    {                                                                                                        \
#name, H5CKPT_##name                                                                                 \
    }

static const struct {
    const char *name;
    long value;
} constants[] = {
    CONSTANT(ALLOW_CAST),
    CONSTANT(ALLOW_MISSING),
    CONSTANT(ALLOW_OVERFLOW),
    CONSTANT(ALLOW_UNUSED),
    CONSTANT(CONVERT_LOSSY),
    CONSTANT(MANAGER_ASYNC),
    CONSTANT(MANAGER_HIGHER_IS_BETTER),
    CONSTANT(MANAGER_RANK_AS_SAVED),
    CONSTANT(MAX_NAME_BYTES),
    CONSTANT(OPEN_COPY_ON_WRITE),
    CONSTANT(RECURSIVE),
    CONSTANT(SAVE_COMPRESS),
    CONSTANT(SAVE_INCREMENTAL),
    CONSTANT(VERIFY_FIRST),
    {"STRING_BYTES", sizeof(h5ckpt_bytes)},
};

static const char *dtype_name(int number)
{
    return h5ckpt_dtype_name((h5ckpt_dtype)number);
}

static const char *format_name(int number)
{
    const h5ckpt_format_info *about = h5ckpt_format_about((h5ckpt_format)number);
    return about ? about->name : NULL;
}

static const char *status_name(int number)
{
    return number <= H5CKPT_ERR_REPLICA ? h5ckpt_status_name((h5ckpt_status)number) : NULL;
}

/* A list of names by number, which has "" for 0. */
static bool add_names(PyObject *module, const char *list_name, const char *(*name_of)(int number))
{
    PyObject *names = Py_BuildValue("[s]", "");
    for (int number = 1; names && name_of(number); number++) {
        if (!append_new(names, PyUnicode_FromString(name_of(number))))
            Py_CLEAR(names);
    }
    bool is_added = PyModule_AddObjectRef(module, list_name, names) == 0;
    Py_XDECREF(names);
    return is_added;
}

static bool fill(PyObject *module)
{
    PyMethodDef *const tables[] = {catalog_functions, graph_functions, manager_functions, read_functions,
                                   transfer_functions};
    bool is_fine = region_init() && PyModule_AddStringConstant(module, "VERSION", h5ckpt_version()) == 0 &&
                   add_names(module, "DTYPES", dtype_name) && add_names(module, "FORMATS", format_name) &&
                   add_names(module, "STATUSES", status_name);
    for (size_t i = 0; is_fine && i < sizeof tables / sizeof(PyMethodDef *); i++)
        is_fine = PyModule_AddFunctions(module, tables[i]) == 0;
    for (size_t i = 0; is_fine && i < sizeof constants / sizeof *constants; i++)
        is_fine = PyModule_AddIntConstant(module, constants[i].name, constants[i].value) == 0;
    return is_fine;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "h5ckpt._native", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
