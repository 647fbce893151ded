/* A job ends when the host has seen its event, so no stream ever waits for another, and memory can
 * be reused at once. A round trip costs microseconds, against milliseconds for a batch. */
#include "task/device_driver.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "task/device_post.h"

static const double SECONDS_OF_SPINNING = 5e-3, SECONDS_BETWEEN_REPORTS = 0.05;
enum { NAP_NANOSECONDS = 30000, NANOSECONDS = 1000000000 };

typedef struct ts_driver {
    ts_graph *graph;
    pthread_t thread;

    /* Under the graph's lock. */
    pthread_cond_t wanted;
    ts_errand *arrivals, **last_arrival;
    bool ending;

    int64_t unfinished;
    ts_errand *done, *declined;
    double last_advance, last_report;
    bool shares_the_cpu;
    int next_owner, post_count;
    ts_post posts[];
} ts_driver;

static atomic_flag devices_taken = ATOMIC_FLAG_INIT;

void ts_graph_prefer(ts_graph *graph, ts_device *device)
{
    graph->preferred = device;
}

void ts_graph_avoid_devices(ts_graph *graph)
{
    graph->avoids_devices = true;
}

int ts_devices_with(ts_device *preferred, ts_device *out[TS_MOST_DEVICES])
{
    const int count = ts_chosen_devices(out);
    for (int i = 0; i < count; i++)
        if (out[i] == preferred) return count;
    if (!preferred) return count;
    out[0] = preferred;
    return 1;
}

/* A task goes to the device of what it writes, unless it reads something far larger, or that the
 * user placed. Data with no device is dealt one in turn. */
static ts_post *post_for(ts_driver *driver, const ts_task *task)
{
    enum { WRITE_WEIGHT = 8 };
    ts_handle *anchor = NULL;
    int64_t heaviest = -1;
    for (int i = 0; driver->post_count > 1 && i < task->use_count; i++) {
        ts_handle *handle = task->uses[i].handle;
        const bool writes = task->uses[i].access & TS_WRITE;
        const int64_t weight = handle->placed
                                   ? INT64_MAX - !writes
                                   : ts_handle_bytes(handle) * (writes ? WRITE_WEIGHT : 1);
        if (weight <= heaviest) continue;
        heaviest = weight;
        anchor = handle;
    }
    if (!anchor) return driver->posts;
    if (!anchor->device) {
        anchor->device = (int8_t)(driver->next_owner + 1);
        driver->next_owner = (driver->next_owner + 1) % driver->post_count;
    }
    return &driver->posts[(anchor->device - 1) % driver->post_count];
}

static void admit(ts_driver *driver, ts_errand *errand)
{
    const ts_task *task = &errand->job->task;
    driver->unfinished++;
    ts_post *post = driver->graph->status ? NULL : post_for(driver, task);
    if (!post)
        errand->variant = TS_NOTHING_TO_DO;
    else if (task->on_device->plan)
        errand->variant = task->on_device->plan(task, post->memory->device);
    if (post && errand->variant >= 0) {
        ts_post_add(post, errand);
        return;
    }
    ts_errand **list = errand->variant == TS_ON_THE_CPU ? &driver->declined : &driver->done;
    errand->next = *list;
    *list = errand;
}

static void hand_back(ts_driver *driver, ts_errand **list, void (*to)(ts_graph *, ts_job *))
{
    for (ts_errand *errand; (errand = *list); driver->unfinished--) {
        *list = errand->next;
        to(driver->graph, errand->job);
        ts_pool_give(&driver->graph->pool, errand);
    }
}

/* Holds the graph's lock. Events can only be polled, since any of several may end first. */
static void rest(ts_driver *driver, double now)
{
    pthread_mutex_t *lock = &driver->graph->lock;
    if (driver->unfinished == 0) {
        if (!driver->ending) pthread_cond_wait(&driver->wanted, lock);
    } else if (!driver->shares_the_cpu && now < driver->last_advance + SECONDS_OF_SPINNING) {
        pthread_mutex_unlock(lock);
        sched_yield();
        pthread_mutex_lock(lock);
    } else {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += NAP_NANOSECONDS;
        until.tv_sec += until.tv_nsec / NANOSECONDS;
        until.tv_nsec %= NANOSECONDS;
        pthread_cond_timedwait(&driver->wanted, lock, &until);
    }
}

