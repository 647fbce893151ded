/* Storage's memory. A page's first touch costs more than most arithmetic on it, so a few large
 * blocks are kept for the next array of their size. */
#include "array/storage.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "base/memory.h"

enum {
    LEAST_BLOCK = 64 << 10, /* smaller storage shares an allocation with its header */
    SMALL_GRAIN = 256,
    SMALL_SIZES = LEAST_BLOCK / SMALL_GRAIN + 1,
    MOST_SMALL_BYTES = 4 << 20,
    MOST_SPARES = 16,
    FREELY_KEPT = 32 << 20,
    STAGGER_LINES = 64,
    STAGGER_STEP = 23
};

typedef struct block {
    char *bytes;
    uint64_t size;
} block;

static _Atomic uint64_t bytes_allocated, bytes_freed;
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static block spares[MOST_SPARES + 1]; /* oldest first */
static int spare_count;
static uint64_t spare_bytes;

uint64_t ts_array_bytes_allocated(void)
{
    return bytes_allocated;
}

uint64_t ts_array_bytes_freed(void)
{
    return bytes_freed;
}

void ts_storage_count(const ts_storage *storage, bool freed)
{
    *(freed ? &bytes_freed : &bytes_allocated) += storage->size;
}

/* Large allocations all start at one place in a page, so a kernel's arrays would compete for the
 * same cache sets. Each block is shifted, and has the allocation's address just before it. */
static char *allocate_block(uint64_t size, ts_error *err)
{
    static unsigned blocks;
    const uint64_t shift = TS_ALIGNMENT * (1 + blocks++ * STAGGER_STEP % STAGGER_LINES);
    char *start = ts_allocate((int64_t)(size + shift), 1, "the array", err);
    if (start) ((char **)(start + shift))[-1] = start;
    return start ? start + shift : NULL;
}

static void free_block(char *bytes)
{
    free(((char **)bytes)[-1]);
}

static char *remove_spare(int index)
{
    const block taken = spares[index];
    memmove(spares + index, spares + index + 1, (size_t)(--spare_count - index) * sizeof *spares);
    spare_bytes -= taken.size;
    return taken.bytes;
}

/* No more is kept than is in use, and never enough to crowd out other work. */
static bool too_much_is_kept(void)
{
    static double ceiling = -1;
    if (spare_count > MOST_SPARES) return true;
    if (spare_bytes <= FREELY_KEPT) return false;
    if (ceiling < 0) ceiling = fmin(ts_memory_available() / 8, 0x1p30);
    return (double)spare_bytes > fmin(ceiling, (double)(bytes_allocated - bytes_freed));
}

static void give_block(block given)
{
    pthread_mutex_lock(&spare_lock);
    spares[spare_count++] = given;
    spare_bytes += given.size;
    while (too_much_is_kept()) free_block(remove_spare(0));
    pthread_mutex_unlock(&spare_lock);
}

static char *take_block(uint64_t size, ts_error *err)
{
    char *bytes = NULL;
    pthread_mutex_lock(&spare_lock);
    for (int i = spare_count - 1; i >= 0 && !bytes; i--)
        if (spares[i].size == size) bytes = remove_spare(i);
    if (!bytes) bytes = allocate_block(size, err);
    if (!bytes && spare_count) {
        while (spare_count) free_block(remove_spare(0));
        bytes = allocate_block(size, err);
    }
    pthread_mutex_unlock(&spare_lock);
    return bytes;
}

/* The collector frees small storage in bursts, after each of which malloc would hand the pages back
 * to the system. These lists, one for each size, are linked through `bytes`. */
static _Thread_local ts_storage *small_spares[SMALL_SIZES];
static _Thread_local size_t small_spare_bytes;

static bool is_small(uint64_t size)
{
    return size < LEAST_BLOCK;
}

