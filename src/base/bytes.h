/* Whole files as bytes. Failures leave their cause in errno. */
#ifndef TS_BYTES_H
#define TS_BYTES_H
#include <stdbool.h>
#include <stddef.h>

typedef struct ts_bytes {
    char *data; /* release it with free() */
    size_t size;
} ts_bytes;

bool ts_bytes_read(int file, size_t size, ts_bytes *out);
bool ts_bytes_write(int file, const void *data, size_t size);

/* A descriptor, at its start, of a nameless file with this content; -1 on failure. */
int ts_bytes_in_memory_file(const void *data, size_t size);

void ts_close(int file); /* accepts -1, and keeps errno */
#endif
