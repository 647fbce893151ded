#include "amr/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "amr/survey.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "comm/comm.h"
#include "io/joint_output.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(ts_saved_mesh_head) == 224 &&
                   (int)TS_MOST_LEVELS == TS_CHECKPOINT_LEVELS,
               "the file's layout is that of memory");

#define KIND "tessera mesh "
enum { VERSION = 1, WORD = 8 };

static int64_t patch_count(const ts_saved_mesh_head *head)
{
    int64_t count = 0;
    for (int l = 0; l < TS_CHECKPOINT_LEVELS; l++) count += head->counts[l];
    return count;
}

static int64_t index_size(const ts_saved_mesh_head *head)
{
    return WORD * patch_count(head) + head->description_size;
}

static int64_t patch_size(const ts_saved_mesh_head *head)
{
    return WORD * (head->patch_numbers + 1);
}

static int64_t patch_offset(const ts_saved_mesh_head *head, int64_t number)
{
    return (int64_t)sizeof *head + index_size(head) + number * patch_size(head);
}

static uint64_t head_hash(const ts_saved_mesh_head *head)
{
    return XXH3_64bits(head, offsetof(ts_saved_mesh_head, hash));
}

static uint64_t patch_hash(const ts_saved_mesh_head *head, int64_t number, const double *values)
{
    return XXH3_64bits_withSeed(values, (size_t)head->patch_numbers * WORD,
                                head->hash + (uint64_t)number);
}

static ts_cells stored_cells(const ts_mesh *mesh, double *room)
{
    return ts_cells_in(room, mesh->setup.fields, ts_box_of_size(mesh->setup.patch));
}

static int64_t patch_numbers(const ts_mesh *mesh)
{
    return mesh->setup.fields * ts_patch_cells(mesh);
}

typedef struct saving {
    ts_saved_mesh_head head;
    ts_joint_output file;
} saving;

static ts_status save_stretch(const ts_survey *survey, const ts_stretch *stretch, double *room,
                              void *buffer, ts_error *err)
{
    (void)room;
    const saving *s = survey->context;
    const ts_mesh *mesh = survey->mesh;
    double *next = buffer;
    int64_t number = stretch->before.patches;
    for (const ts_patch *patch = stretch->first; patch < stretch->end; patch++) {
        const ts_cells values = ts_patch_values(mesh, patch, mesh->levels[stretch->level].slot);
        const ts_cells stored = stored_cells(mesh, next);
        ts_cells_copy(&stored, &values);
        const uint64_t hash = patch_hash(&s->head, number++, next);
        next = mempcpy(next + s->head.patch_numbers, &hash, sizeof hash);
    }
    return ts_joint_put(&s->file, patch_offset(&s->head, stretch->before.patches), buffer,
                        (char *)next - (char *)buffer, err);
}

static ts_status write_file(const ts_mesh *mesh, const char *path, saving *s, const void *index,
                            ts_error *err)
{
    const ts_saved_mesh_head *head = &s->head;
    ts_status status = ts_joint_begin(&s->file, path, patch_offset(head, patch_count(head)), err);
    if (status) return status;
    status =
        ts_run_survey(&(ts_survey){mesh, TS_MOST_LEVELS, save_stretch, s, patch_size(head)}, err);
    if (!status && !ts_rank() && !(status = ts_joint_put(&s->file, 0, head, sizeof *head, err)))
        status = ts_joint_put(&s->file, sizeof *head, index, index_size(head), err);
    return ts_joint_end(&s->file, status, err);
}

