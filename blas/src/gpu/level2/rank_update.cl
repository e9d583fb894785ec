// a += alpha * x * transpose(y), and with TWO_TERMS its mirror image. An item updates STRIP adjacent
// elements of one row; a group has 2^row_bits rows.

XPU_KERNEL(GROUP) rank_update(profile p, XPU_BUFFER(stored, a), scalar alpha, VECTOR(const stored, x),
                              VECTOR(const stored, y), u32 row_bits) {
    XPU_BIND(stored, a); BIND_VECTOR(const stored, x); BIND_VECTOR(const stored, y);
    u32 tiles_down = ((p.rows - 1) >> row_bits) + 1, item = xpu_item_x();
    i32 i = (xpu_group_x() % tiles_down << row_bits) + (item & ((1u << row_bits) - 1));
    i32 left = (xpu_group_x() / tiles_down * (GROUP >> row_bits) + (item >> row_bits)) * STRIP;
    range columns = overlap(columns_of(p, i, i), between(left, left + STRIP));
    if (columns.start == columns.end) return;
    stored elements[STRIP];
    XPU_UNROLL
    for (i32 c = 0; c < STRIP; c++) {
        elements[c] = holds(columns, left + c) ? a[column_start(p, left + c) + i] : narrow(from_real(0));
    }
#define X(index) conjugate_if(CONJUGATE_X, widen(AT(x, index)))
#define Y(index) conjugate_if(CONJUGATE_Y, widen(AT(y, index)))
    scalar factor = multiply(alpha, X(i));
    scalar mirror_factor = TWO_TERMS ? conjugate_if(HERMITIAN, multiply(alpha, Y(i))) : factor;
    XPU_UNROLL
    for (i32 c = 0; c < STRIP; c++) {
        i32 j = min(left + c, p.columns - 1);
        scalar sum = multiply_add(factor, Y(j), widen(elements[c]));
        if (TWO_TERMS) sum = multiply_add(mirror_factor, conjugate_if(HERMITIAN, X(j)), sum);
        elements[c] = narrow(HERMITIAN && i == j ? from_real(real_part(sum)) : sum);
    }
    XPU_UNROLL
    for (i32 c = 0; c < STRIP; c++) {
        if (holds(columns, left + c)) a[column_start(p, left + c) + i] = elements[c];
    }
}
