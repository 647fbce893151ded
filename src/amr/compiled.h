/* Physics from the schemes in kernels/mesh*.inc, compiled with a user's terms. */
#ifndef TS_AMR_COMPILED_H
#define TS_AMR_COMPILED_H
#include "amr/mesh.h"
#include "jit/cache.h"
#include "jit/inline.h"

typedef struct ts_compiled_physics {
    ts_physics physics;
    ts_library *library;
    int dimension;
    struct ts_mesh_functions *functions;

    /* The caller sets these before each use of the mesh. */
    ts_inline terms;
    const char *const *quantities; /* their names */
    int quantity_count;
} ts_compiled_physics;

/* Compiles the terms, which begin with their settings, for the mesh's layout, in place of any
 * earlier ones. */
ts_status ts_compile_physics(ts_compiled_physics *compiled, const ts_mesh *mesh, const char *terms,
                             ts_error *err);
void ts_compiled_physics_release(ts_compiled_physics *compiled); /* accepts a zeroed one */
#endif
