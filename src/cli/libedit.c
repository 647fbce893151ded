#include "cli/libedit.h"

#include <dlfcn.h>

ts_libedit ts_edit;

bool ts_load_libedit(void)
{
    void *library = dlopen("libedit.so.0", RTLD_LAZY);
    if (!library) library = dlopen("libedit.so.2", RTLD_LAZY); /* Debian's name */
    bool found = library;
#define FIND(name)                                                                                 \
    found = found && (ts_edit.name = (__typeof__(ts_edit.name))dlsym(library, #name));
    TS_LIBEDIT_FUNCTIONS(FIND)
    return found;
}
