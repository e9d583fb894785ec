// Any triangular system as a lower one: a BACKWARD system's unknowns are numbered from the end.

XPU_FN i32 position(KernelProfile p, i32 unknown) { return BACKWARD ? p.rows - 1 - unknown : unknown; }

// The number of diagonals under the main one.
XPU_FN i32 bandwidth(KernelProfile p) { return BACKWARD == TRANSPOSED ? p.bottom : -p.top; }

XPU_FN scalar coefficient(KernelProfile p, XPU_GLOBAL const stored* a, i32 row, i32 column) {
    i32 i = position(p, TRANSPOSED ? column : row), j = position(p, TRANSPOSED ? row : column);
    return conjugate_if(CONJUGATED, a[column_start(p, j) + i]);
}

// A coefficient under the diagonal, or zero where there is none.
XPU_FN scalar coupling(KernelProfile p, XPU_GLOBAL const stored* a, i32 row, i32 column) {
    bool exists = row < p.rows && (u32)(row - column - 1) < (u32)bandwidth(p);
    return exists ? coefficient(p, a, row, column) : from_real(0);
}

XPU_FN scalar pivot(KernelProfile p, XPU_GLOBAL const stored* a, i32 row) {
    return UNIT || row >= p.rows ? from_real(1) : coefficient(p, a, row, row);
}