/* Trades finished jobs for ready ones. False when the run is over. */
static bool exchange(ts_driver *driver, bool advanced)
{
    ts_graph *graph = driver->graph;
    const double now = ts_seconds();
    if (advanced) driver->last_advance = now;
    pthread_mutex_lock(&graph->lock);
    hand_back(driver, &driver->declined, ts_job_make_ready);
    hand_back(driver, &driver->done, ts_job_finish);
    for (int i = 0; i < driver->post_count; i++)
        hand_back(driver, &driver->posts[i].done, ts_job_finish);
    if (now > driver->last_report + SECONDS_BETWEEN_REPORTS) {
        driver->last_report = now;
        ts_graph_announce(graph); /* the calling thread shows progress */
    }
    if (!advanced && !driver->arrivals) rest(driver, now);
    ts_errand *arrivals = driver->arrivals;
    *(driver->last_arrival = &driver->arrivals) = NULL;
    const bool over = driver->ending;
    pthread_mutex_unlock(&graph->lock);
    for (ts_errand *next; arrivals; arrivals = next) {
        next = arrivals->next;
        admit(driver, arrivals);
    }
    return !over;
}

static bool advance(ts_driver *driver)
{
    ts_error err;
    int ended;
    ts_graph_fail(driver->graph, ts_poll_interrupt(&err), &err);
    ts_copies_lock();
    ts_graph_fail(driver->graph, ts_transfers_poll(&ended, &err), &err);
    bool advanced = ended > 0;
    for (int i = 0; i < driver->post_count; i++) advanced |= ts_post_advance(&driver->posts[i]);
    ts_copies_unlock();
    return advanced;
}

static void *drive(void *context)
{
    ts_driver *driver = context;
    ts_graph *graph = driver->graph;
    ts_error err;
    ts_copies_lock();
    for (int i = 0; i < driver->post_count; i++) {
        ts_graph_fail(graph, ts_post_open(&driver->posts[i], graph, graph->devices[i], &err), &err);
        driver->shares_the_cpu |= ts_device_facts_of(graph->devices[i])->is_cpu;
    }
    ts_copies_unlock();
    for (bool advanced = true; exchange(driver, advanced);) advanced = advance(driver);
    ts_copies_lock();
    ts_graph_fail(graph, ts_copies_settle(&err), &err);
    for (int i = 0; i < driver->post_count; i++) ts_post_close(&driver->posts[i]);
    ts_copies_unlock();
    return NULL;
}

static void free_driver(ts_graph *graph)
{
    if (graph->driver) pthread_cond_destroy(&graph->driver->wanted);
    free(graph->driver);
    graph->driver = NULL;
    atomic_flag_clear(&devices_taken);
}

/* Between runs, tiles that stay make way for whatever else needs the memory. */
static bool make_way(ts_device *device)
{
    if (atomic_flag_test_and_set(&devices_taken)) return false;
    ts_copies_lock();
    ts_memory *memory;
    ts_error err;
    const bool freed = !ts_memory_of(device, &memory, &err) && memory->arena.held &&
                       !ts_memory_clear(memory, &err);
    ts_copies_unlock();
    atomic_flag_clear(&devices_taken);
    return freed;
}

static ts_status start_driver(ts_graph *graph, ts_error *err)
{
    ts_device_when_short(make_way);
    const size_t bytes = sizeof(ts_driver) + (size_t)graph->device_count * sizeof(ts_post);
    ts_driver *driver = graph->driver = ts_allocate_zeroed(1, bytes, "a task graph", err);
    if (!driver) return TS_NO_MEMORY;
    driver->graph = graph;
    driver->last_arrival = &driver->arrivals;
    driver->post_count = graph->device_count;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&driver->wanted, &monotonic);
    pthread_condattr_destroy(&monotonic);
    const int failure = pthread_create(&driver->thread, NULL, drive, driver);
    if (!failure) return TS_OK;
    return TS_FAIL(err, TS_NO_MEMORY, "cannot start the thread that drives the devices: %s",
                   strerror(failure));
}

static bool has_driver(ts_graph *graph)
{
    if (graph->driver || atomic_flag_test_and_set(&devices_taken)) return graph->driver;
    ts_error err;
    const ts_status status = start_driver(graph, &err);
    ts_graph_fail(graph, status, &err);
    if (status) free_driver(graph);
    return !status;
}

bool ts_driver_take(ts_graph *graph, ts_job *job)
{
    if (graph->status || !has_driver(graph)) return false;
    const size_t bytes = sizeof(ts_errand) + (size_t)job->task.use_count * sizeof(void *);
    ts_error err;
    if (!(job->errand = ts_pool_take(&graph->pool, bytes, &err))) {
        ts_graph_fail(graph, TS_NO_MEMORY, &err);
        return false;
    }
    memset(job->errand, 0, bytes);
    job->errand->job = job;
    ts_driver *driver = graph->driver;
    if (!driver->arrivals) pthread_cond_signal(&driver->wanted);
    *driver->last_arrival = job->errand;
    driver->last_arrival = &job->errand->next;
    return true;
}

void ts_driver_end(ts_graph *graph)
{
    if (!graph->driver) return;
    pthread_mutex_lock(&graph->lock);
    graph->driver->ending = true;
    pthread_cond_signal(&graph->driver->wanted);
    pthread_mutex_unlock(&graph->lock);
    pthread_join(graph->driver->thread, NULL);
    free_driver(graph);
}
