#include "base/entries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { CODE_DIGITS = 32, COMPILER_DIGITS = 16, USE_RESOLUTION_SECONDS = 60 };

ts_entry_name ts_entry_name_of(const char *source, size_t length, uint64_t target,
                               uint64_t compiler)
{
    const XXH128_hash_t code = XXH3_128bits_withSeed(source, length, target);
    ts_entry_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "-%016" PRIx64 ".so",
             code.high64, code.low64, compiler);
    return name;
}

static bool parse_name(const char *text, ts_entry_name *name)
{
    static const char HEX[] = "0123456789abcdef";
    if (strspn(text, HEX) != CODE_DIGITS || text[CODE_DIGITS] != '-') return false;
    const char *compiler = text + CODE_DIGITS + 1;
    if (strspn(compiler, HEX) != COMPILER_DIGITS || strcmp(compiler + COMPILER_DIGITS, ".so"))
        return false;
    memcpy(name->text, text, strlen(text) + 1);
    return true;
}

static XXH128_hash_t checksum(const ts_entry_name *name, ts_bytes object)
{
    return XXH3_128bits_withSeed(object.data, object.size,
                                 XXH3_64bits(name->text, strlen(name->text)));
}

static bool is_plausible(const struct stat *entry)
{
    return S_ISREG(entry->st_mode) && entry->st_uid == geteuid() &&
           !(entry->st_mode & (S_IWGRP | S_IWOTH)) && entry->st_size <= TS_CACHE_MAX_BYTES;
}

/* Takes the checksum off the end, and tells whether it was right. */
static bool verify(const ts_entry_name *name, ts_bytes *content)
{
    XXH128_hash_t stored;
    if (content->size < sizeof stored) return false;
    content->size -= sizeof stored;
    memcpy(&stored, content->data + content->size, sizeof stored);
    return XXH128_isEqual(stored, checksum(name, *content));
}

bool ts_entry_read(const ts_folder *cache, const ts_entry_name *name, ts_bytes *object)
{
    const int file =
        openat(cache->descriptor, name->text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return false;
    struct stat entry;
    ts_bytes content = {0};
    const bool sound = !fstat(file, &entry) && is_plausible(&entry) &&
                       ts_bytes_read(file, entry.st_size, &content) && verify(name, &content);
    /* The time of change stands for the last use, since many mounts keep no access times. */
    if (sound && time(NULL) - entry.st_mtime > USE_RESOLUTION_SECONDS) futimens(file, NULL);
    close(file);
    if (sound)
        *object = content;
    else
        free(content.data);
    return sound;
}

bool ts_entry_read_of_any_compiler(const ts_folder *cache, const ts_entry_name *name,
                                   ts_bytes *object)
{
    DIR *listing = ts_folder_list(cache->descriptor);
    if (!listing) return false;
    bool found = false;
    ts_entry_name other;
    for (const struct dirent *file; !found && (file = readdir(listing));)
        found = !strncmp(file->d_name, name->text, CODE_DIGITS) &&
                parse_name(file->d_name, &other) && ts_entry_read(cache, &other, object);
    closedir(listing);
    return found;
}

/* No fsync: after a power cut the checksum finds what was lost. */
void ts_entry_write(const ts_folder *cache, const ts_folder *scratch, const ts_entry_name *name,
                    ts_bytes object)
{
    const int file = openat(scratch->descriptor, name->text,
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    const XXH128_hash_t sum = checksum(name, object);
    const bool written =
        ts_bytes_write(file, object.data, object.size) && ts_bytes_write(file, &sum, sizeof sum);
    if (!close(file) && written)
        renameat(scratch->descriptor, name->text, cache->descriptor, name->text);
}

typedef struct usage {
    ts_entry_name name;
    double last_used;
    int64_t bytes;
} usage;

static int newest_first(const void *left, const void *right)
{
    const double a = ((const usage *)left)->last_used, b = ((const usage *)right)->last_used;
    return (a < b) - (a > b);
}

/* Returns how many entries stay, which are the list's first. */
static size_t evict(const ts_folder *cache, usage *entries, size_t count)
{
    qsort(entries, count, sizeof *entries, newest_first);
    size_t kept = 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == TS_CACHE_MAX_ENTRIES || bytes + entries[i].bytes > TS_CACHE_MAX_BYTES) {
            unlinkat(cache->descriptor, entries[i].name.text, 0);
        } else {
            bytes += entries[i].bytes;
            entries[kept++] = entries[i];
        }
    }
    return kept;
}

void ts_entries_trim(const ts_folder *cache)
{
    enum { ROOM = 2 * TS_CACHE_MAX_ENTRIES };
    DIR *listing = ts_folder_list(cache->descriptor);
    if (!listing) return;
    usage *entries = malloc(ROOM * sizeof *entries);
    size_t count = 0;
    for (const struct dirent *file; entries && (file = readdir(listing));) {
        ts_entry_name name;
        struct stat entry;
        if (!parse_name(file->d_name, &name))
            ts_folder_remove_if_abandoned(cache, file->d_name);
        else if (!fstatat(cache->descriptor, name.text, &entry, AT_SYMLINK_NOFOLLOW))
            entries[count++] =
                (usage){name, entry.st_mtim.tv_sec + 1e-9 * entry.st_mtim.tv_nsec, entry.st_size};
        if (count == ROOM) count = evict(cache, entries, count);
    }
    if (count) evict(cache, entries, count);
    free(entries);
    closedir(listing);
}

bool ts_cache_fetch(const ts_entry_name *name, ts_bytes *object)
{
    ts_folder cache;
    const bool found = ts_folder_open_cache(&cache) && ts_entry_read(&cache, name, object);
    ts_close(cache.descriptor);
    return found;
}

void ts_cache_store(const ts_entry_name *name, ts_bytes object)
{
    ts_folder cache, scratch;
    if (ts_folder_open_cache(&cache) && ts_folder_open_scratch(cache.path, &scratch)) {
        ts_entry_write(&cache, &scratch, name, object);
        ts_folder_remove_scratch(&scratch);
        ts_entries_trim(&cache);
    }
    ts_close(cache.descriptor);
}
