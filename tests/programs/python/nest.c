// An extension that calls back into Python, computes, and leaks.
#include <Python.h>

#define KEEP __attribute__((noinline))

// The addition keeps the call from being a tail call.
static KEEP PyObject* nest_calling(PyObject* self, PyObject* callable) {
    volatile int calls = 0;
    PyObject* result = PyObject_CallNoArgs(callable);
    calls++;
    return result;
}

static KEEP PyObject* nest_iterating(PyObject* self, PyObject* iterator) {
    for (PyObject* item; (item = PyIter_Next(iterator));) Py_DECREF(item);
    if (PyErr_Occurred()) return NULL;
    Py_RETURN_NONE;
}

static KEEP PyObject* nest_count(PyObject* self, PyObject* limit) {
    for (volatile long left = PyLong_AsLong(limit); left > 0;) left--;
    Py_RETURN_NONE;
}

static KEEP PyObject* nest_leak(PyObject* self, PyObject* size) {
    void* volatile block = malloc(PyLong_AsSize_t(size));
    return PyBool_FromLong(block != NULL);
}

static PyMethodDef functions[] = {{"calling", nest_calling, METH_O},
                                  {"iterating", nest_iterating, METH_O},
                                  {"count", nest_count, METH_O},
                                  {"leak", nest_leak, METH_O},
                                  {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "nest", NULL, -1, functions};

PyMODINIT_FUNC PyInit_nest(void) {
    PyObject* module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
