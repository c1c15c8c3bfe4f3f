// A Ruby extension that calls back in each of the usual ways.
#include <ruby.h>
#include <ruby/thread.h>

#include "../spin.h"

KEEP static VALUE nest_yielding(VALUE self) { return rb_yield(self); }

KEEP static VALUE nest_calling(VALUE self, VALUE receiver, VALUE name) {
    return rb_funcall(receiver, SYM2ID(name), 0);
}

KEEP static VALUE protected_body(VALUE value) { return rb_yield(value); }
KEEP static VALUE nest_protecting(VALUE self) {
    int state = 0;
    rb_protect(protected_body, self, &state);
    rb_set_errinfo(Qnil);
    return self;
}

// It leaves no native frame.
static VALUE nest_tail(VALUE self) { return rb_yield(self); }

KEEP static VALUE nest_count(VALUE self, VALUE rounds) {
    for (long i = FIX2LONG(rounds); i > 0; i--) __asm__ volatile("");
    return self;
}

KEEP static void* burn_unlocked(void* seconds) { return spin(*(double*)seconds), NULL; }
KEEP static VALUE nest_burn_unlocked(VALUE self, VALUE time) {
    double seconds = NUM2DBL(time);
    rb_thread_call_without_gvl(burn_unlocked, &seconds, NULL, NULL);
    return self;
}

static VALUE call_block(void* block) { return rb_proc_call((VALUE)block, rb_ary_new()); }
// Runs the block in a new thread, which it first keeps from the lock. Ruby code could lose the lock
// at any moment.
static VALUE nest_keep_waiting(VALUE self, VALUE time) {
    VALUE thread = rb_thread_create(call_block, (void*)rb_block_proc());
    spin(NUM2DBL(time));
    return thread;
}

void Init_nest(void) {
    VALUE nest = rb_define_module("Nest");
    rb_define_singleton_method(nest, "yielding", nest_yielding, 0);
    rb_define_singleton_method(nest, "calling", nest_calling, 2);
    rb_define_singleton_method(nest, "protecting", nest_protecting, 0);
    rb_define_singleton_method(nest, "tail", nest_tail, 0);
    rb_define_singleton_method(nest, "count", nest_count, 1);
    rb_define_singleton_method(nest, "burn_unlocked", nest_burn_unlocked, 1);
    rb_define_singleton_method(nest, "keep_waiting", nest_keep_waiting, 1);
}
