/* Finds the best size of group by timing a script's own launches, and keeps it in the cache. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/folder.h"
#include "parallel/launch_device.h"

/* A size's first launch may pay for its compilation, or for moving the arrays. */
enum { SMALLEST = 64, SIZES = 4, TRIALS = 3, REMEMBERED = 256 };

struct ts_tuning {
    uint64_t key;
    int trials;
    int64_t best;
    double best_seconds;
};

typedef struct file_name {
    char text[48];
} file_name;

static file_name name_of(const ts_tuning *tuning, long writer)
{
    file_name name;
    snprintf(name.text, sizeof name.text, writer ? "%016llx.group.%ld" : "%016llx.group",
             (unsigned long long)tuning->key, writer);
    return name;
}

static void recall(ts_tuning *tuning)
{
    ts_folder cache;
    if (!ts_folder_open_cache(&cache)) return;
    const int file = openat(cache.descriptor, name_of(tuning, 0).text, O_RDONLY | O_CLOEXEC);
    char text[16] = "";
    const long size =
        file >= 0 && read(file, text, sizeof text - 1) > 0 ? strtol(text, NULL, 10) : 0;
    for (int i = 0; i < SIZES; i++)
        if (size == SMALLEST << i) tuning->best = size, tuning->trials = SIZES * TRIALS;
    ts_close(file), ts_close(cache.descriptor);
}

/* A cache that cannot be written only means tuning again. */
static void remember(const ts_tuning *tuning)
{
    ts_folder cache;
    if (!ts_folder_open_cache(&cache)) return;
    const file_name draft = name_of(tuning, getpid());
    const int file = openat(cache.descriptor, draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                            S_IRUSR | S_IWUSR);
    if (file < 0 || dprintf(file, "%d\n", (int)tuning->best) < 0 ||
        renameat(cache.descriptor, draft.text, cache.descriptor, name_of(tuning, 0).text))
        unlinkat(cache.descriptor, draft.text, 0);
    ts_close(file), ts_close(cache.descriptor);
}

/* Ranges whose counts have the same lengths in bits share a result. */
static uint64_t key_of(const ts_kernel *kernel, const ts_device_facts *facts)
{
    ts_device_code *code = kernel->on_devices;
    if (!code->hash) code->hash = XXH3_64bits(code->text, strlen(code->text));
    uint64_t sizes = 0;
    for (int d = 0; d < kernel->range.rank; d++)
        sizes = sizes << 8 | (uint64_t)__builtin_clzll((uint64_t)kernel->range.count[d]);
    return XXH3_64bits_withSeed(facts->model, strlen(facts->model), code->hash ^ sizes);
}

ts_tuning *ts_tuning_for(const ts_kernel *kernel, const ts_device_facts *facts)
{
    static ts_tuning known[REMEMBERED];
    static uint64_t count;
    const uint64_t key = key_of(kernel, facts);
    for (uint64_t i = 0; i < count && i < REMEMBERED; i++)
        if (known[i].key == key) return &known[i];
    ts_tuning *tuning = &known[count++ % REMEMBERED];
    *tuning = (ts_tuning){key, .best = SMALLEST, .best_seconds = INFINITY};
    recall(tuning);
    return tuning;
}

bool ts_tuning_is_done(const ts_tuning *tuning)
{
    return tuning->trials == SIZES * TRIALS;
}

int64_t ts_tuning_group(const ts_tuning *tuning)
{
    return ts_tuning_is_done(tuning) ? tuning->best : SMALLEST << tuning->trials / TRIALS;
}

void ts_tuning_note(ts_tuning *tuning, double seconds)
{
    if (seconds < tuning->best_seconds)
        tuning->best = ts_tuning_group(tuning), tuning->best_seconds = seconds;
    tuning->trials++;
    if (ts_tuning_is_done(tuning)) remember(tuning);
}
