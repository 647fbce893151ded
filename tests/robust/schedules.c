/* Linked with `ld --wrap` into the programs that ThreadSanitizer checks. It delays threads at
 * random around the engine's lock, differently in each run. It also tells the sanitizer of the
 * order that libgomp keeps, which it cannot see. */
#include <pthread.h>
#include <sanitizer/tsan_interface.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { TURNS_TO_A_YIELD = 64, TURNS_TO_A_SLEEP = 512, LONGEST_SLEEP_MICROSECONDS = 2000 };

static void dawdle(void)
{
    static _Thread_local unsigned state;
    if (!state) state = (unsigned)time(NULL) * (unsigned)gettid();
    const int draw = rand_r(&state);
    if (draw % TURNS_TO_A_SLEEP == 0)
        usleep((useconds_t)rand_r(&state) % LONGEST_SLEEP_MICROSECONDS);
    else if (draw % TURNS_TO_A_YIELD == 0)
        sched_yield();
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker chooses these names */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(int, pthread_mutex_lock, pthread_mutex_t *lock)
{
    dawdle();
    return __real_pthread_mutex_lock(lock);
}

WRAP(int, pthread_mutex_unlock, pthread_mutex_t *lock)
{
    const int failure = __real_pthread_mutex_unlock(lock);
    dawdle();
    return failure;
}

typedef struct region {
    void (*body)(void *);
    void *data;
    char start, end, barriers[2];
} region;

static _Thread_local region *current;
static _Thread_local int barriers_passed;

static void take_part(void *shared)
{
    region *r = shared, *outer = current;
    const int outer_barriers = barriers_passed;
    __tsan_acquire(&r->start);
    current = r, barriers_passed = 0;
    r->body(r->data);
    current = outer, barriers_passed = outer_barriers;
    __tsan_release(&r->end);
}

WRAP(void, GOMP_parallel, void (*body)(void *), void *data, unsigned threads, unsigned flags)
{
    region r = {body, .data = data};
    __tsan_release(&r.start);
    __real_GOMP_parallel(take_part, &r, threads, flags);
    __tsan_acquire(&r.end);
}

/* No thread is more than one barrier ahead of another. */
WRAP(void, GOMP_barrier, void)
{
    char *barrier = &current->barriers[barriers_passed++ % 2];
    __tsan_release(barrier);
    __real_GOMP_barrier();
    __tsan_acquire(barrier);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
