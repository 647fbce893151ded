/* The patches of a level, and how they lie to each other and to the levels beside theirs. */
#ifndef TS_LEVEL_H
#define TS_LEVEL_H
#include "amr/mesh.h"

enum { TS_MOST_PATCHES_ALONG = 1 << 21, TS_CENTRE = 13 };

uint64_t ts_patch_key(const int32_t at[3]);
void ts_patch_position(uint64_t key, int32_t at[3]);

/* Each offset is -1, 0 or 1. */
static inline int ts_direction(int x, int y, int z)
{
    return TS_CENTRE + x + 3 * y + 9 * z;
}

static inline int ts_direction_offset(int direction, int axis)
{
    return direction / (axis == 0 ? 1 : axis == 1 ? 3 : 9) % 3 - 1;
}

/* Wraps a position round periodic axes. False if it lies outside the domain. */
bool ts_wrap_position(const ts_mesh *mesh, int level, int32_t at[3]);

int32_t ts_find_patch(const ts_mesh *mesh, int level, const int32_t at[3]); /* or TS_NO_PATCH */

/* Whether the patch borders on a coarser level in that direction. */
bool ts_borders_coarser(const ts_mesh *mesh, int level, const ts_patch *patch, int direction);

/* The position of a child on the next level. */
void ts_child_position(const ts_patch *parent, int child, int32_t at[3]);

/* A patch of the next level that lies against a face of an uncovered child's box. */
typedef struct ts_contact {
    int child, axis, side;
    int32_t fine;
} ts_contact;
enum { TS_MOST_CONTACTS = 8 * 6 };

/* Those where both patches are of finite volumes; returns how many. */
int ts_find_contacts(const ts_mesh *mesh, int level, const ts_patch *patch, ts_contact *out);

/* Sets neighbours, parents and what is covered, on every level. Refuses a tree that is not nested.
 */
ts_status ts_link_levels(ts_mesh *mesh, ts_error *err);

void ts_level_release(ts_mesh *mesh, ts_level *level); /* keeps its extent, spacing and slot */
#endif
