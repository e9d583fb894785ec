// What every kernel of a product shares: its arguments, its jobs and how a sum becomes a result.
//
// A job is one slice of the depth of one item of the batch. With more than one slice (SLICED), `c`
// is scratch memory that takes the raw sums, and `gather` adds them up. A kernel that JOINS adds
// them up itself.

// The elements of the result and of the bias are `kept`.
#if C_F16
typedef f16 kept;
#define widen_kept xpu_f16_to_f32
#define keep xpu_f32_to_f16
#elif C_BF16
typedef bf16 kept;
#define widen_kept xpu_bf16_to_f32
#define keep xpu_f32_to_bf16
#elif C_MIXED
typedef scalar kept;
#define widen_kept
#define keep
#else
typedef stored kept;
#define widen_kept widen
#define keep narrow
#endif

#if SLICED
typedef scalar result;
#else
typedef kept result;
#endif

XPU_FN result no_result() {
    result zero = {0};
    return zero;
}

#define FACTOR_PARAMETERS                                                                       \
    XPU_BUFFER(const stored, a), XPU_BUFFER(const u64, a_table), XPU_BUFFER(const stored, b), \
        XPU_BUFFER(const u64, b_table)
#define BIND_FACTORS              \
    XPU_BIND(const stored, a);   \
    XPU_BIND(const u64, a_table); \
    XPU_BIND(const stored, b);   \
    XPU_BIND(const u64, b_table)
#define RESULT_PARAMETERS XPU_BUFFER(result, c), XPU_BUFFER(const u64, c_table), XPU_BUFFER(const kept, bias)
#define BIND_RESULT               \
    XPU_BIND(result, c);          \
    XPU_BIND(const u64, c_table); \
    XPU_BIND(const kept, bias)

// Whether the integer units have computed the product already. `table` is the result's or `a`'s.
XPU_FN bool is_called_off(const XPU_GLOBAL u64* table) { return CONDITIONAL && !*table; }

#if JOINS
#define HAS_SLICES (p.slices > 1)
#else
#define HAS_SLICES SLICED
#endif

XPU_FN u32 job_item(Problem p, u32 job) { return p.first_item + (HAS_SLICES ? job / p.slices : job); }

XPU_FN Span job_depths(Problem p, u32 job) {
    u32 begin = HAS_SLICES ? job % p.slices * p.slice_depth : 0;
    Span depths = {begin, HAS_SLICES ? smaller(begin + p.slice_depth, p.depth) : p.depth};
    return depths;
}

XPU_FN Span tile_depths(Problem p, u32 job, u32 row, u32 rows, u32 column, u32 columns) {
    return nonzero_depths(B_FORM, column, columns,
                          nonzero_depths(A_FORM, row, rows, job_depths(p, job)));
}

XPU_FN Operand left_factor(Problem p, const XPU_GLOBAL stored* a, const XPU_GLOBAL u64* table,
                           u32 job) {
    u64 offset = item_offset(p.a, A_TABLED, table, job_item(p, job));
    return make_operand(a + offset, p.a.ld, A_FORM, p.bottom, job_depths(p, job).end);
}

XPU_FN Operand right_factor(Problem p, const XPU_GLOBAL stored* b, const XPU_GLOBAL u64* table,
                            u32 job) {
    u64 offset = item_offset(p.b, B_TABLED, table, job_item(p, job));
    return make_operand(b + offset, p.b.ld, B_FORM, p.right, job_depths(p, job).end);
}

typedef struct {
    XPU_GLOBAL result* data;
    const XPU_GLOBAL kept* bias;
    u64 ld;
    u32 rows, columns;
    scalar alpha, beta;
    bool reads;  // whether the old results matter
    u32 item;
} Output;

