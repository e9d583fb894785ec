// One step of a substitution. Each group removes the block of unknowns before `first` from its rows,
// and the first group, whose rows start there, then solves for its own.

XPU_KERNEL(GROUP) solve_step(KernelProfile p, XPU_BUFFER(const stored, a), VECTOR(stored, x), i32 first) {
    XPU_BIND(const stored, a); BIND_VECTOR(stored, x);
    XPU_SHARED scalar before[GROUP], known[GROUP], triangle[GROUP * (GROUP - 1) / 2];
    i32 item = xpu_item_x(), row = first + xpu_group_x() * GROUP + item;
    scalar rest = row < p.rows ? AT(x, position(p, row)) : from_real(0);
    before[item] = first > 0 ? AT(x, position(p, first - GROUP + item)) : from_real(0);
    xpu_barrier();
    for (i32 k = max(row - first + GROUP - bandwidth(p), 0); first > 0 && k < GROUP; k++) {
        rest = multiply_add(negate(coupling(p, a, row, first - GROUP + k)), before[k], rest);
    }
    if (xpu_group_x() == 0) {
        XPU_LOCAL scalar* own = triangle + item * (item - 1) / 2;
        for (i32 k = 0; k < item; k++) own[k] = negate(coupling(p, a, row, first + k));
        scalar diagonal = pivot(p, a, row);
        for (i32 k = 0; k < GROUP; k++) {
            if (item == k) known[k] = rest = UNIT ? rest : divide(rest, diagonal);
            xpu_barrier();
            if (item > k && item - k <= bandwidth(p)) rest = multiply_add(own[k], known[k], rest);
        }
    }
    if (row < p.rows) AT(x, position(p, row)) = rest;
}
