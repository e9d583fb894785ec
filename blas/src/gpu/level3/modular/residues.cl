// What the kernels of a product by residues share.
//
// A plane is the product modulo one number. Its factors are a series of stages. A stage holds 128
// bytes of every line, in eight chunks whose order is permuted by the line's number, as the matrix
// units want them. Its results are bytes too, stored by columns. Of each 64 rows, byte `2i + e` of
// chunk `t` has row `8i + 2t + e`, which is how the units leave them in registers.

#define STAGE_DEPTH 128

typedef struct {
    u32 value;
    u32 reciprocal;  // 2^32 / value, rounded up
    u32 unbias;      // takes away what BIAS adds
    u32 worths[4];   // of each byte of the real part, then of the imaginary one
} Modulus;

XPU_CONSTANT Modulus moduli[PLANES] = {MODULI};

XPU_FN u32 high_product(u32 x, u32 y) { return (u32)((u64)x * y >> 32); }

// The residue of a sum, which is under 2^31.
XPU_FN u32 residue(u32 sum, u32 modulus, u32 reciprocal) {
    u32 rest = sum - high_product(sum, reciprocal) * modulus;
    return smaller(rest, rest + modulus);
}

XPU_FN u32 add_byte_products(u32 x, u32 y, u32 sum) {
#if __CUDA_ARCH__ >= 610 || XPU_PTX >= 61
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
#else
    for (u32 shift = 0; shift < 32; shift += 8) sum += (x >> shift & 255) * (y >> shift & 255);
#endif
    return sum;
}

typedef union {
    uint4 chunk;
    u32 words[4];
} Chunk;

// In chunks. `side` is 0 for the rows and 1 for the columns, and lines count from the window's first.
XPU_FN u64 line_position(Planes k, u32 side, u32 plane, u32 stage, u32 line) {
    return k.factors[side] + (((u64)plane * k.stages + stage) * k.counts[side] + line) * 8;
}

XPU_FN u64 result_position(Planes k, u32 plane, u32 row, u32 column) {
    return k.results + (((u64)plane * k.counts[1] + column) * k.counts[0] + row) / 16;
}

// The first row of word number `word` of a column of results. It has the next, and the two 8 later.
XPU_FN u32 row_of_word(u32 word) { return word / 16 * 64 + word % 4 * 16 + word / 4 % 4 * 2; }

// Whether the residues cannot keep the bound, so that the ordinary kernels compute the product.
XPU_FN bool is_given_up(const XPU_GLOBAL uint4* scratch) { return *(const XPU_GLOBAL u64*)scratch; }

XPU_FN bool is_wanted(Problem p, u32 row, u32 rows, u32 column, u32 columns) {
    Output out = {0, 0, 0, p.bottom, p.right};
    return writes_any(out, row, rows, column, columns);
}

// Stores a warp's strip of 64 rows by 16 columns, whose sums are as in `strip.cl`.
XPU_FN void store_residues(Problem p, Planes k, XPU_GLOBAL uint4* scratch, u32 plane, u32 row,
                           u32 column, const u32* sums) {
    const u32 lane = xpu_item_x() % 32;
    const u32 modulus = moduli[plane].value, reciprocal = moduli[plane].reciprocal;
    XPU_UNROLL for (u32 j = 0; j < 2; j++) {
        Chunk bytes;
        XPU_UNROLL for (u32 i = 0; i < 4; i++) bytes.words[i] = 0;
        XPU_UNROLL for (u32 i = 0; i < 16; i++)
            bytes.words[i / 4] += residue(sums[i / 2 * 4 + 2 * j + i % 2], modulus, reciprocal) << i % 4 * 8;
        u32 own = column - p.left + lane / 4 + 8 * j;
        scratch[result_position(k, plane, row - p.top, own) + lane % 4] = bytes.chunk;
    }
}
