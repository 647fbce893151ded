/* The schemes' kernels, for src/amr/device_physics.c. The grid's second dimension has the parcel's
 * patches. A patch that fails gets an infinite rate. */
TS_HELPER ts_mesh_call call_for(const ts_mesh_parcel *parcel, TS_GLOBAL double *record,
                                TS_GLOBAL double *result)
{
    TS_GLOBAL const ts_mesh_label *label = (TS_GLOBAL ts_mesh_label *)(record + parcel->label_at);
    ts_mesh_call call = {0};
    call.data = record + PADDED_START;
    EACH(axis, 3)
    {
        call.first[axis] = label->first[axis];
        call.low[axis] = parcel->low[axis], call.spacing[axis] = parcel->spacing[axis];
    }
    call.time = parcel->time, call.dt = parcel->dt;
    call.stage = (int)parcel->stage, call.sides = (unsigned)label->sides;
    EACH(v, 5)
    call.values[v] =
        v > call.stage ? result : record + parcel->values_at + v * FIELDS * PATCH_CELLS;
    return call;
}

#define PARCEL_KERNEL(name, update, row_type)                                                      \
    TS_KERNEL name(const ts_mesh_parcel parcel, int sweep, TS_GLOBAL char *captured,               \
                   i64 captured_at, TS_GLOBAL char *records, i64 records_at,                       \
                   TS_GLOBAL char *results, i64 results_at, TS_GLOBAL char *scratch,               \
                   i64 scratch_at)                                                                 \
    {                                                                                              \
        const i64 patch = TS_GROUP_ID(1);                                                          \
        TS_GLOBAL double *const rates = TS_AT(double, results, results_at);                        \
        if (CAN_FAULT && *(volatile TS_GLOBAL double *)(rates + patch) == TS_INFINITY) return;     \
        ts_mesh_call call =                                                                        \
            call_for(&parcel, TS_AT(double, records, records_at) + patch * parcel.record_size,     \
                     rates + parcel.count + patch * FIELDS * PATCH_CELLS);                         \
        row_type own_row;                                                                          \
        call.slots = captured + captured_at;                                                       \
        call.scratch = TS_AT(double, scratch, scratch_at) + patch * parcel.scratch_size;           \
        call.skipped = sweep, call.item = (int)TS_GLOBAL_ID(0), call.row = &own_row;               \
        if (update(&call)) call.rate = TS_INFINITY;                                                \
        if (call.rate > 0) ts_atomic_max_f64(rates + patch, call.rate);                            \
    }

#if HAS_VOLUMES
PARCEL_KERNEL(sweep_volumes, update_volumes, int)
#endif
#if HAS_DIFFERENCES
PARCEL_KERNEL(sweep_differences, update_differences, row)
#endif