/* The room behind a header, in grains. Small storage has it even while it is pending. */
static size_t grains_for(uint64_t size)
{
    return is_small(size) ? (size + SMALL_GRAIN - 1) / SMALL_GRAIN : 0;
}

static size_t header_bytes(size_t grains)
{
    return sizeof(ts_storage) + TS_ALIGNMENT + grains * SMALL_GRAIN;
}

static ts_storage *take_header(size_t grains)
{
    ts_storage *storage = small_spares[grains];
    if (!storage) return malloc(header_bytes(grains));
    small_spares[grains] = (ts_storage *)storage->bytes;
    small_spare_bytes -= header_bytes(grains);
    return storage;
}

static void give_header(ts_storage *storage)
{
#ifdef __SANITIZE_ADDRESS__ /* which would not notice the use of a spare */
    free(storage);
    return;
#endif
    const size_t grains = grains_for(storage->size);
    for (size_t other = 0; small_spare_bytes > MOST_SMALL_BYTES; other++)
        while (small_spares[other]) free(take_header(other));
    storage->bytes = (char *)small_spares[grains];
    small_spares[grains] = storage;
    small_spare_bytes += header_bytes(grains);
}

static char *inline_bytes(ts_storage *storage)
{
    char *end = (char *)(storage + 1);
    char *bytes = end + -(uintptr_t)end % TS_ALIGNMENT;
#ifdef __SANITIZE_ADDRESS__
    const char *slack = bytes + storage->size;
    __asan_poison_memory_region(slack,
                                (char *)storage + header_bytes(grains_for(storage->size)) - slack);
#endif
    return bytes;
}

ts_storage *ts_storage_without_bytes(uint64_t size, ts_error *err)
{
    ts_storage *storage = take_header(grains_for(size));
    if (storage)
        *storage = (ts_storage){.references = 1, .size = size};
    else
        ts_error_format(err, "there is no memory left for an array");
    return storage;
}

ts_storage *ts_storage_new(uint64_t size, ts_error *err)
{
    ts_storage *storage = ts_storage_without_bytes(size, err);
    if (!storage) return NULL;
    storage->bytes = is_small(size) ? inline_bytes(storage) : take_block(size, err);
    if (!storage->bytes) {
        give_header(storage);
        return NULL;
    }
    bytes_allocated += size;
    return storage;
}

/* The host's side is reserved at once, so that ts_array_acquire cannot fail for want of it. */
static ts_status reserve(ts_storage *storage, ts_error *err)
{
    void *bytes = mmap(NULL, storage->size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return TS_FAIL(err, TS_NO_MEMORY, "the system refused address space for the array");
    storage->bytes = bytes;
    storage->reserved = true;
    return TS_OK;
}

ts_status ts_storage_new_on(ts_device *device, uint64_t size, ts_storage **out, ts_error *err)
{
    *out = is_small(size) ? ts_storage_new(size, err) : ts_storage_without_bytes(size, err);
    if (!*out) return TS_NO_MEMORY;
    (*out)->device = device;
    ts_status status = ts_sides_new(*out, false, err);
    if (!status && !is_small(size)) status = reserve(*out, err);
    if (!status) return TS_OK;
    ts_storage_release(*out);
    *out = NULL;
    return status;
}

void ts_storage_adopt(ts_storage *empty, ts_storage *full)
{
    empty->bytes =
        is_small(full->size) ? memcpy(inline_bytes(empty), full->bytes, full->size) : full->bytes;
    empty->sides = full->sides;
    empty->reserved = full->reserved;
    give_header(full);
}

void ts_storage_release(ts_storage *storage)
{
    if (--storage->references > 0) return;
    if (storage->pending) ts_expression_discard(storage);
    if (storage->sides) ts_sides_free(storage);
    if (storage->reserved) {
        munmap(storage->bytes, storage->size);
    } else if (storage->bytes) {
        bytes_freed += storage->size;
        if (!is_small(storage->size)) give_block((block){storage->bytes, storage->size});
    }
    give_header(storage);
}
