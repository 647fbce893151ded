/* The folders that hold compiled code. No other user can write to one that is open. */
#ifndef TS_FOLDER_H
#define TS_FOLDER_H
#include <dirent.h>
#include <limits.h>
#include <stdbool.h>

typedef struct ts_folder {
    int descriptor; /* -1 if the folder is not usable */
    char path[PATH_MAX];
} ts_folder;

/* Where the cache belongs; empty if the environment gives no place. */
void ts_folder_cache_path(char path[PATH_MAX]);

/* Opens the cache, which is created if need be. Close the descriptor afterwards. */
bool ts_folder_open_cache(ts_folder *cache);

DIR *ts_folder_list(int descriptor); /* NULL on failure */

/* A new folder for one compilation. A failure leaves its cause in errno. */
bool ts_folder_open_scratch(const char *parent, ts_folder *scratch);
void ts_folder_remove_scratch(ts_folder *scratch);

/* Removes a scratch folder that a killed process left, and nothing else. */
void ts_folder_remove_if_abandoned(const ts_folder *parent, const char *name);
#endif
