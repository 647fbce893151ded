/* The cache's files. Each is compiled code, followed by a checksum of it and of the file's name.
 * None is locked or changed in place: a writer renames a whole file over the name. */
#ifndef TS_ENTRIES_H
#define TS_ENTRIES_H
#include <stdint.h>

#include "base/bytes.h"
#include "base/folder.h"

enum { TS_CACHE_MAX_ENTRIES = 2048, TS_CACHE_MAX_BYTES = 128 << 20 };

typedef struct ts_entry_name {
    char text[56]; /* <hash of the code and target>-<hash of the compiler>.so */
} ts_entry_name;

ts_entry_name ts_entry_name_of(const char *source, size_t length, uint64_t target,
                               uint64_t compiler);

/* These give only an entry that is whole and the user's own. */
bool ts_entry_read(const ts_folder *cache, const ts_entry_name *name, ts_bytes *object);
bool ts_entry_read_of_any_compiler(const ts_folder *cache, const ts_entry_name *name,
                                   ts_bytes *object);

/* Stores an object if it can, by way of a scratch folder in the cache. */
void ts_entry_write(const ts_folder *cache, const ts_folder *scratch, const ts_entry_name *name,
                    ts_bytes object);

/* Removes the least recently used entries beyond the limits, and abandoned scratch folders. */
void ts_entries_trim(const ts_folder *cache);

/* For code that needs no scratch folder of its own: these open the cache, if there is one. */
bool ts_cache_fetch(const ts_entry_name *name, ts_bytes *object);
void ts_cache_store(const ts_entry_name *name, ts_bytes object);
#endif
