/* Sums over the ranks that never leave their GPUs, by NCCL or RCCL, which are opened at run time.
 */
#ifndef TS_COMM_DEVICE_SUM_H
#define TS_COMM_DEVICE_SUM_H
#include "device/device.h"

/* Collective. True on all ranks or on none: each needs the library and a GPU of its own, which is
 * the first one that it has asked about. TESSERA_NCCL=0 makes it false. */
bool ts_can_sum_on_device(ts_device *device);

/* Collective. Queues the sum of `count` f64, in place, on that device's main stream. */
ts_status ts_sum_on_device(ts_place values, int count, ts_error *err);
#endif
