#include "comm/library.h"

#ifndef TS_OPEN_MPI_HEADER
const ts_mpi ts_open_mpi_library = {0};
#else
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include TS_OPEN_MPI_HEADER

#define TABLE ts_open_mpi_library
#define FAMILY "Open MPI"
#define IS_OPEN_MPI true
#define FILE_NAMES "libmpi.so.40"

static void *library;

/* Its constants are addresses within the library. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)dlsym(library, #global))

/* A rank starts compilers and the user's commands, which never touch MPI's memory. */
static void prepare(void)
{
    setenv("OMPI_MCA_mpi_warn_on_fork", "0", false);
}

/* The cause has been given already, and Open MPI's banner would bury it. */
static void silence_abort(void)
{
    bool *quiet = dlsym(library, "orte_execute_quiet");
    if (quiet) *quiet = true;
}

static bool reads_device_memory(const char *backend)
{
    char name[64];
    snprintf(name, sizeof name, "MPIX_Query_%s_support", strcmp(backend, "hip") ? backend : "rocm");
    int (*query)(void) = (int (*)(void))dlsym(library, name);
    return query && query();
}

#include "comm/library.inc"
#endif