ts_status ts_mesh_save(const ts_mesh *mesh, const char *path, const char *description,
                       int64_t description_size, ts_error *err)
{
    saving s = {.head = {"", mesh->time, mesh->dt, mesh->rate, mesh->steps, mesh->cell_updates,
                         patch_numbers(mesh), .description_size = description_size}};
    snprintf(s.head.line, sizeof s.head.line, KIND "%d\n", VERSION);
    for (int l = 0; l < mesh->depth; l++) s.head.counts[l] = mesh->levels[l].count;
    uint64_t *index = ts_allocate(index_size(&s.head), 1, "the checkpoint", err), *next = index;
    ts_status status = ts_agree(index ? TS_OK : TS_NO_MEMORY, err);
    if (index && !status) {
        for (int l = 0; l < mesh->depth; l++)
            for (int64_t p = 0; p < s.head.counts[l]; p++) *next++ = mesh->levels[l].patches[p].key;
        memcpy(next, description, (size_t)description_size);
        s.head.index_hash = XXH3_64bits(index, (size_t)index_size(&s.head));
        s.head.hash = head_hash(&s.head);
        status = write_file(mesh, path, &s, index, err);
    }
    free(index);
    return status;
}

static ts_status unreadable(const ts_saved_mesh *c, const char *cause, ts_error *err)
{
    return TS_FAIL(err, TS_IO, "cannot read '%s': %s", c->path, cause);
}

static ts_status damaged(const ts_saved_mesh *c, const char *part, ts_error *err)
{
    return TS_FAIL(err, TS_INVALID, "'%s' is damaged: %s fails its check", c->path, part);
}

static ts_status read_at(const ts_saved_mesh *c, int64_t offset, void *bytes, int64_t size,
                         ts_error *err)
{
    for (int64_t done = 0; done < size;) {
        const ssize_t got =
            pread(c->descriptor, (char *)bytes + done, (size_t)(size - done), offset + done);
        if (got == 0) return TS_FAIL(err, TS_INVALID, "'%s' is cut short", c->path);
        if (got < 0 && errno != EINTR) return unreadable(c, strerror(errno), err);
        if (got > 0) done += got;
    }
    return TS_OK;
}

static ts_status check_version(const ts_saved_mesh *c, ts_error *err)
{
    char line[sizeof c->head.line + 1] = "";
    if (pread(c->descriptor, line, sizeof line - 1, 0) < 0)
        return unreadable(c, strerror(errno), err);
    const long version =
        strncmp(line, KIND, strlen(KIND)) ? 0 : strtol(line + strlen(KIND), NULL, 10);
    if (version < 1)
        return TS_FAIL(err, TS_INVALID, "'%s' is not the checkpoint of a mesh", c->path);
    if (version > VERSION)
        return TS_FAIL(err, TS_INVALID, "'%s' has format version %ld, from a newer Tessera",
                       c->path, version);
    return TS_OK;
}

/* So that no size overflows. */
static bool is_plausible(const ts_saved_mesh_head *head)
{
    bool fits = head->patch_numbers > 0 && head->description_size >= 0;
    for (int l = 0; l < TS_CHECKPOINT_LEVELS; l++)
        fits = fits && head->counts[l] >= 0 && head->counts[l] <= INT32_MAX;
    if (!fits) return false;
    const double numbers = ((double)patch_count(head) + 1) * ((double)head->patch_numbers + 2);
    return numbers + (double)head->description_size < 0x1p59;
}

static ts_status read_head(ts_saved_mesh *c, ts_error *err)
{
    struct stat file;
    c->open = (c->descriptor = open(c->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) >= 0;
    if (!c->open || fstat(c->descriptor, &file)) return unreadable(c, strerror(errno), err);
    if (!S_ISREG(file.st_mode)) return unreadable(c, "it is not a regular file", err);
    ts_status status = check_version(c, err);
    if (status || (status = read_at(c, 0, &c->head, sizeof c->head, err))) return status;
    if (c->head.hash != head_hash(&c->head) || !is_plausible(&c->head))
        return damaged(c, "its heading", err);
    const int64_t size = patch_offset(&c->head, patch_count(&c->head));
    if (file.st_size == size) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "'%s' is %s: it has %lld bytes, and should have %lld", c->path,
                   file.st_size < size ? "cut short" : "damaged", (long long)file.st_size,
                   (long long)size);
}

