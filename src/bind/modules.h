/* The modules inside the binary, and what the command needs of the bindings. */
#ifndef TS_MODULES_H
#define TS_MODULES_H
#include <lua.h>
#include <stdbool.h>
#include <stddef.h>

/* Starts the chunk name of each embedded file, which tells our stack frames from the user's. */
#define TS_CHUNK_PREFIX "=[tessera] "

typedef struct ts_lua_source {
    const char *module;
    const unsigned char *text;
    size_t size;
} ts_lua_source;

/* The files of lua/tessera, written out by the Makefile; ends with {0}. */
extern const ts_lua_source ts_lua_sources[];

/* Lets `require` find every module, and returns the module "tessera". */
int luaopen_tessera(lua_State *L);

/* Pushes a module of ours, whatever the script has done to the global `require`. */
void ts_require(lua_State *L, const char *module);

/* Fills in the source and line of a frame from lua_getstack; true if it runs the user's code. */
bool ts_is_user_frame(lua_State *L, lua_Debug *frame);

/* Pushes "file:line: " for the innermost such frame, or "". */
void ts_push_user_position(lua_State *L);

/* The registry's field for the last error that blamed the command line. */
#define TS_USAGE_ERROR "tessera.usage_error"
#endif
