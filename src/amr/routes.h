/* What a rank sends and receives, worked out alike on both sides from the tree that all know. */
#ifndef TS_ROUTES_H
#define TS_ROUTES_H
#include "amr/mesh.h"

/* Notes that rank `to` reads a box of a patch on rank `from`, or its fluxes. False if that does not
 * concern this rank. */
bool ts_routes_add(ts_routes *routes, int from, int to, ts_consignment what);

/* Sorts and merges the lists, and gives the incoming patches room. */
ts_status ts_routes_settle(ts_routes *routes, ts_error *err);
void ts_routes_release(ts_routes *routes);

/* One past the last consignment for the peer of number `first`. */
int64_t ts_end_of_peer(const struct ts_route_list *list, int64_t first);

/* The numbers in a peer's consignments, and copies between those and a slot of the patches. */
int64_t ts_routes_size(const ts_routes *routes, int64_t first);
void ts_routes_pack(const ts_routes *routes, int64_t first, int slot, double *numbers);
void ts_routes_unpack(const ts_routes *routes, int64_t first, int slot, double *numbers);
#endif
