#ifndef TS_REGRID_H
#define TS_REGRID_H
#include "amr/mesh.h"

/* Lists the patches that the present values ask for, nested, and with room for what they show to
 * move until the next regrid. Free the keys after a failure too. */
ts_status ts_choose_patches(ts_mesh *mesh, ts_key_list wanted[TS_MOST_LEVELS], ts_error *err);

/* Changes the mesh to those, interpolating new patches, and balances it again. */
ts_status ts_regrid(ts_mesh *mesh, ts_error *err);

/* Of all ranks' patches, as the coarsest level's. */
double ts_largest_rate(const ts_mesh *mesh);
#endif