XPU_FN Output job_output(Problem p, XPU_GLOBAL result* c, const XPU_GLOBAL u64* table,
                         const XPU_GLOBAL kept* bias, u32 job) {
    u64 offset = SLICED ? p.c.offset + job * p.c.stride
                        : item_offset(p.c, C_TABLED, table, job_item(p, job));
    Output out = {c + offset,
                  bias + p.bias_offset,
                  p.c.ld,
                  p.bottom,
                  p.right,
                  from_parts(p.alpha[0], p.alpha[1]),
                  from_parts(p.beta[0], p.beta[1]),
                  !SLICED && (p.beta[0] != 0 || p.beta[1] != 0 || FUNCTION_READS),
                  job_item(p, job)};
    return out;
}

// Whether some, or all, of a block of the result is to be written.
XPU_FN bool writes_any(Output out, u32 row, u32 rows, u32 column, u32 columns) {
    return row < out.rows && column < out.columns && (!C_LOWER || row + rows > column) &&
           (!C_UPPER || column + columns > row);
}

XPU_FN bool writes_all(Output out, u32 row, u32 rows, u32 column, u32 columns) {
    return row + rows <= out.rows && column + columns <= out.columns &&
           (!C_LOWER || row + 1 >= column + columns) && (!C_UPPER || column + 1 >= row + rows);
}

XPU_FN bool writes(Output out, u32 row, u32 column) { return writes_all(out, row, 1, column, 1); }

// The new result from its sum and, if `out.reads`, the old one.
XPU_FN result finish(Output out, u32 row, u32 column, scalar sum, result old) {
#if SLICED
    return sum;
#else
    bool real_diagonal = C_HERMITIAN && row == column;
    scalar total = scale_by(out.alpha, sum);
    scalar before = real_diagonal ? from_real(real_part(widen_kept(old))) : widen_kept(old);
    if (FUNCTION_READS ? !is_zero(out.beta) : out.reads) total = add(total, scale_by(out.beta, before));
    if (real_diagonal) total = from_real(real_part(total));
    if (ROW_BIAS || COLUMN_BIAS) total = add(total, widen_kept(out.bias[ROW_BIAS ? row : column]));
    if (RELU && (INTEGER ? (i32)real_part(total) < 0 : real_part(total) < 0)) total = from_real(0);
#if FUNCTION
    total = xpu_epilogue_fn(total, FUNCTION_TURNED ? column : row, FUNCTION_TURNED ? row : column,
                            out.item, before);
#endif
    return keep(total);
#endif
}

// Asks NVIDIA's cache for a block of old results, if they matter. `sharers` items divide the work.
#if defined(XPU_CUDA) || defined(XPU_PTX)
XPU_FN void prefetch_results(Output out, u32 row, u32 rows, u32 column, u32 columns, u32 own, u32 sharers) {
    const u32 each = 128 / RESULT_BYTES, lines = ceiling_divide(rows, each);
    NEVER_UNROLL for (u32 i = own; out.reads && i < lines * columns; i += sharers) {
        u32 down = row + i % lines * each, across = column + i / lines;
        if (writes(out, down, across))
            asm volatile("prefetch.global.L2 [%0];" :: "l"((u64)(out.data + across * out.ld + down)));
    }
}
#endif

// Stores up to 8 sums that are neighbours in a column. `rows` is a constant that divides `row`.
XPU_FN void store_column(Output out, u32 row, u32 rows, u32 column, const scalar* sums) {
    XPU_GLOBAL result* first = out.data + column * out.ld + row;
#if !SLICED && !C_MIXED
    if (rows % RUN == 0 && writes_all(out, row, rows, column, 1) && is_aligned(first, 0, 16)) {
        XPU_UNROLL for (u32 i = 0; i < rows / RUN; i++) {
            Run run;
            XPU_UNROLL for (u32 e = 0; e < RUN; e++) run.at[e] = narrow(from_real(0));
            if (out.reads) run.bits = ((XPU_GLOBAL Bits*)first)[i];
            XPU_UNROLL for (u32 e = 0; e < RUN; e++)
                run.at[e] = finish(out, row + i * RUN + e, column, sums[i * RUN + e], run.at[e]);
            ((XPU_GLOBAL Bits*)first)[i] = run.bits;
        }
        return;
    }
#endif
    result old[8] = {0};
    XPU_UNROLL for (u32 i = 0; i < rows; i++)
        if (out.reads && writes(out, row + i, column)) old[i] = first[i];
    XPU_UNROLL for (u32 i = 0; i < rows; i++)
        if (writes(out, row + i, column)) first[i] = finish(out, row + i, column, sums[i], old[i]);
}

