// Prints the members of a python::Layout, from Python's own headers. scripts/python-layout builds
// it.
#define Py_BUILD_CORE
// clang-format off
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
// clang-format on

#define MINOR PY_MINOR_VERSION
#define VALUE_OF(name, value) printf(".%s = %lu,\n", #name, (unsigned long)(value))
#define OFFSET(name, type, member) VALUE_OF(name, offsetof(type, member))
#define IN_TABLE(name, entry) \
    printf(".%s = kInTable + %zu,\n", #name, offsetof(_Py_DebugOffsets, entry))
// From 3.13 on, an interpreter lists these offsets itself.
#if MINOR >= 13
#define LISTED(name, type, member, entry) IN_TABLE(name, entry)
#else
#define LISTED(name, type, member, entry) OFFSET(name, type, member)
#endif

typedef struct _gil_runtime_state Gil;

static void print_interpreters(void) {
    LISTED(runtime_interpreters, _PyRuntimeState, interpreters.head,
           runtime_state.interpreters_head);
#if MINOR < 12
    OFFSET(runtime_gil, _PyRuntimeState, ceval.gil);
#endif
    LISTED(interpreter_next, PyInterpreterState, next, interpreter_state.next);
#if MINOR < 11
    OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
#else
    LISTED(interpreter_threads, PyInterpreterState, threads.head, interpreter_state.threads_head);
#endif
#if MINOR < 12
    OFFSET(interpreter_modules, PyInterpreterState, modules);
#else
    LISTED(interpreter_modules, PyInterpreterState, imports.modules,
           interpreter_state.imports_modules);
    LISTED(interpreter_gil, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#endif
    LISTED(interpreter_collector, PyInterpreterState, gc, interpreter_state.gc);
    LISTED(collector_running, struct _gc_runtime_state, collecting, gc.collecting);
    OFFSET(gil_holder, Gil, last_holder);
}

static void print_threads(void) {
    LISTED(thread_next, PyThreadState, next, thread_state.next);
    LISTED(thread_interpreter, PyThreadState, interp, thread_state.interp);
    LISTED(thread_handle, PyThreadState, thread_id, thread_state.thread_id);
#if MINOR < 11
    OFFSET(thread_frame, PyThreadState, frame);
#elif MINOR < 13
    OFFSET(thread_frame, PyThreadState, cframe);
    OFFSET(call_frame, _PyCFrame, current_frame);
    OFFSET(call_previous, _PyCFrame, previous);
#else
    IN_TABLE(thread_frame, thread_state.current_frame);
#endif
}

static void print_frames(void) {
#if MINOR < 11
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_position, PyFrameObject, f_lasti);
#if MINOR < 10
    OFFSET(frame_running, PyFrameObject, f_executing);
#endif
#else
    LISTED(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
    LISTED(frame_code, _PyInterpreterFrame, f_code, interpreter_frame.executable);
    LISTED(frame_position, _PyInterpreterFrame, prev_instr, interpreter_frame.instr_ptr);
    LISTED(frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
    IN_TABLE(frame_code_copy, interpreter_frame.tlbc_index);
    IN_TABLE(code_copies, code_object.co_tlbc);
#endif
    LISTED(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
    LISTED(code_file, PyCodeObject, co_filename, code_object.filename);
    LISTED(code_name, PyCodeObject, co_name, code_object.name);
#if MINOR < 11
    OFFSET(code_shown_name, PyCodeObject, co_name);
#else
    LISTED(code_shown_name, PyCodeObject, co_qualname, code_object.qualname);
#endif
#if MINOR < 10
    OFFSET(code_lines, PyCodeObject, co_lnotab);
#else
    LISTED(code_lines, PyCodeObject, co_linetable, code_object.linetable);
#endif
#if MINOR >= 11
    LISTED(code_instructions, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#endif
}

static int shift_of_string_kind(void) {
    PyASCIIObject string = {0};
    unsigned bits = 0;
    string.state.kind = 1;
    memcpy(&bits, &string.state, sizeof bits);
    return __builtin_ctz(bits);
}

static void print_objects(void) {
    LISTED(object_type, PyObject, ob_type, pyobject.ob_type);
    LISTED(object_length, PyVarObject, ob_size, bytes_object.ob_size);
    LISTED(bytes_content, PyBytesObject, ob_sval, bytes_object.ob_sval);
    LISTED(string_length, PyASCIIObject, length, unicode_object.length);
    OFFSET(string_hash, PyASCIIObject, hash);
    LISTED(string_state, PyASCIIObject, state, unicode_object.state);
    VALUE_OF(string_kind_shift, shift_of_string_kind());
    VALUE_OF(ascii_content, sizeof(PyASCIIObject));
    VALUE_OF(compact_content, sizeof(PyCompactUnicodeObject));
    LISTED(dict_keys, PyDictObject, ma_keys, dict_object.ma_keys);
    LISTED(dict_values, PyDictObject, ma_values, dict_object.ma_values);
    LISTED(type_name, PyTypeObject, tp_name, type_object.tp_name);
    OFFSET(type_dict_offset, PyTypeObject, tp_dictoffset);
    OFFSET(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
#if MINOR >= 14
    IN_TABLE(thread_size, thread_state.size);
    IN_TABLE(frame_stack_top, interpreter_frame.stackpointer);
    IN_TABLE(generator_frame, gen_object.gi_iframe);
    IN_TABLE(generator_state, gen_object.gi_frame_state);
    IN_TABLE(integer_digits, long_object.ob_digit);
#endif
}

int main(void) {
    printf("// Made by scripts/python-layout.\n");
    VALUE_OF(minor, MINOR);
#ifdef Py_GIL_DISABLED
    VALUE_OF(is_free_threaded, 1);
#endif
    print_interpreters();
    print_threads();
    print_frames();
    print_objects();
}
