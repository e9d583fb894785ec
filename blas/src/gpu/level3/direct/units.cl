// What multiplies a block of UNIT_X lines by one of UNIT_Y lines, UNIT_DEPTH deep, among LANES items.
//
// Each lane gives X_TERMS and Y_TERMS terms, and keeps SUMS totals. A term is one number, or if
// PACKING > 1 a word of so many that follow each other along the depth. Every unit says where a
// lane's terms and totals lie, and defines `multiply_block`. All lanes' terms are spaced alike.

#if DOUBLE_UNIT
typedef f64 total;
#elif X_FORMAT == OF_I8
typedef i32 total;
#else
typedef real total;
#endif

#if PACKING > 1
typedef u32 term;
#else
typedef total term;
#endif

#define SUMS (UNIT_X * UNIT_Y / LANES)

typedef struct {
    u32 line, depth;
} Spot;

XPU_FN Spot spot(u32 line, u32 depth) {
    Spot it = {line, depth};
    return it;
}

XPU_FN Spot moved(Spot from, Spot by) { return spot(from.line + by.line, from.depth + by.depth); }

#if UNIT_Y == 8
XPU_FN u32 total_x(u32 lane, u32 i) { return lane / 4 + i / 2 * 8; }
XPU_FN u32 total_y(u32 lane, u32 i) { return lane % 4 * 2 + i % 2; }
#endif

#if PLAIN_UNIT
#define X_TERMS (2 * UNIT_DEPTH)
#define Y_TERMS (2 * UNIT_DEPTH)
XPU_FN Spot x_spot(u32 lane, u32 i) { return spot(lane / 4 + i % 2 * 8, i / 2); }
XPU_FN Spot y_spot(u32 lane, u32 i) { return spot(lane % 4 * 2 + i % 2, i / 2); }

XPU_FN void multiply_block(total* sums, const term* x, const term* y) {
    ALWAYS_UNROLL for (u32 i = 0; i < 4 * UNIT_DEPTH; i++) {
        term left = x[i / 4 * 2 + i / 2 % 2], right = y[i / 4 * 2 + i % 2];
#if X_FORMAT == OF_I8
        sums[i % 4] = (i32)((u32)sums[i % 4] + (u32)(left * right));
#else
        sums[i % 4] = left * right + sums[i % 4];
#endif
    }
}

#elif NVIDIA
#define X_TERMS 4
#define Y_TERMS 2
XPU_FN Spot x_spot(u32 lane, u32 i) {
    return spot(lane / 4 + i % 2 * 8, (lane % 4 + i / 2 * 4) * PACKING);
}
XPU_FN Spot y_spot(u32 lane, u32 i) { return spot(lane / 4, (lane % 4 + i * 4) * PACKING); }

#define MMA(shape, types, T, F)                                                                  \
    asm("mma.sync.aligned." shape ".row.col." types                                              \
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                       \
        : T(sums[0]), T(sums[1]), T(sums[2]), T(sums[3])                                         \
        : F(x[0]), F(x[1]), F(x[2]), F(x[3]), F(y[0]), F(y[1]))
#define MMA_8_BY_8(shape, types, T, F)                                                           \
    XPU_UNROLL for (u32 i = 0; i < 4; i++)                                                       \
        asm("mma.sync.aligned." shape ".row.col." types " {%0, %1}, {%2}, {%3}, {%0, %1};"       \
            : T(sums[i % 2 * 2]), T(sums[i % 2 * 2 + 1]) : F(x[i]), F(y[i / 2]))

XPU_FN void multiply_block(total* sums, const term* x, const term* y) {
#if DOUBLE_UNIT && NVIDIA >= 90
    MMA("m16n8k8", "f64.f64.f64.f64", "+d", "d");
#elif DOUBLE_UNIT
    MMA_8_BY_8("m8n8k4", "f64.f64.f64.f64", "+d", "d");
#elif X_FORMAT == OF_I8 && NVIDIA >= 80
    MMA("m16n8k32", "s32.s8.s8.s32", "+r", "r");
#elif X_FORMAT == OF_I8
    MMA_8_BY_8("m8n8k16", "s32.s8.s8.s32", "+r", "r");
#elif PACKING == 4
    MMA("m16n8k32", "f32." X_NAME "." Y_NAME ".f32", "+f", "r");
#elif NVIDIA >= 80
    MMA("m16n8k16", "f32." X_NAME "." Y_NAME ".f32", "+f", "r");
#else
    XPU_UNROLL for (u32 i = 0; i < 2; i++)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(x[2 * i]), "r"(x[2 * i + 1]), "r"(y[i]));
#endif
}

#else
// AMD's units: MFMA among 64 lanes, WMMA among 32. In RDNA 3 half the lanes repeat the others' terms.
#define X_TERMS (RDNA == 3 ? 8 : 16 * UNIT_DEPTH / PACKING / LANES)
#define Y_TERMS X_TERMS
XPU_FN Spot x_spot(u32 lane, u32 i) {
    return spot(lane % 16, (RDNA == 3 ? i : lane / 16 * X_TERMS + i) * PACKING);
}
XPU_FN Spot y_spot(u32 lane, u32 i) { return x_spot(lane, i); }
XPU_FN u32 total_x(u32 lane, u32 i) {
    return RDNA == 3 || DOUBLE_UNIT ? i * (LANES / 16) + lane / 16 : lane / 16 * SUMS + i;
}
XPU_FN u32 total_y(u32 lane, u32 i) { return lane % 16; }

#if PACKING == 1
typedef term Terms;
#elif X_FORMAT == OF_F16
typedef _Float16 Terms __attribute__((ext_vector_type(2 * X_TERMS)));
#else
typedef i16 Terms __attribute__((ext_vector_type(2 * X_TERMS)));
#endif
typedef total Totals __attribute__((ext_vector_type(SUMS)));

XPU_FN void multiply_block(total* sums, const term* x, const term* y) {
    Terms left, right;
    Totals totals;
    __builtin_memcpy(&left, x, sizeof left);
    __builtin_memcpy(&right, y, sizeof right);
    __builtin_memcpy(&totals, sums, sizeof totals);
#if RDNA
    totals = INSTRUCTION(left, right, totals);
#else
    totals = INSTRUCTION(left, right, totals, 0, 0, 0);
#endif
    __builtin_memcpy(sums, &totals, sizeof totals);
}
#endif
