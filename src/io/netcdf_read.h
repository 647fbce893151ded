/* Reading local NetCDF files. Axes are listed fastest first, the reverse of ncdump's order. */
#ifndef TS_NETCDF_READ_H
#define TS_NETCDF_READ_H
#include <sys/types.h>

#include "io/column.h"

enum { TS_NETCDF_NAME = 257, TS_NETCDF_GLOBAL = -1 };

/* A zeroed one is closed. An open one must not move. */
typedef struct ts_netcdf {
    char *path; /* NULL once closed */
    int id;
    int variable_count;
    struct ts_netcdf_address {
        int group, id;
    } * variables;
    dev_t device;
    ino_t inode;
    struct ts_netcdf *next_open;
} ts_netcdf;

typedef struct ts_netcdf_variable {
    char name[4 * TS_NETCDF_NAME]; /* "group/name" outside the root group */
    const char *type_name;
    int type, group, id;
    int rank; /* may exceed TS_MAX_RANK; the axes are then not described */
    char dimensions[TS_MAX_RANK][TS_NETCDF_NAME];
    int64_t shape[TS_MAX_RANK];
    int64_t characters; /* in each text of a char variable, whose rank leaves that axis out */
    bool has_character_axis;
} ts_netcdf_variable;

typedef enum ts_netcdf_kind {
    TS_NETCDF_OTHER,
    TS_NETCDF_REALS,    /* double */
    TS_NETCDF_INTEGERS, /* long long */
    TS_NETCDF_TEXTS     /* ts_text */
} ts_netcdf_kind;

/* The caller frees `items`, after a failure too; it holds the texts' bytes as well. */
typedef struct ts_netcdf_list {
    ts_netcdf_kind kind;
    int64_t count;
    void *items;
} ts_netcdf_list;

/* `count` indices of each axis, from `first` (counting from 0), `step` apart. */
typedef struct ts_netcdf_slab {
    int64_t first[TS_MAX_RANK], count[TS_MAX_RANK], step[TS_MAX_RANK];
} ts_netcdf_slab;

ts_status ts_netcdf_open(const char *path, ts_netcdf *out, ts_error *err);
void ts_netcdf_close(ts_netcdf *file);

/* Variables count from 0. */
ts_status ts_netcdf_describe(const ts_netcdf *file, int variable, ts_netcdf_variable *out,
                             ts_error *err);

/* An attribute of a variable or of TS_NETCDF_GLOBAL, counting from 0; past the last, no name. */
ts_status ts_netcdf_attribute(const ts_netcdf *file, int variable, int attribute,
                              char name[TS_NETCDF_NAME], ts_netcdf_list *out, ts_error *err);

/* Decodes by the CF conventions into f64, with NaN where a value is missing, or into i64 if f64
 * would lose digits. A variable with no axes gives one element. */
ts_status ts_netcdf_read_numbers(const ts_netcdf *file, const ts_netcdf_variable *variable,
                                 const ts_netcdf_slab *slab, ts_array *out, ts_error *err);
ts_status ts_netcdf_read_texts(const ts_netcdf *file, const ts_netcdf_variable *variable,
                               const ts_netcdf_slab *slab, ts_netcdf_list *out, ts_error *err);
#endif