static ts_status read_index(ts_saved_mesh *c, ts_error *err)
{
    const int64_t size = index_size(&c->head);
    if (!(c->keys = ts_allocate(size + 1, 1, "the checkpoint", err))) return TS_NO_MEMORY;
    c->description = (const char *)(c->keys + patch_count(&c->head));
    const ts_status status = read_at(c, sizeof c->head, c->keys, size, err);
    if (status || XXH3_64bits(c->keys, (size_t)size) == c->head.index_hash) return status;
    return damaged(c, "its list of patches and settings", err);
}

ts_status ts_saved_mesh_open(const char *path, ts_saved_mesh *out, ts_error *err)
{
    *out = (ts_saved_mesh){.path = path};
    ts_status status = read_head(out, err);
    if (!status) status = read_index(out, err);
    uint64_t first = out->head.hash;
    ts_broadcast(&first, sizeof first, 0);
    if (!status && first != out->head.hash)
        status = TS_FAIL(err, TS_INVALID, "ranks 0 and %d find different files at '%s'", ts_rank(),
                         path);
    return ts_agree(status, err);
}

void ts_saved_mesh_close(ts_saved_mesh *checkpoint)
{
    if (checkpoint->open) close(checkpoint->descriptor);
    free(checkpoint->keys);
    *checkpoint = (ts_saved_mesh){0};
}

typedef struct loading {
    const ts_saved_mesh *checkpoint;
    ts_key_list levels[TS_MOST_LEVELS];
    ts_cells stored;
} loading;

static ts_status load_patch(void *context, int level, int64_t patch, const ts_cells *values,
                            ts_error *err)
{
    const loading *l = context;
    const ts_saved_mesh *c = l->checkpoint;
    const int64_t number = l->levels[level].keys - c->keys + patch;
    ts_status status = ts_poll_interrupt(err);
    if (!status)
        status =
            read_at(c, patch_offset(&c->head, number), l->stored.data, patch_size(&c->head), err);
    if (status) return status;
    uint64_t hash;
    memcpy(&hash, l->stored.data + c->head.patch_numbers, sizeof hash);
    if (hash != patch_hash(&c->head, number, l->stored.data))
        return TS_FAIL(err, TS_INVALID, "'%s' is damaged: patch %lld of level %d fails its check",
                       c->path, (long long)patch + 1, level + 1);
    ts_cells_copy(values, &l->stored);
    return TS_OK;
}

ts_status ts_mesh_load(ts_mesh *mesh, const ts_saved_mesh *checkpoint, ts_error *err)
{
    const ts_saved_mesh_head *head = &checkpoint->head;
    loading l = {.checkpoint = checkpoint};
    bool fits = head->patch_numbers == patch_numbers(mesh);
    uint64_t *keys = checkpoint->keys;
    for (int level = 0; level < TS_CHECKPOINT_LEVELS; keys += head->counts[level++]) {
        l.levels[level] = (ts_key_list){keys, head->counts[level]};
        if (level > 0 && head->counts[level])
            fits = fits && level < mesh->setup.levels && head->counts[level - 1];
    }
    if (!fits)
        return TS_FAIL(err, TS_INVALID, "the patches in '%s' do not fit the mesh",
                       checkpoint->path);
    double *room = ts_allocate(patch_size(head), 1, "the checkpoint", err);
    l.stored = stored_cells(mesh, room);
    mesh->time = head->time, mesh->dt = head->dt;
    mesh->steps = head->steps, mesh->cell_updates = head->cell_updates;
    ts_status status = ts_agree(room ? TS_OK : TS_NO_MEMORY, err);
    if (!status) status = ts_mesh_restore(mesh, l.levels, load_patch, &l, err);
    mesh->rate = head->rate;
    free(room);
    return status;
}
