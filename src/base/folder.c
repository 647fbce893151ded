#include "base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/bytes.h"

#define SCRATCH_PREFIX "tessera-compiling-"
#define SCRATCH_TEMPLATE SCRATCH_PREFIX "XXXXXX"
enum { ABANDONED_SECONDS = 3600 };

static bool is_private(const struct stat *folder)
{
    return folder->st_uid == geteuid() && !(folder->st_mode & (S_IWGRP | S_IWOTH));
}

/* The check is of the open folder, so it holds whatever happens to the path afterwards. */
static int open_private(int parent, const char *path, int flags)
{
    const int descriptor = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    struct stat folder;
    if (descriptor < 0 || (!fstat(descriptor, &folder) && is_private(&folder))) return descriptor;
    close(descriptor);
    errno = EPERM;
    return -1;
}

static bool join(char path[PATH_MAX], const char *start, const char *rest)
{
    if (snprintf(path, PATH_MAX, "%s%s", start, rest) < PATH_MAX) return true;
    path[0] = '\0';
    errno = ENAMETOOLONG;
    return false;
}

/* Returns whether the path is a subfolder, taken because others can write to the chosen folder. */
static bool choose_cache(char path[PATH_MAX])
{
    const char *chosen = getenv("TESSERA_CACHE"), *xdg = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    char base[PATH_MAX] = "", subfolder[32] = "";
    if (chosen && *chosen)
        join(base, chosen, "");
    else if (xdg && *xdg == '/') /* the XDG specification says to ignore a relative path */
        join(base, xdg, "/tessera");
    else if (home && *home)
        join(base, home, "/.cache/tessera");
    struct stat folder;
    if (!stat(base, &folder) && !is_private(&folder))
        snprintf(subfolder, sizeof subfolder, "/tessera-%u", (unsigned)geteuid());
    join(path, base, subfolder);
    return *subfolder;
}

void ts_folder_cache_path(char path[PATH_MAX])
{
    choose_cache(path);
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

bool ts_folder_open_cache(ts_folder *cache)
{
    const int flags = choose_cache(cache->path) ? O_NOFOLLOW : 0;
    cache->descriptor = open_private(AT_FDCWD, cache->path, flags);
    if (cache->descriptor < 0 && errno == ENOENT && *cache->path) {
        make_folders(cache->path);
        cache->descriptor = open_private(AT_FDCWD, cache->path, flags);
    }
    return cache->descriptor >= 0;
}

DIR *ts_folder_list(int descriptor)
{
    const int own = openat(descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing) ts_close(own);
    return listing;
}

bool ts_folder_open_scratch(const char *parent, ts_folder *scratch)
{
    if (!join(scratch->path, parent, "/" SCRATCH_TEMPLATE) || !mkdtemp(scratch->path)) return false;
    scratch->descriptor = open_private(AT_FDCWD, scratch->path, O_NOFOLLOW);
    if (scratch->descriptor < 0) rmdir(scratch->path);
    return scratch->descriptor >= 0;
}

static void empty_and_close(int descriptor)
{
    DIR *listing = ts_folder_list(descriptor);
    for (const struct dirent *file; listing && (file = readdir(listing));)
        unlinkat(descriptor, file->d_name, 0);
    if (listing) closedir(listing);
    close(descriptor);
}

void ts_folder_remove_scratch(ts_folder *scratch)
{
    empty_and_close(scratch->descriptor);
    scratch->descriptor = -1;
    rmdir(scratch->path);
}

void ts_folder_remove_if_abandoned(const ts_folder *parent, const char *name)
{
    struct stat folder;
    if (strlen(name) != strlen(SCRATCH_TEMPLATE) ||
        strncmp(name, SCRATCH_PREFIX, strlen(SCRATCH_PREFIX)) ||
        fstatat(parent->descriptor, name, &folder, AT_SYMLINK_NOFOLLOW) ||
        time(NULL) - folder.st_mtime < ABANDONED_SECONDS)
        return;
    const int descriptor = open_private(parent->descriptor, name, O_NOFOLLOW);
    if (descriptor < 0) return;
    empty_and_close(descriptor);
    unlinkat(parent->descriptor, name, AT_REMOVEDIR);
}
