// One stage of a warp's strips on the 16-bit tensor cores, through mma.sync.

XPU_FN void mma(f32* sums, const u32* column, const u32* row) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(column[0]), "r"(column[1]), "r"(column[2]), "r"(column[3]), "r"(row[0]), "r"(row[1]));
}

XPU_FN void multiply_stage(const XPU_LOCAL uint4* rows, const XPU_LOCAL uint4* columns, f32* sums) {
    u32 lane = xpu_item_x() % 32, column[WARP_STRIPS][4][4], row[8];
    XPU_UNROLL for (u32 j = 0; j < WARP_STRIPS; j++)
        XPU_UNROLL for (u32 step = 0; step < 4; step++)
            load_matrices(shared_address(columns + (j * 16 + lane % 16) * 8 +
                                         ((2 * step + lane / 16) ^ lane % 8)),
                          column[j][step]);
    XPU_UNROLL for (u32 i = 0; i < 8; i++) {
        XPU_UNROLL for (u32 part = 0; part < 2; part++)
            load_matrices(
                shared_address(rows + (i * 8 + lane % 8) * 8 + ((4 * part + lane / 8) ^ lane % 8)),
                row + 4 * part);
        XPU_UNROLL for (u32 j = 0; j < WARP_STRIPS; j++) {
#if SPLIT
            // The tensor cores round towards zero, so they sum only one stage, small pieces first.
            f32 partial[4] = {0, 0, 0, 0};
            XPU_UNROLL for (u32 step = 0; step < 4; step++)
                mma(partial, column[j][step], row + 2 * (step ^ 2));
            XPU_UNROLL for (u32 step = 0; step < 2; step++)
                mma(partial, column[j][step], row + 2 * step);
            XPU_UNROLL for (u32 e = 0; e < 4; e++) sums[32 * j + 4 * i + e] += partial[e];
#else
            XPU_UNROLL for (u32 step = 0; step < 4; step++)
                mma(sums + 32 * j + 4 * i, column[j][step], row + 2 * step);
#endif
        }
    }
}
