/* A file that appears whole or not at all: it is written under a temporary name and renamed. */
#ifndef TS_OUTPUT_H
#define TS_OUTPUT_H
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

typedef struct ts_output {
    FILE *stream;             /* where to write, unless by name */
    char temporary[PATH_MAX]; /* an absolute path; empty when stream is the destination itself */
    const char *path;
    char target[PATH_MAX]; /* path, with its symbolic links followed */
    FILE *device;          /* a pipe or the like, which receives a copy of the temporary file */
    bool replaces;
    struct stat old;
} ts_output;

/* Pipes, terminals and the process's own output cannot be renamed over and are written directly,
 * but with by_name there is always a temporary file, for a library to open. Borrows path. */
ts_status ts_output_begin(ts_output *out, const char *path, bool by_name, ts_error *err);

/* Ends a begun output. If status is TS_OK it puts the file in place, with the permissions of the
 * one that it replaces; otherwise it discards the file and returns status. */
ts_status ts_output_end(ts_output *out, ts_status status, ts_error *err);

/* The failure that errno describes. */
ts_status ts_output_failure(const ts_output *out, ts_error *err);
#endif
