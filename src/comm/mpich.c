/* MPICH, and the libraries that share its binary interface: Intel MPI, MVAPICH and Cray's. */
#include "comm/library.h"

#ifndef TS_MPICH_HEADER
const ts_mpi ts_mpich_library = {0};
#else
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
#include TS_MPICH_HEADER

#define TABLE ts_mpich_library
#define FAMILY "MPICH"
#define IS_OPEN_MPI false
#define FILE_NAMES "libmpi.so.12", "libmpich.so.12"

static void *library;

static void prepare(void)
{
    /* Its defaults suit. */
}

/* The cause has been given already. */
static void silence_abort(void)
{
    close(STDERR_FILENO);
}

static bool reads_device_memory(const char *backend)
{
    char name[64];
    snprintf(name, sizeof name, "MPIX_Query_%s_support", backend);
    int (*query)(void) = (int (*)(void))dlsym(library, name);
    return query && query();
}

#include "comm/library.inc"
#endif
