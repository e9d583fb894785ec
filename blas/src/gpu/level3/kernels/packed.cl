// The layout in which the tensor cores take their factors.
//
// A packed factor is a series of stages. A stage holds 128 bytes of every line, in eight chunks
// whose order is permuted by the line's number, so that a tile of it is one contiguous copy and
// reads from shared memory without bank conflicts. Structure, transposition and edges are gone.
//
// A complex product is a real one of twice the rows and twice the depth: a row becomes the lines
// (re, -im) and (im, re), a column the line (re, im).
//
// With SPLIT, a line is scaled by a power of two that brings its largest element just under 2^15,
// and each element becomes the sum of two f16: chunks 0 to 3 have the high pieces, 4 to 7 the low.

#define STAGE_DEPTH (128 / ELEMENT_BYTES)

// A DIRECT factor is not packed: the copy engine brings it into the same layout, or, if its lines
// are neighbours in memory, into boxes of STAGE_DEPTH lines in which lines and depths change
// places.
#define A_TURNED (A_DIRECT && !(A_FORM & DEPTH_ADJACENT))
#define B_TURNED (B_DIRECT && !(B_FORM & DEPTH_ADJACENT))

// What decides whether the split sum of a row and a column can stand; see `strip_is_sound`.
typedef struct XPU_ALIGN(16) {
    f32 unscale;  // undoes the line's scaling
    f32 need;     // how large the sum of the products' sizes must be to hide the pieces' underflow
    f32 credit;   // the line's share of a lower bound on that sum, less `need`
    u32 only;     // the depth outside which it is zero, or one of these:
} Line;
#define SEVERAL 0xfffffffeu
#define NOT_FINITE 0xffffffffu

XPU_FN u64 stage_position(Packing k, u32 count, u32 job, u32 stage, u32 line) {
    return (((u64)job * k.stages + stage) * count + line) * 8;
}

XPU_FN const XPU_GLOBAL Line* row_lines(Problem p, Packing k, const XPU_GLOBAL uint4* scratch,
                                        u32 job, u32 row) {
    return (const XPU_GLOBAL Line*)(scratch + k.lines[0]) + (u64)job * (k.counts[0] / PARTS) +
           (row - p.top);
}

XPU_FN const XPU_GLOBAL Line* column_lines(Problem p, Packing k, const XPU_GLOBAL uint4* scratch,
                                           u32 job, u32 column) {
    return (const XPU_GLOBAL Line*)(scratch + k.lines[1]) + (u64)job * k.counts[1] +
           (column - p.left);
}

XPU_FN Span stage_span(Problem p, u32 job, Span depths) {
    u32 origin = job_depths(p, job).begin;
    Span stages = {(depths.begin - origin) / STAGE_DEPTH,
                   ceiling_divide(depths.end - origin, STAGE_DEPTH)};
    return stages;
}

XPU_FN u32 pair_of_halves(f32 low, f32 high) {
    u32 pair;
#if BF16
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#endif
    return pair;
}
