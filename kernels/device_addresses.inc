/* Stores the three lists of a batched product. Their length is that of device/gpu_routines.c. */
typedef struct {
    u64 addresses[3 * 128];
} lists;

TS_KERNEL put(TS_GLOBAL u64 *there, lists given)
{
    there[TS_GLOBAL_ID(0)] = given.addresses[TS_GLOBAL_ID(0)];
}
