/* What vector_passes.inc needs on a device. The host defines TS_COMPLEX, and TS_STORED, TS_LOAD and
 * TS_STORE for one part of an element. TS_CONTRACTED */
typedef double real;
typedef ts_pair number;

typedef struct cursor {
    TS_GLOBAL char *vectors[TS_STEP_VECTORS];
    i64 index;
} cursor;

#define TS_BODY TS_FUNCTION
#define TS_UNUSED
#define IS_COMPLEX(at) TS_COMPLEX
#define ONE_IF_ZERO(x) ((x) == 0 ? 1.0 : 0.0)

#define ACCESSORS(getter, putter, stored, LOAD, STORE)                                             \
    TS_FUNCTION number getter(const cursor *at, int k)                                             \
    {                                                                                              \
        TS_GLOBAL stored *parts = (TS_GLOBAL stored *)at->vectors[k] + (at->index << TS_COMPLEX);  \
        const number x = {LOAD(parts[0]), TS_COMPLEX ? LOAD(parts[TS_COMPLEX]) : 0.0};             \
        return x;                                                                                  \
    }                                                                                              \
    TS_FUNCTION void putter(const cursor *at, int k, number x)                                     \
    {                                                                                              \
        TS_GLOBAL stored *parts = (TS_GLOBAL stored *)at->vectors[k] + (at->index << TS_COMPLEX);  \
        parts[0] = STORE(x.re);                                                                    \
        if (TS_COMPLEX) parts[TS_COMPLEX] = STORE(x.im);                                           \
    }
ACCESSORS(get, put, TS_STORED, TS_LOAD, TS_STORE)
ACCESSORS(get_wide, put_wide, f64, (f64), (f64))
