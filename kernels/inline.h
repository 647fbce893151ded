/* Goes before users' functions that lua/tessera/kernel/inline.lua has written for the CPU. To let
 * the compiler hoist what they compute from captured values, give them a local copy of the slots.
 */
#define TS_SLOTS const ts_slot *
#undef TS_INTERRUPTED
#define TS_INTERRUPTED (*(const volatile _Bool *)slots[0].p)
#define ts_unfused(x) (x)
