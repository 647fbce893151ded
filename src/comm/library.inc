/* The table ts_mpi for the mpi.h that is included already. The including file defines TABLE,
 * FAMILY, FILE_NAMES, IS_OPEN_MPI, `library`, and the functions prepare, silence_abort and
 * reads_device_memory. MPI's own handler ends the job when a call fails. */
#include <limits.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(Abort) X(Comm_dup) X(Comm_rank) X(Comm_size) X(Comm_split_type) X(Finalize) \
    X(Get_elements_x) X(Get_library_version) X(Iallgather) X(Iallreduce) X(Ibcast) X(Init_thread) \
    X(Iprobe) X(Irecv) X(Isend) X(Op_create) X(Test) X(Type_commit) X(Type_contiguous) \
    X(Type_create_struct) X(Type_free)
/* clang-format on */

#define FIELD(name) __typeof__(MPI_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
static struct {
    FUNCTIONS(FIELD)
} mpi;

enum { GIBIBYTE = 1 << 30 };

static MPI_Comm lanes[TS_LANE_COUNT];
static MPI_Datatype byte, lane_types[TS_LANE_COUNT][2];
static MPI_Op combination;
static ts_combiner *combiners[TS_LANE_COUNT];

_Static_assert(sizeof(MPI_Request) <= sizeof(int64_t), "a message holds a request");

static MPI_Request *request_of(ts_message *message)
{
    return (MPI_Request *)&message->request;
}

/* MPI passes an operation no context but the type, so each lane has types of its own.
 * NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's */
static void combine(void *earlier, void *later, int *count, MPI_Datatype *type)
{
    for (int lane = 0; lane < TS_LANE_COUNT; lane++)
        if (*type == lane_types[lane][0] || *type == lane_types[lane][1])
            combiners[lane](earlier, later, *count);
}

static ts_status load(const char *file, ts_error *err)
{
    static const char *const names[] = {FILE_NAMES, NULL};
    /* Global, because MPI's plug-ins look for its symbols. */
    library = dlopen(file ? file : names[0], RTLD_LAZY | RTLD_GLOBAL);
    if (!library) ts_error_format(err, "cannot load " FAMILY ": %s", dlerror());
    for (int i = 1; !file && !library && names[i]; i++)
        library = dlopen(names[i], RTLD_LAZY | RTLD_GLOBAL);
    if (!library) return TS_IO;
    bool whole = (dlsym(library, "ompi_mpi_comm_world") != NULL) == IS_OPEN_MPI;
#define FIND(name) whole &= (mpi.name = (__typeof__(mpi.name))dlsym(library, "MPI_" #name)) != NULL;
    FUNCTIONS(FIND)
    if (whole) return TS_OK;
    return TS_FAIL(err, TS_IO,
                   "%s is not a library of " FAMILY " with MPI-3, which this launcher needs",
                   file ? file : names[0]);
}

static ts_status start(const char *file, ts_error *err)
{
    const ts_status status = load(file, err);
    if (status) return status;
    prepare();
    int level;
    mpi.Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    byte = MPI_BYTE;
    mpi.Op_create(combine, false, &combination);
    for (int lane = 0; lane < TS_LANE_COUNT; lane++) {
        if (lane == TS_LANE_NODE)
            mpi.Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                                &lanes[lane]);
        else
            mpi.Comm_dup(MPI_COMM_WORLD, &lanes[lane]);
        for (int wide = 0; wide < 2; wide++) {
            mpi.Type_contiguous(4 << wide, byte, &lane_types[lane][wide]);
            mpi.Type_commit(&lane_types[lane][wide]);
        }
    }
    return TS_OK;
}

static void finish(void)
{
    for (int lane = 0; lane < TS_LANE_COUNT; lane++)
        for (int wide = 0; wide < 2; wide++) mpi.Type_free(&lane_types[lane][wide]);
    mpi.Finalize();
}

static void abort_job(int exit_code)
{
    silence_abort();
    mpi.Abort(MPI_COMM_WORLD, exit_code);
}

static void place(ts_lane lane, int *rank, int *count)
{
    mpi.Comm_rank(lanes[lane], rank);
    mpi.Comm_size(lanes[lane], count);
}

static const char *version(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    mpi.Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = 0;
    for (char *tab; (tab = strchr(text, '\t'));) *tab = ' ';
    return text;
}

/* MPI counts in an int, so more bytes than that travel as one item of a type made for them. */
typedef struct extent {
    int count;
    MPI_Datatype type;
} extent;

static extent extent_of(int64_t size)
{
    if (size <= INT_MAX) return (extent){(int)size, byte};
    MPI_Datatype parts[2] = {byte, byte}, whole;
    mpi.Type_contiguous(GIBIBYTE, byte, &parts[0]);
    const int counts[2] = {(int)(size / GIBIBYTE), (int)(size % GIBIBYTE)};
    const MPI_Aint offsets[2] = {0, size - size % GIBIBYTE};
    mpi.Type_create_struct(2, counts, offsets, parts, &whole);
    mpi.Type_commit(&whole);
    mpi.Type_free(&parts[0]);
    return (extent){1, whole};
}

/* A type outlives this for as long as a request uses it. */
static void release(extent e)
{
    if (e.type != byte) mpi.Type_free(&e.type);
}

static ts_message send_to(ts_lane lane, int to, int tag, const void *bytes, int64_t size)
{
    ts_message message = {0};
    const extent e = extent_of(size);
    mpi.Isend(bytes, e.count, e.type, to, tag, lanes[lane], request_of(&message));
    release(e);
    return message;
}

static ts_message receive(ts_lane lane, int from, int tag, void *bytes, int64_t size)
{
    ts_message message = {0};
    const extent e = extent_of(size);
    mpi.Irecv(bytes, e.count, e.type, from, tag, lanes[lane], request_of(&message));
    release(e);
    return message;
}

static bool probe(ts_lane lane, int tag, int *from, int64_t *size)
{
    MPI_Status status;
    MPI_Count count;
    int found;
    mpi.Iprobe(MPI_ANY_SOURCE, tag, lanes[lane], &found, &status);
    if (!found) return false;
    mpi.Get_elements_x(&status, byte, &count);
    *from = status.MPI_SOURCE;
    *size = count;
    return true;
}

static bool test(ts_message *message)
{
    int done;
    mpi.Test(request_of(message), &done, MPI_STATUS_IGNORE);
    return done;
}

static ts_message allreduce(ts_lane lane, void *values, int count, int width, ts_combiner *how)
{
    ts_message message = {0};
    combiners[lane] = how;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): MPI's own constant */
    mpi.Iallreduce(MPI_IN_PLACE, values, count, lane_types[lane][width == 8], combination,
                   lanes[lane], request_of(&message));
    return message;
}

static ts_message broadcast(ts_lane lane, void *bytes, int size, int root)
{
    ts_message message = {0};
    mpi.Ibcast(bytes, size, byte, root, lanes[lane], request_of(&message));
    return message;
}

static ts_message allgather(ts_lane lane, const void *mine, int size, void *all)
{
    ts_message message = {0};
    mpi.Iallgather(mine, size, byte, all, size, byte, lanes[lane], request_of(&message));
    return message;
}

const ts_mpi TABLE = {start,    finish,  abort_job, place, version,   reads_device_memory,
                      send_to,  receive, probe,     test,  allreduce, broadcast,
                      allgather};
