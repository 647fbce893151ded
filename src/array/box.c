#include "array/box.h"

#include <stdlib.h>
#include <string.h>

#include "array/common.h"
#include "base/each_cpu.h"

/* The sizes and widths that these take are constants wherever they are called. */
#define SPECIALISED static inline __attribute__((always_inline))

enum { SIDE = 16, LINE = 64 }; /* the bytes in every CPU's vectors, and in a cache line */
enum { WORTH_A_CALL = 2048 };  /* bytes, for the C library's loops */

/* Two axes of a box. */
typedef struct face {
    char *to;
    const char *from;
    ts_box_axis rows, columns;
} face;

#define VECTOR(name, T, bytes)                                                                     \
    typedef T name __attribute__((vector_size(bytes), aligned(1), may_alias))
VECTOR(side, uint8_t, SIDE);
VECTOR(side_16, uint16_t, SIDE);
VECTOR(side_32, uint32_t, SIDE);
VECTOR(side_64, uint64_t, SIDE);
VECTOR(two_sides, uint64_t, 32);

#define PAIR(i) a[first + (i)], b[first + (i)]
#define PAIRS_2(i) PAIR(i), PAIR((i) + 1)
#define PAIRS_4(i) PAIRS_2(i), PAIRS_2((i) + 2)
#define PAIRS_8(i) PAIRS_4(i), PAIRS_4((i) + 4)
#define RETURN_ZIPPED(T, pairs)                                                                    \
    {                                                                                              \
        const T a = (T)x, b = (T)y;                                                                \
        return (side)(T){pairs(0)};                                                                \
    }

/* Elements of x and of y in turn, from `first` on. */
SPECIALISED side zip(side x, side y, int64_t first, int64_t size)
{
    switch (size) {
    case 1: RETURN_ZIPPED(side, PAIRS_8)
    case 2: RETURN_ZIPPED(side_16, PAIRS_4)
    case 4: RETURN_ZIPPED(side_32, PAIRS_2)
    default: RETURN_ZIPPED(side_64, PAIR)
    }
}

/* log2(n) perfect shuffles transpose n vectors of n elements. */
SPECIALISED void transpose_square(char *to, int64_t gap, const char *from, int64_t stride,
                                  int64_t size)
{
    const int64_t n = SIDE / size, half = n / 2;
    side rows[SIDE], zipped[SIDE];
#pragma GCC unroll 16
    for (int64_t k = 0; k < n; k++) rows[k] = *(const side *)(from + k * stride);
#pragma GCC unroll 4
    for (int64_t done = 1; done < n; done *= 2) {
#pragma GCC unroll 16
        for (int64_t k = 0; k < n; k++)
            zipped[k] = zip(rows[k / 2], rows[k / 2 + half], k % 2 * half, size);
#pragma GCC unroll 16
        for (int64_t k = 0; k < n; k++) rows[k] = zipped[k];
    }
#pragma GCC unroll 16
    for (int64_t k = 0; k < n; k++) *(side *)(to + k * gap) = rows[k];
}

static bool can_transpose(ts_box_axis rows, ts_box_axis columns, int64_t size)
{
    return rows.to == size && columns.from == size && rows.from != 0 &&
           least(rows.count, columns.count) * size >= SIDE;
}

/* The last square of each axis overlaps the one before it. */
SPECIALISED void transpose(face f, int64_t size)
{
    const int64_t n = SIDE / size;
    for (int64_t column = 0; column < f.columns.count; column += n) {
        const int64_t j = least(column, f.columns.count - n);
#pragma GCC unroll 2
        for (int64_t row = 0; row < f.rows.count; row += n) {
            const int64_t i = least(row, f.rows.count - n);
            transpose_square(f.to + i * size + j * f.columns.to, f.columns.to,
                             f.from + i * f.rows.from + j * size, f.rows.from, size);
        }
    }
}

SPECIALISED void copy_piece(char *to, const char *from, int64_t width)
{
    if (width <= SIDE) memcpy(to, from, (size_t)width);
    for (int64_t i = 0; width > SIDE && i < width; i += (int64_t)sizeof(two_sides))
        *(two_sides *)(to + i) = *(const two_sides *)(from + i);
}

/* Contiguous columns of `width` bytes or more, whose last piece overlaps the one before it. */
SPECIALISED void copy_in_pieces(face f, int64_t bytes, int64_t width)
{
    for (int64_t j = 0; j < f.columns.count; j++, f.to += f.columns.to, f.from += f.columns.from) {
        for (int64_t i = 0; i + width < bytes; i += width) copy_piece(f.to + i, f.from + i, width);
        copy_piece(f.to + bytes - width, f.from + bytes - width, width);
    }
}

FOR_EACH_CPU static void copy_columns(const face *f, int64_t bytes)
{
    if (bytes >= WORTH_A_CALL)
        for (int64_t j = 0; j < f->columns.count; j++)
            memcpy(f->to + j * f->columns.to, f->from + j * f->columns.from, (size_t)bytes);
    else if (bytes >= LINE)
        copy_in_pieces(*f, bytes, LINE);
    else if (bytes >= SIDE)
        copy_in_pieces(*f, bytes, SIDE);
    else if (bytes >= 4)
        copy_in_pieces(*f, bytes, 4);
    else
        copy_in_pieces(*f, bytes, 1);
}

/* A word of copies of an element, or one half of the largest. */
SPECIALISED uint64_t repeated(const char *element, int half, int64_t size)
{
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (size) {
    case 1: return (uint8_t)*element * UINT64_C(0x0101010101010101);
    case 2: return memcpy(&two, element, sizeof two), two * UINT64_C(0x0001000100010001);
    case 4: return memcpy(&four, element, sizeof four), four * UINT64_C(0x0000000100000001);
    default: return memcpy(&eight, element + half * (size - 8), sizeof eight), eight;
    }
}

