/* Enclaves' updates on devices. A parcel of patches is three tasks: the CPU gathers them with their
 * ghost cells, a device updates them, and the CPU puts the results in place. A few parcels take
 * turns, so that the engine moves some while others are worked on. */
#ifndef TS_PARCELS_H
#define TS_PARCELS_H
#include "amr/device_physics.h"
#include "amr/phase.h"

enum { TS_MOST_PARCELS = 16 };

typedef struct ts_parcel {
    ts_cargo records, results;
    ts_mesh_parcel layout;
    int64_t turn;
} ts_parcel;

typedef struct ts_parcels {
    ts_parcel of[TS_MOST_PARCELS];
    int64_t turn;
} ts_parcels; /* starts zeroed */

void ts_parcels_release(ts_parcels *parcels);

/* The phase's work from `first` on. The CPU's tasks read the token. */
void ts_submit_parcels(ts_graph *graph, ts_parcels *parcels, const ts_phase *phase, int64_t first,
                       ts_handle *token);
#endif
