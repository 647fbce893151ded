/* The start of a compiled kernel's text on a device, after device_prelude.h and launch_layout.h.
 * Products and sums may be fused, as on the CPU: TS_CONTRACTED.
 *
 * The launcher defines:
 *   TS_GROUP       the work items in a group
 *   TS_GUARDED     0 if the fast version may run everywhere
 *   TS_COVERED     1 if the grid has a group for each tile of the range
 *   TS_NARROW      1 if 32 bits hold every element's offset
 *   TS_APART       `restrict`, if no written array shares storage with another
 *   TS_LOCAL_ROOM  the bytes that ts.local_memory may take of a group's fast memory */
#if TS_NARROW
typedef u32 ts_term;
typedef i32 ts_offset;
#else
typedef u64 ts_term;
typedef i64 ts_offset;
#endif

typedef union {
    i64 i;
    double f;
} ts_slot;

#define TS_HELPER TS_FUNCTION __attribute__((always_inline))
#define TS_SELDOM(x) (x)
#ifdef __clang__
#define TS_IS_KNOWN(x) __builtin_constant_p(x)
#else
#define TS_IS_KNOWN(x) 0
#endif

#define ts_add(a, b) ((i64)((u64)(a) + (u64)(b)))
#define ts_subtract(a, b) ((i64)((u64)(a) - (u64)(b)))
#define ts_multiply(a, b) ((i64)((u64)(a) * (u64)(b)))
#define ts_trailing_zeros(power_of_two) (63 - ts_leading_zeros64(power_of_two))

#ifdef __OPENCL_C_VERSION__
#define TS_LIST(type, count) (const type[count])
#else
template <typename type, int count> struct ts_list {
    type items[count];
    __device__ type operator[](i64 i) const
    {
        return items[i];
    }
};
#define TS_LIST(type, count) ts_list<type, count>
#endif

#define TS_CLEAR(array, count, zero)                                                               \
    for (int z = 0; z < count; z++) array[z] = zero

#define TS_COMPLEX(name, z) ts_c##name(z)
#define TS_COMPLEX_POWER ts_cpow
#define TS_COMPLEX_QUOTIENT ts_cdiv

/* No element equals a number that its type cannot hold. */
#define ts_exactly_f32(x) ((f32)(x) == (x) ? (x) : TS_NAN)

/* A private array needs no atomics, but may be given to them. */
#define TS_PLAIN_UPDATE(name, type, updated)                                                       \
    TS_HELPER type ts_own_atomic_##name##_##type(type *element, type value)                        \
    {                                                                                              \
        const type old = *element;                                                                 \
        return *element = updated, old;                                                            \
    }
#define TS_PLAIN_UPDATES(type, addend)                                                             \
    TS_PLAIN_UPDATE(add, type, (type)((addend)old + (addend)value))                                \
    TS_PLAIN_UPDATE(min, type, value < old || value != value ? value : old)                        \
    TS_PLAIN_UPDATE(max, type, value > old || value != value ? value : old)                        \
    TS_HELPER type ts_own_atomic_cas_##type(type *element, type expected, type value)              \
    {                                                                                              \
        const type old = *element;                                                                 \
        return *element = old == expected ? value : old, old;                                      \
    }
TS_PLAIN_UPDATES(f64, f64)
TS_PLAIN_UPDATES(f32, f32)
TS_PLAIN_UPDATES(i64, u64)
TS_PLAIN_UPDATES(i32, u32)
#define TS_ARRAY_ATOMIC(name) ts_atomic_##name

/* What a work item knows of faults. A key is an iteration's place in the loop's order. */
typedef struct {
    TS_GLOBAL i64 *record;
    i64 interrupt, interrupt_mask;
    i64 key, limit; /* iterations from the limit on need not run */
    i64 site, first, second;
    u32 polls;
} ts_watch;

#define TS_LAST_RANK 0x7fffffffffffL
#define TS_NO_LIMIT 0x7fffffffffffffffL

TS_HELPER void ts_read_limit(ts_watch *watch)
{
    const i64 rank = *(volatile TS_GLOBAL i64 *)watch->record >> 16;
    if (rank > 1 && TS_LAST_RANK - rank < watch->limit) watch->limit = TS_LAST_RANK - rank;
}

