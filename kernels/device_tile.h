/* What the host and the kernels of device_tile.inc agree on. */
#ifndef TS_KERNELS_DEVICE_TILE_H
#define TS_KERNELS_DEVICE_TILE_H

/* Every kernel has groups of TS_GROUP items. A group that goes entry by entry takes a patch. */
enum { TS_GROUP = 256, TS_PATCH_ROWS = 64, TS_PATCH_COLUMNS = 32 };

/* The widest triangle that is solved by substitution, and the rows of Y that a group works out. */
enum { TS_LEAF = 32, TS_THIN_OUTPUTS = 32 };

enum {
    TS_ADDING = 1,     /* to what the target holds */
    TS_ZERO_ABOVE = 2, /* with zeros above the diagonal */
    TS_PAST_F16 = 4,   /* less the nearest f16 */
};

enum { TS_SURVEYS = 32 }; /* the groups that search one block */

enum { TS_THIN_PLAIN, TS_THIN_TRANSPOSED, TS_THIN_SQUARES };
#endif
