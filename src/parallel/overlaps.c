/* A view lies in a box: the span of its addresses, and of those modulo each of a few strides. For a
 * part of a matrix these are its columns and its rows. A tree of boxes finds the pairs that may
 * overlap, and an equation in the indices decides. */
#include "parallel/overlaps.h"

#include <stdlib.h>

#include "parallel/diophantine.h"

enum { SIDES = 6, LEAF = 4, TESTS_A_VIEW = 64, TESTS_ANYWAY = 4096 };

typedef struct span {
    int64_t low, high;
} span;

static int64_t element_bytes(const ts_array *a)
{
    return (int64_t)ts_dtype_size(a->dtype);
}

static span bytes_of(const ts_array *a)
{
    span s = {a->offset, a->offset};
    for (int axis = 0; axis < a->rank; axis++)
        *(a->strides[axis] < 0 ? &s.low : &s.high) += a->strides[axis] * (a->shape[axis] - 1);
    return (span){s.low * element_bytes(a), (s.high + 1) * element_bytes(a) - 1};
}

static bool spans_meet(span a, span b)
{
    return a.low <= b.high && b.low <= a.high;
}

static void add_address(ts_equation *e, const ts_array *a, double scale)
{
    e->constant += scale * (double)a->offset;
    for (int axis = 0; axis < a->rank; axis++)
        ts_equation_add(e, scale * (double)a->strides[axis], 0, (double)(a->shape[axis] - 1));
}

bool ts_views_overlap(const ts_array *a, const ts_array *b)
{
    if (a->storage != b->storage || ts_array_count(a) == 0 || ts_array_count(b) == 0 ||
        !spans_meet(bytes_of(a), bytes_of(b)))
        return false;
    if (element_bytes(a) != element_bytes(b)) return true;
    ts_equation e = {0};
    add_address(&e, a, 1);
    add_address(&e, b, -1);
    return ts_equation_may_hold(&e);
}

typedef struct box {
    span sides[SIDES];
} box;

typedef struct item {
    box box;
    const ts_used_view *used;
} item;

/* The tree's nodes are in preorder, so the first child follows its parent. */
typedef struct node {
    box box;
    int64_t first, end, after; /* its items, and the node after its subtree */
} node;

typedef struct tree {
    int sides;
    int64_t moduli[SIDES]; /* from the second side on, in bytes */
    item *items;
    node *nodes;
    int64_t node_count;
} tree;

static void note_strides(tree *t, const ts_array *a)
{
    for (int axis = 0; axis < a->rank && t->sides < SIDES; axis++) {
        const int64_t modulus = llabs(a->strides[axis]) * element_bytes(a);
        bool known = a->shape[axis] == 1 || modulus <= element_bytes(a);
        for (int side = 1; side < t->sides; side++) known |= t->moduli[side] == modulus;
        if (!known) t->moduli[t->sides++] = modulus;
    }
}

static box box_of(const tree *t, const ts_array *a)
{
    box b = {{bytes_of(a)}};
    for (int side = 1; side < t->sides; side++) {
        const int64_t modulus = t->moduli[side], low = b.sides[0].low % modulus;
        int64_t high = low + element_bytes(a) - 1;
        for (int axis = 0; axis < a->rank; axis++)
            high += llabs(a->strides[axis]) * element_bytes(a) % modulus * (a->shape[axis] - 1);
        b.sides[side] = high < modulus ? (span){low, high} : (span){0, modulus - 1};
    }
    return b;
}

static bool boxes_meet(const tree *t, const box *a, const box *b)
{
    for (int side = 0; side < t->sides; side++)
        if (!spans_meet(a->sides[side], b->sides[side])) return false;
    return true;
}

/* Sets the node's box, and splits its items along the side on which they lie furthest apart for
 * their lengths. Returns where the second part starts. */
static int64_t divide(const tree *t, node *n)
{
    int best = 0;
    double best_spread = 0;
    int64_t cut = 0, middle = n->first;
    for (int side = 0; side < t->sides; side++) {
        span all = t->items[n->first].box.sides[side];
        int64_t last_start = all.low;
        double lengths = 0;
        for (int64_t i = n->first; i < n->end; i++) {
            const span s = t->items[i].box.sides[side];
            all = (span){s.low < all.low ? s.low : all.low, s.high > all.high ? s.high : all.high};
            if (s.low > last_start) last_start = s.low;
            lengths += (double)(s.high - s.low + 1);
        }
        n->box.sides[side] = all;
        const double spread = (double)(last_start - all.low) / lengths;
        if (spread <= best_spread) continue;
        best = side, best_spread = spread;
        cut = all.low + (last_start - all.low) / 2;
    }
    for (int64_t i = n->first; best_spread > 0 && i < n->end; i++) {
        if (t->items[i].box.sides[best].low > cut) continue;
        const item moved = t->items[i];
        t->items[i] = t->items[middle];
        t->items[middle++] = moved;
    }
    return best_spread > 0 ? middle : (n->first + n->end) / 2;
}

static void grow(tree *t, int64_t first, int64_t end)
{
    node *n = &t->nodes[t->node_count++];
    n->first = first, n->end = end;
    const int64_t middle = divide(t, n);
    if (end - first > LEAF) grow(t, first, middle), grow(t, middle, end);
    n->after = t->node_count;
}

static bool visit_neighbours(const tree *t, const item *own, int64_t *tests,
                             ts_overlap_visitor *visit, void *context)
{
    for (int64_t at = 0; at < t->node_count;) {
        const node *n = &t->nodes[at];
        const bool near = boxes_meet(t, &n->box, &own->box);
        at = near ? at + 1 : n->after;
        if (!near || n->end - n->first > LEAF) continue;
        for (const item *other = t->items + n->first; other < t->items + n->end; other++) {
            if (other == own || !boxes_meet(t, &other->box, &own->box)) continue;
            if (--*tests < 0) return false;
            if (other->used->written && other < own) continue; /* it has had its turn */
            if (ts_views_overlap(own->used->view, other->used->view) &&
                !visit(own->used->owner, other->used->owner, context))
                return false;
        }
    }
    return true;
}

bool ts_visit_overlaps(const ts_used_view *views, int64_t count, ts_overlap_visitor *visit,
                       void *context)
{
    bool any_written = false;
    for (int64_t i = 0; i < count; i++) any_written |= views[i].written;
    if (count < 2 || !any_written) return true;
    tree t = {1, .items = malloc((size_t)count * sizeof(item)),
              .nodes = malloc(2 * (size_t)count * sizeof(node))};
    bool complete = t.items && t.nodes;
    for (int64_t i = 0; i < count; i++) note_strides(&t, views[i].view);
    for (int64_t i = 0; complete && i < count; i++)
        t.items[i] = (item){box_of(&t, views[i].view), &views[i]};
    if (complete) grow(&t, 0, count);
    int64_t tests = TESTS_ANYWAY + TESTS_A_VIEW * count;
    for (int64_t i = 0; complete && i < count; i++)
        if (t.items[i].used->written)
            complete = visit_neighbours(&t, &t.items[i], &tests, visit, context);
    free(t.items), free(t.nodes);
    return complete;
}
