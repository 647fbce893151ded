/* Arrays with halos, cut along the last axis into pieces. Each piece is an ordinary array on one
 * device of one rank. A plane is one index of the last axis, counted from 0, so those of the halo
 * are negative or past the extent.
 *
 * Every rank makes the same calls in the same order. Those marked collective communicate, and fail
 * alike on every rank; the others never do. */
#ifndef TS_ARRAY_SPLIT_H
#define TS_ARRAY_SPLIT_H
#include "array/on_device.h"

enum { TS_WIDEST_HALO = 1 << 20 };

typedef struct ts_planes {
    int64_t begin, end;
} ts_planes;

/* Piece p is on rank p / local, or on every rank if `ranks` is 1, and on devices[p % local]. */
typedef struct ts_split_home {
    int ranks, local;
    ts_device *devices[TS_MOST_DEVICES];
} ts_split_home;

typedef struct ts_split_form {
    ts_dtype dtype;
    int rank;
    int64_t shape[TS_MAX_RANK], halo[TS_MAX_RANK];
    bool periodic[TS_MAX_RANK];
    ts_split_home home;
} ts_split_form;

/* What a view takes of one axis of its store. */
typedef struct ts_selection {
    int64_t first, step, count;
    bool dropped;
} ts_selection;

typedef struct ts_split_store ts_split_store;

/* Holds one reference to its store. A zeroed ts_split holds nothing and may be released. */
typedef struct ts_split {
    ts_array whole; /* the type, shape and strides that it would have in one piece; no storage */
    ts_split_store *store;
    bool is_view;
    ts_selection axes[TS_MAX_RANK];
} ts_split;

/* With `all_devices`, this process's chosen devices, else `device`. With `distributed` it is
 * collective, and each rank uses as many devices as the one with the fewest. */
ts_status ts_choose_home(ts_device *device, bool all_devices, bool distributed, ts_split_home *out,
                         ts_error *err);
bool ts_same_home(const ts_split_home *a, const ts_split_home *b);

static inline int ts_piece_count(const ts_split_home *home)
{
    return home->ranks * home->local;
}

/* The number of this rank's first piece. The functions below take either a piece's number `p`, or
 * its place `i` among this rank's. */
int ts_first_piece(const ts_split_home *home);

/* The halos are zero, and the other elements not initialised. The cuts are even, or those of
 * `like`, which then has the form's home and last extent. On failure *out holds nothing. */
ts_status ts_split_new(const ts_split_form *form, const ts_split *like, ts_split *out,
                       ts_error *err);

/* The same from this rank's pieces, which it shares. They are contiguous, and may be pending: they
 * get their halos when those are first needed. */
ts_status ts_split_adopt(const ts_split_form *form, const ts_split *like, const ts_array *pieces,
                         ts_split *out, ts_error *err);

ts_split ts_split_share(const ts_split *a);
void ts_split_release(ts_split *a);

/* That of a's store. */
const ts_split_form *ts_split_form_of(const ts_split *a);

/* That of an array like a. A view has no halos. */
ts_split_form ts_split_form_like(const ts_split *a);

/* A view that has dropped the last axis lies in one piece. Its pieces keep that axis. */
bool ts_split_is_plane(const ts_split *a);

/* Piece p's planes of a, without halos. There may be none. */
ts_planes ts_split_planes(const ts_split *a, int p);
bool ts_same_cuts(const ts_split *a, const ts_split *b);

/* Makes *out a reference to the elements of a local piece, which may be pending. It holds until
 * the next launch or exchange. Whoever writes to it calls ts_split_touch, on every rank. */
ts_status ts_split_piece(const ts_split *a, int i, ts_array *out, ts_error *err);

/* Notes that a has been written, so that its halos are stale. */
void ts_split_touch(const ts_split *a);

/* The indices that an axis of a reaches beyond each end: for reading, or else for writing, which
 * leaves out a periodic halo. */
int64_t ts_split_reach(const ts_split *a, int axis, ts_access access);

/* These change a view in place, like ts_array_slice and ts_array_select. The indices are within
 * reach, for writing if there are several; the last axis takes no negative step. */
void ts_split_slice(ts_split *a, int axis, int64_t first, int64_t count, int64_t step);
void ts_split_select(ts_split *a, int axis, int64_t index);

/* Gives `to` the values in the halos of `from` that are not periodic. They have one form, but for
 * the type and the devices, and the same cuts. */
ts_status ts_split_copy_edges(const ts_split *to, const ts_split *from, ts_error *err);

/* Collective. Brings the halos up to date, unless they are. */
ts_status ts_split_exchange(const ts_split *a, ts_error *err);
bool ts_split_is_stale(const ts_split *a);

/* Collective. Makes *out a whole copy on the host, on every rank or on rank 0 alone; there the
 * other ranks get nothing. */
ts_status ts_split_gather(const ts_split *a, bool everywhere, ts_array *out, ts_error *err);

/* Collective. Copies between arrays of one type, shape and home, whose cuts differ. */
ts_status ts_split_recut(const ts_split *to, const ts_split *from, ts_error *err);

/* Digests for a meeting. The first says which array and which view of it a is. The second covers a
 * plain array's values, if they are few and contiguous, and so cost little beside the meeting. */
uint64_t ts_split_digest(const ts_split *a, uint64_t seed);
uint64_t ts_operand_digest(const ts_array *a, uint64_t seed);

/* ts_meet and ts_agree among the ranks that share a, which are none if it is replicated. */
ts_status ts_split_meet(const ts_split *a, const char *operation, uint64_t digest, ts_error *err);
ts_status ts_split_agree(const ts_split *a, ts_status status, ts_error *err);

/* The exchanges that this process has made. */
int64_t ts_exchange_count(void);
#endif
