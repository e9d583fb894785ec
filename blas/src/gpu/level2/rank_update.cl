// a += alpha * x * transpose(y), and with TWO_TERMS its mirror image. An item updates STRIP adjacent
// columns in each of ROWS_EACH rows. In a group, 2^row_bits items lie along the rows.

#define X(index) conjugate_if(CONJUGATE_X, widen(AT(x, index)))
#define Y(index) conjugate_if(CONJUGATE_Y, widen(AT(y, index)))

ROOMY_KERNEL(GROUP, RESIDENT) rank_update(KernelProfile p, XPU_BUFFER(stored, a), scalar alpha, VECTOR(const stored, x),
                                          VECTOR(const stored, y), u32 row_bits) {
    XPU_BIND(stored, a); BIND_VECTOR(const stored, x); BIND_VECTOR(const stored, y);
    u32 height = ROWS_EACH << row_bits, tiles_down = (p.rows + height - 1) / height, item = xpu_item_x();
    i32 first_row = xpu_group_x() % tiles_down * height + (item & ((1u << row_bits) - 1));
    i32 left = (xpu_group_x() / tiles_down * (GROUP >> row_bits) + (item >> row_bits)) * STRIP;
    range touched = overlap(columns_of(p, first_row, first_row + height - 1), between(left, left + STRIP));
    if (touched.start == touched.end) return;
    a += column_start(p, left) + first_row;
#define ELEMENT(r, c) a[columns_apart(p, left, c) + (r << row_bits)]
    stored elements[ROWS_EACH][STRIP];
    u32 present[ROWS_EACH];
    XPU_UNROLL
    for (i32 r = 0; r < ROWS_EACH; r++) {
        i32 i = first_row + (r << row_bits);
        present[r] = bits_from(columns_of(p, i, i), left);
        XPU_UNROLL
        for (i32 c = 0; c < STRIP; c++) elements[r][c] = present[r] & 1u << c ? ELEMENT(r, c) : narrow(from_real(0));
    }
    XPU_UNROLL
    for (i32 r = 0; r < ROWS_EACH; r++) {
        i32 i = min(first_row + (r << row_bits), p.rows - 1);
        scalar factor = scale_by(alpha, X(i));
        scalar mirror_factor = TWO_TERMS ? conjugate_if(HERMITIAN, scale_by(alpha, Y(i))) : factor;
        XPU_UNROLL
        for (i32 c = 0; c < STRIP; c++) {
            i32 j = min(left + c, p.columns - 1);
            scalar sum = multiply_add(factor, Y(j), widen(elements[r][c]));
            if (TWO_TERMS) sum = multiply_add(mirror_factor, conjugate_if(HERMITIAN, X(j)), sum);
            elements[r][c] = narrow(HERMITIAN && i == j ? from_real(real_part(sum)) : sum);
        }
    }
    XPU_UNROLL
    for (i32 r = 0; r < ROWS_EACH; r++) {
        XPU_UNROLL
        for (i32 c = 0; c < STRIP; c++) {
            if (present[r] & 1u << c) ELEMENT(r, c) = elements[r][c];
        }
    }
}