// The tensor cores leave a strip of the result unwritten, and say so in its gate, when plain
// arithmetic must compute it. A strip is 64 real numbers of each of 16 columns.
#define STRIP_ROWS (64 / PARTS)
#define STRIP_COLUMNS 16

// `ticket` becomes the launch's own if any gate opens. A stale match only costs a look at the
// gates.
typedef struct {
    u32 ticket;  // followed by a byte for each strip
} Gates;

XPU_FN XPU_GLOBAL u8* gate(XPU_GLOBAL Gates* gates, Problem p, u32 job, u32 row, u32 column) {
    u32 down = ceiling_divide(p.bottom - p.top, STRIP_ROWS),
        across = ceiling_divide(p.right - p.left, STRIP_COLUMNS);
    return (XPU_GLOBAL u8*)(gates + 1) +
           ((u64)job * across + (column - p.left) / STRIP_COLUMNS) * down +
           (row - p.top) / STRIP_ROWS;
}

typedef struct {
    u32 job, row, column;
} Tile;

// The row of a triangle, counted row by row, that has its element number `index`.
XPU_FN u32 triangular_root(u32 index) {
    u32 row = (u32)((sqrt(8.0f * index + 1.0f) - 1.0f) * 0.5f);
    return row - (row * (row + 1) / 2 > index) + ((row + 1) * (row + 2) / 2 <= index);
}

// Tile number `index` of all the jobs' tiles of `rows` by `columns`, in an order that keeps the
// factors in cache and starts with the longest tiles. The host counts them in the same way.
XPU_FN Tile tile_at(Problem p, u32 index, u32 rows, u32 columns) {
    u32 down = ceiling_divide(p.bottom - p.top, rows),
        across = ceiling_divide(p.right - p.left, columns);
    // Of a triangle it takes only the squares that meet it, each of `stacked` tiles.
    bool folded = (C_LOWER || C_UPPER) && rows <= columns && p.top == p.left && p.bottom == p.right;
    u32 stacked = larger(columns / rows, 1);
    u32 count = folded ? across * (across + 1) / 2 * stacked : down * across;
    u32 job = index / count, i, j;
    index -= job * count;
    if (folded) {
        u32 layer = index % stacked;
        index /= stacked;
        // Bands of eight: first their rectangle, then their corner on the diagonal.
        u32 first = triangular_root(index) / 8 * 8, height = smaller(8, across - first);
        index -= first * (first + 1) / 2;
        u32 outer = first + index % height, inner = index / height;
        if (inner >= first) {
            index -= first * height;
            u32 row = triangular_root(index);
            outer = first + row;
            inner = first + index - row * (row + 1) / 2;
        }
        i = (C_LOWER ? outer : inner) * stacked + layer;
        j = C_LOWER ? inner : outer;
    } else if (A_FORM & TRIANGULAR) {
        i = A_FORM & LEADING ? down - 1 - index / across : index / across;
        j = index % across;
    } else if (B_FORM & TRIANGULAR) {
        i = index % down;
        j = B_FORM & LEADING ? across - 1 - index / down : index / down;
    } else {
        u32 band = 2048 / columns, first = index / (band * down) * band,
            width = smaller(band, across - first);
        i = (index - first * down) / width;
        j = first + (index - first * down) % width;
    }
    Tile tile = {job, p.top + i * rows, p.left + j * columns};
    return tile;
}
