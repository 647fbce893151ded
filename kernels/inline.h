/* Goes before users' functions that lua/tessera/kernel/inline.lua has written for the CPU. To let
 * the compiler hoist what they compute from captured values, give them a local copy of the slots.
 */
#define TS_SLOTS const ts_slot *
#define TS_OWN_SLOTS(name) ts_slot name[TS_SLOT_COUNT]
#define TS_TAKE_SLOTS(own, given) __builtin_memcpy(own, given, sizeof own)
#define TS_CAPTURED(type, name, slot) type *const name = slots[slot].p
#define TS_GLOBAL
#define TS_CONSTANT static const
#undef TS_INTERRUPTED
#define TS_INTERRUPTED (*(const volatile _Bool *)slots[0].p)
#define ts_unfused(x) (x)
