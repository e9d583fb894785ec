// An element-wise operation. NEW_X and NEW_Y are expressions in the elements `x`, `y` and `w`, and in
// `alpha` and `beta` or their parts `h11`, `h12`, `h21` and `h22`.

XPU_FN void apply(Factors f, stored* old_x, stored* old_y, stored* old_w) {
    real h11 = f.alpha[0], h12 = f.alpha[1], h21 = f.beta[0], h22 = f.beta[1];
    scalar alpha = from_parts(h11, h12), beta = from_parts(h21, h22), none = from_real(0);
    scalar x = READS_X ? widen(*old_x) : none, y = READS_Y ? widen(*old_y) : none;
    scalar w = READS_W ? widen(*old_w) : none;
    *old_x = narrow(NEW_X);
    *old_y = narrow(NEW_Y);
}

#define APPLY_TO_ONE(x_at, y_at, w_at) {        \
    stored x_value, y_value, w_value;           \
    if (READS_X) x_value = x_at;                \
    if (READS_Y) y_value = y_at;                \
    if (READS_W) w_value = w_at;                \
    apply(f, &x_value, &y_value, &w_value);     \
    y_at = y_value;                             \
    if (WRITES_X) x_at = x_value;               \
}

XPU_KERNEL(GROUP) map(i64 count, i64 batch, Factors f, VECTOR(stored, x), STEP(x),
                      VECTOR(stored, y), STEP(y), VECTOR(const stored, w)) {
    BIND_VECTOR(stored, x); BIND_STEP(x);
    BIND_VECTOR(stored, y); BIND_STEP(y);
    BIND_VECTOR(const stored, w);
#if MODIFIED_ROTATION
    real flag = widen(w[0]);
    if (flag == -2) return;
    f.alpha[0] = flag == 0 ? 1 : widen(w[1]);
    f.beta[0] = flag > 0 ? -1 : widen(w[2]);
    f.alpha[1] = flag > 0 ? 1 : widen(w[3]);
    f.beta[1] = flag == 0 ? 1 : widen(w[4]);
#endif
    i64 first = (i64)xpu_group_x() * GROUP + xpu_item_x(), all_items = (i64)xpu_groups_x() * GROUP;
#if SEQUENTIAL
    for (i64 item = first; item < batch; item += all_items) {
        for (i64 i = 0; i < count; i++) {
            APPLY_TO_ONE(x[ITEM_OFFSET(x, item) + i * x_increment],
                         y[ITEM_OFFSET(y, item) + i * y_increment], AT(w, i))
        }
    }
#elif BATCHED
    for (i64 index = first; index < count * batch; index += all_items) {
        i64 item = index / count, i = index - item * count;
        APPLY_TO_ONE(x[ITEM_OFFSET(x, item) + i * x_increment],
                     y[ITEM_OFFSET(y, item) + i * y_increment], AT(w, i))
    }
#else
    i64 chunks = count / CHUNK, start = (i64)xpu_group_x() * (GROUP * UNROLL) + xpu_item_x();
    for (; start < chunks; start += all_items * UNROLL) {
        chunk xs[UNROLL], ys[UNROLL], ws[UNROLL];
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            i64 i = start + u * GROUP;
            if (READS_X && i < chunks) xs[u] = CHUNK_AT(x, i);
            if (READS_Y && i < chunks) ys[u] = CHUNK_AT(y, i);
            if (READS_W && i < chunks) ws[u] = CHUNK_AT(w, i);
        }
        XPU_UNROLL
        for (i32 u = 0; u < UNROLL; u++) {
            i64 i = start + u * GROUP;
            if (i >= chunks) continue;
            XPU_UNROLL
            for (i32 e = 0; e < CHUNK; e++) apply(f, &xs[u].element[e], &ys[u].element[e], &ws[u].element[e]);
            CHUNK_AT(y, i) = ys[u];
            if (WRITES_X) CHUNK_AT(x, i) = xs[u];
        }
    }
    i64 rest = chunks * CHUNK + first;
    if (CHUNK > 1 && rest < count) APPLY_TO_ONE(x[rest], y[rest], w[rest])
#endif
}
