/* Goes before users' functions from lua/tessera/kernel/inline.lua on a device, after
 * device_launch.h. The captured arrays follow the slots in one buffer, and an array's slot holds
 * its offset there.
 *
 * A device only says that a function did not finish; the CPU then runs it again, and says why. So
 * does a very long loop end, since only the CPU can be interrupted. */
#define TS_SLOTS TS_GLOBAL const ts_slot *
#define TS_OWN_SLOTS(name) TS_SLOTS name
#define TS_TAKE_SLOTS(own, given) own = (TS_SLOTS)(given)
#define TS_CAPTURED(type, name, slot) TS_GLOBAL type *const name = TS_AT(type, slots, slots[slot].i)
#undef TS_STOP
#define TS_STOP(site, first, second) return 1
#undef TS_INTERRUPTED
#define TS_INTERRUPTED (++fault[0] > 1 << 16)
#define ts_unfused(x) (x)
