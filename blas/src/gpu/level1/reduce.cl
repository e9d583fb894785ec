// A reduction. Each kind defines a running `total`, its `identity`, the `term` of one element, how to
// `join` two totals, and the `outcome` that a complete one gives.

#if EXTREME
// The greatest key wins, and the least index among equals. A NaN wins only as the first element.
typedef struct {
    i64 index;
    real key;
} total;
#define INFINITE ((real)xpu_f32_from_bits(0x7f800000u))
XPU_FN total identity() { total t = {0, -INFINITE}; return t; }
XPU_FN total term(scalar x, scalar y, i64 index) {
    real key = SMALLEST ? -magnitude(x) : magnitude(x);
    total t = {index, key == key ? key : index == 0 ? INFINITE : -INFINITE};
    return t;
}
XPU_FN total join(total a, total b) { return b.key > a.key || (b.key == a.key && b.index < a.index) ? b : a; }
XPU_FN RESULT outcome(total t, i64 count, f32 addend) { return (RESULT)(t.index + (FROM_ONE && count > 0)); }

#elif NORM
// The squares are summed at three scales, and the one that stayed in range is used.
typedef struct {
    real plain, raised, lowered;
} total;
XPU_FN real square(real scale, scalar x) {
    real re = scale * real_part(x), im = scale * imaginary_part(x);
    return COMPLEX ? re * re + im * im : re * re;
}
XPU_FN total identity() { total t = {0, 0, 0}; return t; }
XPU_FN total term(scalar x, scalar y, i64 index) {
    total t = {square(1, x), square(UP, x), square(DOWN, x)};
    return t;
}
XPU_FN total join(total a, total b) {
    total t = {a.plain + b.plain, a.raised + b.raised, a.lowered + b.lowered};
    return t;
}
XPU_FN RESULT outcome(total t, i64 count, f32 addend) {
    if (isinf(t.plain)) return sqrt(t.lowered) * (1 / DOWN);
    return t.plain < LEAST_SAFE_SUM ? sqrt(t.raised) * (1 / UP) : sqrt(t.plain);
}

#elif IN_DOUBLE
typedef f64 total;
XPU_FN total identity() { return 0; }
XPU_FN total term(scalar x, scalar y, i64 index) { return (f64)x * (f64)y; }
XPU_FN total join(total a, total b) { return a + b; }
XPU_FN RESULT outcome(total t, i64 count, f32 addend) { return (RESULT)(t + addend); }

#else
typedef scalar total;
XPU_FN total identity() { return from_real(0); }
XPU_FN total term(scalar x, scalar y, i64 index) { return TERM; }
XPU_FN total join(total a, total b) { return add(a, b); }
XPU_FN RESULT outcome(total t, i64 count, f32 addend) { return OUTCOME; }
#endif

// The group's total, in its first item.
XPU_FN total join_group(total own, XPU_LOCAL total* totals) {
    u32 item = xpu_item_x();
    totals[item] = own;
    for (u32 width = GROUP / 2; width > 0; width /= 2) {
        xpu_barrier();
        if (item < width) totals[item] = own = join(own, totals[item + width]);
    }
    return own;
}

// Leaves each group's total in `partials` or, if there is one group, the result.
XPU_KERNEL(GROUP) reduce(i64 count, f32 addend, XPU_BUFFER(RESULT, result), XPU_BUFFER(total, partials),
                         VECTOR(const stored, x), VECTOR(const stored, y)) {
    XPU_BIND(RESULT, result); XPU_BIND(total, partials);
    BIND_VECTOR(const stored, x); BIND_VECTOR(const stored, y);
    XPU_SHARED total totals[GROUP];
    total own = identity();
    i64 chunks = count / CHUNK, start = (i64)xpu_group_x() * (GROUP * UNROLL) + xpu_item_x();
    for (; start < chunks; start += (i64)xpu_groups_x() * (GROUP * UNROLL)) {
        chunk xs[UNROLL], ys[UNROLL];
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            i64 i = start + u * GROUP < chunks ? start + u * GROUP : start;
            xs[u] = CHUNK_AT(x, i);
            ys[u] = xs[u];
            if (READS_Y) ys[u] = CHUNK_AT(y, i);
        }
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            i64 i = start + u * GROUP;
            XPU_UNROLL
            for (i32 e = 0; e < CHUNK; e++) {
                total next = join(own, term(widen(xs[u].element[e]), widen(ys[u].element[e]), i * CHUNK + e));
                if (i < chunks) own = next;
            }
        }
    }
    i64 rest = chunks * CHUNK + (i64)xpu_group_x() * GROUP + xpu_item_x();
    if (CHUNK > 1 && rest < count) own = join(own, term(widen(x[rest]), widen(y[rest]), rest));
    own = join_group(own, totals);
    if (xpu_item_x() == 0 && xpu_groups_x() == 1) *result = outcome(own, count, addend);
    if (xpu_item_x() == 0 && xpu_groups_x() > 1) partials[xpu_group_x()] = own;
}

XPU_KERNEL(GROUP) finish(i64 count, f32 addend, XPU_BUFFER(RESULT, result),
                         XPU_BUFFER(const total, partials), u32 groups) {
    XPU_BIND(RESULT, result); XPU_BIND(const total, partials);
    XPU_SHARED total totals[GROUP];
    total own = identity();
    for (u32 group = xpu_item_x(); group < groups; group += GROUP) own = join(own, partials[group]);
    own = join_group(own, totals);
    if (xpu_item_x() == 0) *result = outcome(own, count, addend);
}
