// One stage of a warp's strips on the f64 tensor cores.

XPU_FN void mma(f64* sums, const f64* column, const f64* row) {
#if WIDE_DOUBLES
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(column[0]), "d"(column[1]), "d"(column[2]), "d"(column[3]), "d"(row[0]), "d"(row[1]));
#else
    XPU_UNROLL for (u32 i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1]) : "d"(column[i]), "d"(row[i / 2]));
#endif
}

// This lane's element number `turn`, of four, in the `eighth`th eight lines. Any order of the depth
// will do if both factors have it; this one has no bank conflicts in either layout.
XPU_FN f64 fragment(const XPU_LOCAL uint4* lines, bool turned, u32 eighth, u32 turn) {
    u32 line = xpu_item_x() % 32 / 4, lane = xpu_item_x() % 4,
        depth = lane / 2 * 8 + (lane ^ turn) * 2 + lane % 2;
    u32 position = turned
                       ? eighth / 2 * 256 + (depth * 16 + ((eighth % 2 * 8 + line) ^ depth % 8 * 2))
                       : eighth * 128 + (line * 16 + (depth ^ line * 2));
    return ((const XPU_LOCAL f64*)lines)[position];
}

XPU_FN void multiply_stage(const XPU_LOCAL uint4* rows, const XPU_LOCAL uint4* columns, f64* sums) {
    XPU_UNROLL for (u32 turn = 0; turn < 4; turn += 2) {
        f64 column[WARP_STRIPS][4], row[2];
        XPU_UNROLL for (u32 j = 0; j < WARP_STRIPS; j++)
            XPU_UNROLL for (u32 e = 0; e < 4; e++)
                column[j][e] = fragment(columns, B_TURNED, 2 * j + e % 2, turn + e / 2);
        XPU_UNROLL for (u32 i = 0; i < 8; i++) {
            XPU_UNROLL for (u32 e = 0; e < 2; e++) row[e] = fragment(rows, A_TURNED, i, turn + e);
            XPU_UNROLL for (u32 j = 0; j < WARP_STRIPS; j++)
                mma(sums + 32 * j + 4 * i, column[j], row);
        }
    }
}
