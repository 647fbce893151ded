#ifndef TS_BIND_INLINE_H
#define TS_BIND_INLINE_H
#include "bind/bind.h"
#include "jit/inline.h"

/* Reads what tessera.kernel.inline.bind returned, and pushes one value. The result holds while that
 * and the argument are on the stack, and no array is changed. */
ts_inline ts_check_inline(lua_State *L, int arg);
#endif
