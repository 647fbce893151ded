#ifndef TS_KERNEL_BYTECODE_H
#define TS_KERNEL_BYTECODE_H
#include "bind/bind.h"

/* Pushes a function's bytecode without names or lines; nil for a C function. */
void ts_push_bytecode(lua_State *L, int function);
#endif