TS_HELPER ts_watch ts_start_watch(TS_GLOBAL i64 *record, const ts_layout *layout, int watched)
{
    ts_watch watch = {record, layout->interrupt, layout->interrupt_mask, 0, TS_NO_LIMIT, 0, 0, 0,
                      0};
    if (watched) ts_read_limit(&watch);
    return watch;
}

TS_FUNCTION void ts_record_fault(TS_GLOBAL i64 *record, i64 key, i64 site, i64 first, i64 second)
{
    const i64 rank = key < TS_LAST_RANK ? TS_LAST_RANK - key : 1;
    if (*(volatile TS_GLOBAL i64 *)record >> 16 > rank) return;
    for (int piece = 0; piece < TS_FAULT_PIECES; piece++) {
        const u64 whole = piece < 4 ? site : piece < 8 ? first : second;
        ts_atomic_max_i64(record + piece, rank << 16 | (i64)(whole >> piece % 4 * 16 & 0xffff));
    }
}

/* An iteration that stopped for the sake of an earlier one has nothing to report. */
TS_HELPER void ts_report(ts_watch *watch)
{
    if (watch->site && watch->key < watch->limit) {
        ts_record_fault(watch->record, watch->key, watch->site, watch->first, watch->second);
        watch->limit = watch->key;
    }
    watch->site = 0;
}

/* An interrupt is recorded as a fault that comes before all others, so every work item sees it. */
TS_HELPER int ts_should_stop(ts_watch *watch)
{
    if (++watch->polls % 256) return 0;
    if (watch->interrupt && !(watch->polls & watch->interrupt_mask) &&
        *(volatile TS_GLOBAL u8 *)watch->interrupt)
        ts_record_fault(watch->record, 0, TS_INTERRUPTED_SITE, -1, -1);
    ts_read_limit(watch);
    return watch->key >= watch->limit;
}

/* The text defines TS_LEAVE, which ends the iteration. */
#define TS_STOP(at, a, b)                                                                          \
    do {                                                                                           \
        watch->site = at, watch->first = a, watch->second = b;                                     \
        TS_LEAVE;                                                                                  \
    } while (0)
#define TS_INTERRUPTED ts_should_stop(watch)
#define TS_POLL                                                                                    \
    if (TS_INTERRUPTED) TS_STOP(TS_INTERRUPTED_SITE, 0, 0)

#define TS_WANTED(key) (!TS_WATCHED || (key) < watch->limit)

/* Whether the fast version may run from place t to t + reach of a dimension. */
#define TS_INSIDE(d, t, reach) ((t) >= layout.low[d] && (t) + (reach) < layout.high[d])
#if TS_GUARDED
#define TS_EITHER(inside, fast, checked) (inside ? fast : checked)
#else
#define TS_EITHER(inside, fast, checked) fast
#endif

#define TS_ROLLED _Pragma("unroll 1")
#define ts_group_number()                                                                          \
    (TS_GROUP_ID(0) + TS_GROUPS(0) * (TS_GROUP_ID(1) + TS_GROUPS(1) * TS_GROUP_ID(2)))

#define TS_START TS_HELPER void start(TS_INPUTS, ts_slot *totals, int from_init)
#define TS_COMBINE TS_HELPER int combine(TS_INPUTS, ts_slot *totals, const ts_slot *other)

/* A whole group meets here, each work item with the barrier that it has reached, or 0. Gives one of
 * those barriers, 0 if there is none, and -1 if any has failed. Three pairs of votes take turns, so
 * that one can be cleared while the last is still being read. */
TS_HELPER int ts_meet(volatile TS_LOCAL int *votes, int *turn, int stop, int failed)
{
    volatile TS_LOCAL int *const present = votes + *turn;
    if (stop) present[0] = stop;
    if (failed) present[1] = 1;
    *turn = *turn == 4 ? 0 : *turn + 2;
    if (TS_LOCAL_ID(0) == 0) votes[*turn] = 0, votes[*turn + 1] = 0;
    TS_BARRIER();
    return present[1] ? -1 : present[0];
}