/* Contiguous columns of SIDE bytes or more, each of one value. */
SPECIALISED void fill_columns(face f, int64_t size)
{
    const int64_t bytes = f.rows.count * size;
    for (int64_t j = 0; j < f.columns.count; j++, f.to += f.columns.to, f.from += f.columns.from) {
        const side_64 one = {repeated(f.from, 0, size), repeated(f.from, 1, size)};
        const two_sides two = {one[0], one[1], one[0], one[1]};
        if (bytes < LINE) {
            for (int64_t i = 0; i < bytes; i += SIDE)
                *(side_64 *)(f.to + least(i, bytes - SIDE)) = one;
        } else if (bytes >= WORTH_A_CALL && (size == 1 || !(one[0] | one[1]))) {
            memset(f.to, (uint8_t)one[0], (size_t)bytes);
        } else {
            for (int64_t i = 0; i < bytes; i += LINE) {
                two_sides *line = (two_sides *)(f.to + least(i, bytes - LINE));
                line[0] = line[1] = two;
            }
        }
    }
}

#define GATHER_AS(T)                                                                               \
    {                                                                                              \
        typedef T element __attribute__((may_alias));                                              \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)((element *)to)[i] =                \
            ((const element *)from)[i * step];                                                     \
        break;                                                                                     \
    }

/* The compiler turns a small constant step into shuffles. */
SPECIALISED void gather_columns(face f, int64_t step, int64_t size)
{
    const int64_t count = f.rows.count;
    for (int64_t j = 0; j < f.columns.count; j++) {
        char *to = f.to + j * f.columns.to;
        const char *from = f.from + j * f.columns.from;
        switch (size) {
        case 1: GATHER_AS(uint8_t)
        case 2: GATHER_AS(uint16_t)
        case 4: GATHER_AS(uint32_t)
        default: GATHER_AS(uint64_t)
        }
    }
}

SPECIALISED void move_one_by_one(face f, int64_t size)
{
    enum { SHORT_COLUMN = 8 };
    if (f.rows.count < SHORT_COLUMN && f.columns.count > f.rows.count)
        f = (face){f.to, f.from, f.columns, f.rows};
    for (int64_t j = 0; j < f.columns.count; j++, f.to += f.columns.to, f.from += f.columns.from) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < f.rows.count; i++)
            memcpy(f.to + i * f.rows.to, f.from + i * f.rows.from, (size_t)size);
    }
}

SPECIALISED void move_strided_as(const face *f, int64_t size)
{
    const int64_t bytes = f->rows.to == size ? f->rows.count * size : 0, stride = f->rows.from;
    const bool shuffles = size < SIDE && bytes >= LINE && f->rows.count >= 16;
    if (can_transpose(f->rows, f->columns, size))
        transpose(*f, size);
    else if (stride == 0 && bytes >= SIDE)
        fill_columns(*f, size);
    else if (shuffles && stride == -size)
        gather_columns(*f, -1, size);
    else if (shuffles && stride == 2 * size)
        gather_columns(*f, 2, size);
    else if (shuffles && stride == 3 * size)
        gather_columns(*f, 3, size);
    else
        move_one_by_one(*f, size);
}

FOR_EACH_CPU static void move_strided(const face *f, int64_t size)
{
    switch (size) {
    case 1: move_strided_as(f, 1); break;
    case 2: move_strided_as(f, 2); break;
    case 4: move_strided_as(f, 4); break;
    case 8: move_strided_as(f, 8); break;
    default: move_strided_as(f, 16);
    }
}

static void move_face(face f, int64_t size)
{
    f.rows = ts_upwards(f.rows, &f.to, &f.from);
    if (f.rows.to == size && f.rows.from == size)
        copy_columns(&f, f.rows.count * size);
    else
        move_strided(&f, size);
}

void ts_move_line(char *to, const char *from, ts_box_axis axis, int64_t size)
{
    move_face((face){to, from, axis, {.count = 1}}, size);
}

/* The axis that goes with the rows: one that can be transposed with them, or else the longest. */
static int choose_columns(const ts_box *box, int rows)
{
    int longest = rows ? 0 : 1;
    for (int k = 0; k < box->rank; k++) {
        if (k == rows) continue;
        if (can_transpose(box->axes[rows], box->axes[k], box->size)) return k;
        if (box->axes[k].count > box->axes[longest].count) longest = k;
    }
    return longest;
}

static void move_faces(face f, const ts_box_axis *others, int count, int64_t size)
{
    if (count == 0) {
        move_face(f, size);
        return;
    }
    const ts_box_axis last = others[count - 1];
    for (int64_t i = 0; i < last.count; i++, f.to += last.to, f.from += last.from)
        move_faces(f, others, count - 1, size);
}

void ts_move_box(const ts_box *box)
{
    if (box->rank == 1) {
        ts_move_line(box->to, box->from, box->axes[0], box->size);
        return;
    }
    int rows = 0, count = 0;
    for (int k = 1; k < box->rank; k++)
        if (llabs(box->axes[k].to) < llabs(box->axes[rows].to)) rows = k;
    const int columns = choose_columns(box, rows);
    ts_box_axis others[TS_MAX_RANK];
    for (int k = 0; k < box->rank; k++)
        if (k != rows && k != columns) others[count++] = box->axes[k];
    move_faces((face){box->to, box->from, box->axes[rows], box->axes[columns]}, others, count,
               box->size);
}
