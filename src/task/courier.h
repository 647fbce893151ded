/* The engine's messages. Each is a header and then the data, matched by their order alone. A header
 * lists the readers that its receiver passes the data on to, which makes a binomial tree. */
#ifndef TS_COURIER_H
#define TS_COURIER_H
#include "task/remote.h"

typedef struct ts_courier ts_courier;

ts_status ts_courier_new(ts_remote *remote, ts_courier **out, ts_error *err);
void ts_courier_free(ts_courier *courier); /* accepts NULL */

bool ts_courier_has_room(const ts_courier *courier);

/* Finishes the shipment once its data may change again; for a loan, once that is back. */
void ts_courier_send(ts_courier *courier, ts_shipment *shipment);

/* Frees a replica that has no uses left, or sends it back to its lender. */
void ts_courier_retire(ts_courier *courier, ts_replica *replica);

void ts_courier_poll(ts_courier *courier, bool idle);

/* Tells the other ranks of a failure here, and finishes the shipments under way. */
void ts_courier_abandon(ts_courier *courier);

/* Completes every message. After a failure that is collective, since some were never wanted. */
void ts_courier_drain(ts_courier *courier, bool failed);
#endif
