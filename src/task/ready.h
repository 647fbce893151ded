/* The tasks that may run now: a binary heap, most urgent on top. */
#ifndef TS_READY_H
#define TS_READY_H
#include <stdbool.h>
#include <stdint.h>

typedef struct ts_ready_entry {
    int64_t priority, sequence;
    struct ts_job *job;
} ts_ready_entry;

static inline bool ts_ready_before(ts_ready_entry a, ts_ready_entry b)
{
    return a.priority != b.priority ? a.priority < b.priority : a.sequence < b.sequence;
}

/* count is the number of entries before the call. */
static inline void ts_ready_push(ts_ready_entry *heap, int64_t count, ts_ready_entry entry)
{
    int64_t at = count;
    for (; at > 0 && ts_ready_before(entry, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

static inline struct ts_job *ts_ready_pop(ts_ready_entry *heap, int64_t count)
{
    struct ts_job *top = heap[0].job;
    const ts_ready_entry last = heap[--count];
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && ts_ready_before(heap[child + 1], heap[child])) child++;
        if (!ts_ready_before(heap[child], last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}
#endif
