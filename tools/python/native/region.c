/* Memory that arrays lie in, as a Python buffer. */
#include "native.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

struct region {
    PyObject base;
    PyObject *owner; /* NULL if the region frees its memory itself */
    void *start;
    Py_ssize_t size;
};

static PyTypeObject *region_type;

static int view_region(PyObject *self, Py_buffer *view, int flags)
{
    const struct region *region = (struct region *)self;
    return PyBuffer_FillInfo(view, self, region->start, region->size, false, flags);
}

static void free_region(PyObject *self)
{
    const struct region *region = (struct region *)self;
    if (region->owner)
        Py_DECREF(region->owner);
    else
        free(region->start);
    PyObject_Free(self);
    Py_DECREF(region_type);
}

bool region_init(void)
{
    /* ISO C has no cast from a function to void *. */
    union {
        void (*function)(void);
        void *pointer;
    } view = {(void (*)(void))view_region}, release = {(void (*)(void))free_region};
    PyType_Slot slots[] = {{Py_bf_getbuffer, view.pointer}, {Py_tp_dealloc, release.pointer}, {0}};
    PyType_Spec spec = {"h5ckpt._native.Region", sizeof(struct region), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    region_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return region_type != NULL;
}

PyObject *region_over(void *start, size_t size, PyObject *owner)
{
    struct region *region = PyObject_New(struct region, region_type);
    if (!region)
        return NULL;
    region->owner = Py_XNewRef(owner);
    region->start = start;
    region->size = (Py_ssize_t)size;
    return &region->base;
}

PyObject *region_new(size_t size)
{
    void *start;
    if (size > PY_SSIZE_T_MAX || posix_memalign(&start, HUGE_PAGE_BYTES, size) != 0)
        return PyErr_NoMemory();
#ifdef MADV_HUGEPAGE
    (void)madvise(start, size, MADV_HUGEPAGE);
#endif
    PyObject *region = region_over(start, size, NULL);
    if (!region)
        free(start);
    return region;
}

char *region_start(PyObject *region)
{
    return ((struct region *)region)->start;
}
