/* A mesh in a file, whose bytes do not depend on the ranks or the threads. It is little-endian:
 *
 *   a ts_saved_mesh_head;
 *   the index: the keys of each level's patches, then the caller's description of the setup;
 *   each patch, in that order: its unknowns one after another, x fastest, then their hash.
 *
 * Hashes are XXH3's, of 64 bits. A patch's is seeded with the head's plus the patch's number. */
#ifndef TS_AMR_CHECKPOINT_H
#define TS_AMR_CHECKPOINT_H
#include "amr/mesh.h"

enum { TS_CHECKPOINT_LEVELS = 16 };

typedef struct ts_saved_mesh_head {
    char line[24]; /* "tessera mesh <version>\n", then zeros */
    double time, dt, rate;
    int64_t steps, cell_updates;
    int64_t patch_numbers, description_size, counts[TS_CHECKPOINT_LEVELS];
    uint64_t index_hash, hash; /* the last is of the fields before it */
} ts_saved_mesh_head;

/* A zeroed one is closed. */
typedef struct ts_saved_mesh {
    const char *path;
    bool open;
    int descriptor;
    ts_saved_mesh_head head;
    uint64_t *keys;
    const char *description;
} ts_saved_mesh;

/* These three are collective. */
ts_status ts_mesh_save(const ts_mesh *mesh, const char *path, const char *description,
                       int64_t description_size, ts_error *err);

/* Reads and checks all but the patches. Borrows path. Close *out after a failure too. */
ts_status ts_saved_mesh_open(const char *path, ts_saved_mesh *out, ts_error *err);

/* For a mesh that has no patches yet. */
ts_status ts_mesh_load(ts_mesh *mesh, const ts_saved_mesh *checkpoint, ts_error *err);

void ts_saved_mesh_close(ts_saved_mesh *checkpoint);
#endif
