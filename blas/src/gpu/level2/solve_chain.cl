// A whole substitution in one launch. A group owns a block of DEPTH strips of 32 rows. Its warps remove
// the earlier strips' unknowns as those are posted; then its first warp solves the block and posts it.
// Blocks are handed out as groups start, so that a group waits only for groups that are running.

#define BLOCK (32 * DEPTH)
#define GROUP (BLOCK * SPREAD)
#define WORDS ((i32)sizeof(scalar) / 4)
// The 32 x 32 squares of the block's own triangle are numbered by rows.
#define SQUARE(down, across) ((down) * ((down) + 1) / 2 + (across))
#if DOUBLE
#define SMALLEST 2.3e-308
#else
#define SMALLEST 1.2e-38f
#endif

typedef struct XPU_ALIGN(16) {
    scalar of[4];
} quad;

typedef union {
    scalar value;
    u32 words[WORDS];
} parcel;

// Each word of an unknown travels with a mark in one store, so that it needs no fence. `mail` starts as
// zeros, and its first strip is the counter of blocks.
XPU_FN volatile XPU_GLOBAL u64* mailbox(XPU_GLOBAL u64* mail, i32 strip, i32 lane) {
    return mail + (i64)(strip + 1) * (32 * WORDS) + lane;
}

XPU_FN void post(volatile XPU_GLOBAL u64* box, scalar value) {
    parcel sent;
    sent.value = value;
    XPU_UNROLL
    for (i32 w = 0; w < WORDS; w++) box[32 * w] = (u64)1 << 32 | sent.words[w];
}

XPU_FN scalar receive(volatile XPU_GLOBAL u64* box) {
    parcel got;
    for (;;) {
        u32 marks = 1;
        XPU_UNROLL
        for (i32 w = 0; w < WORDS; w++) {
            u64 word = box[32 * w];
            got.words[w] = (u32)word;
            marks &= (u32)(word >> 32);
        }
        if (marks) return got.value;
    }
}

// A lane gets a row of the square or, where rows are what is contiguous, a column.
XPU_FN void load_square(KernelProfile p, XPU_GLOBAL const stored* a, i32 top, i32 left, i32 lane, scalar* values) {
    i32 own = (TRANSPOSED ? left : top) + lane, first = TRANSPOSED ? top : left, j = position(p, first);
    range others = TRANSPOSED ? between(own + 1, min(own + 1 + bandwidth(p), p.rows))
                              : between(own - bandwidth(p), own < p.rows ? own : 0);
    u32 present = bits_from(others, first);
    a += column_start(p, j) + position(p, own);
    XPU_UNROLL
    for (i32 k = 0; k < 32; k++) {
        XPU_GLOBAL const stored* element = a + columns_apart(p, j, BACKWARD ? -k : k);
        values[k] = conjugate_if(CONJUGATED, present & 1u << k ? *element : from_real(0));
    }
}

XPU_FN bool is_normal(scalar z) { return magnitude(z) >= SMALLEST && magnitude(z) <= 1 / SMALLEST; }

XPU_FN scalar eliminate(quad row, scalar* known, i32 count, scalar rest) {
    XPU_UNROLL
    for (i32 k = 0; k < count; k++) rest = multiply_add(row.of[k], known[k], rest);
    return rest;
}

ROOMY_KERNEL(GROUP, 1) solve_chain(KernelProfile p, XPU_BUFFER(const stored, a), VECTOR(stored, x), XPU_BUFFER(u64, mail)) {
    XPU_BIND(const stored, a); BIND_VECTOR(stored, x); XPU_BIND(u64, mail);
    // The block's triangle, negated. Unless `is_delicate`, each row is divided by its pivot, which
    // takes the divisions off the chain of dependent steps.
    XPU_SHARED quad triangle[SQUARE(DEPTH, 0)][8][32];
    XPU_SHARED quad received[GROUP / 32][8];
    XPU_SHARED scalar reciprocals[BLOCK], removed[SPREAD][BLOCK];
    XPU_SHARED i32 ticket, is_delicate;
    i32 item = xpu_item_x(), lane = item % 32, warp = item / 32;
    if (item == 0) {
        ticket = xpu_atomic_add((XPU_GLOBAL i32*)mail, 1);
        is_delicate = bandwidth(p) == 0;
    }
    xpu_barrier();
    i32 block = ticket, top = block * BLOCK, row = top + item % BLOCK;

    scalar values[32];
    i32 down = 0;
    while (SQUARE(down + 1, 0) <= warp) down++;
    if (down < DEPTH) load_square(p, a, top + 32 * down, top + 32 * (warp - SQUARE(down, 0)), lane, values);
    // The right-hand side joins the sum last, so that small terms are not each rounded to its size.
    scalar sum = from_real(0), given = item < BLOCK && row < p.rows ? AT(x, position(p, row)) : from_real(0);
    if (item < BLOCK) {
        reciprocals[item] = divide(from_real(1), pivot(p, a, row));
        if (!is_normal(reciprocals[item])) is_delicate = 1;
    }
    xpu_barrier();
#define RECIPROCAL(k) reciprocals[32 * down + (TRANSPOSED ? k : lane)]
    if (!UNIT && down < DEPTH) {
        bool is_lost = false;
        XPU_UNROLL
        for (i32 k = 0; k < 32; k++) is_lost |= !is_zero(values[k]) && !is_normal(multiply(values[k], RECIPROCAL(k)));
        if (is_lost) is_delicate = 1;
    }
    xpu_barrier();
    if (down < DEPTH) {
        bool scaled = !UNIT && !is_delicate;
        XPU_UNROLL
        for (i32 k = 0; k < 32; k++) {
            i32 i = TRANSPOSED ? k : lane, j = TRANSPOSED ? lane : k;
            triangle[warp][j / 4][i].of[j % 4] = negate(scaled ? multiply(values[k], RECIPROCAL(k)) : values[k]);
        }
    }

    i32 first_strip = max(row - lane - bandwidth(p), 0) / 32;
    for (i32 strip = first_strip + warp / DEPTH; strip < block * DEPTH; strip += SPREAD) {
        load_square(p, a, row - lane, 32 * strip, lane, values);
        scalar unknown = receive(mailbox(mail, strip, lane));
        sync_warp();
#if TRANSPOSED
        XPU_UNROLL
        for (i32 k = 0; k < 32; k++) values[k] = multiply(values[k], unknown);
        sum = add(sum, fold(values, lane));
#else
        received[warp][lane / 4].of[lane % 4] = unknown;
        sync_warp();
        scalar sums[4] = {from_real(0), from_real(0), from_real(0), from_real(0)};
        XPU_UNROLL
        for (i32 q = 0; q < 8; q++) sums[q % 4] = eliminate(received[warp][q], values + 4 * q, 4, sums[q % 4]);
        sum = add(sum, add(add(sums[0], sums[1]), add(sums[2], sums[3])));
#endif
    }
    removed[warp / DEPTH][item % BLOCK] = add(sum, negate(given));
    xpu_barrier();
    if (warp > 0) return;

    scalar rest[DEPTH];
    bool scaled = !is_delicate;
    XPU_UNROLL
    for (i32 d = 0; d < DEPTH; d++) {
        rest[d] = removed[0][32 * d + lane];
        XPU_UNROLL
        for (i32 s = 1; s < SPREAD; s++) rest[d] = add(rest[d], removed[s][32 * d + lane]);
        rest[d] = negate(scaled && !UNIT ? multiply(rest[d], reciprocals[32 * d + lane]) : rest[d]);
    }
    XPU_UNROLL
    for (i32 d = 0; d < DEPTH; d++) {
        i32 own = top + 32 * d + lane;
        scalar solution = from_real(0);
        if (scaled) {
            // Every lane solves the same four unknowns, so that one exchange serves four steps.
            XPU_UNROLL
            for (i32 q = 0; q < 8; q++) {
                scalar known[4];
                XPU_UNROLL
                for (i32 k = 0; k < 4; k++) known[k] = shuffle_scalar(rest[d], 4 * q + k);
                XPU_UNROLL
                for (i32 k = 1; k < 4; k++) known[k] = eliminate(triangle[SQUARE(d, d)][q][4 * q + k], known, k, known[k]);
                XPU_UNROLL
                for (i32 e = d; e < DEPTH; e++) rest[e] = eliminate(triangle[SQUARE(e, d)][q][lane], known, 4, rest[e]);
                quad solved = {{known[0], known[1], known[2], known[3]}};
                if (lane == 0) received[d][q] = solved;
            }
            sync_warp();
            solution = received[d][lane / 4].of[lane % 4];
        } else {
            scalar diagonal = pivot(p, a, own);
            _Pragma("unroll 1")
            for (i32 k = 0; k < 32; k++) {
                scalar known = shuffle_scalar(UNIT ? rest[d] : divide(rest[d], diagonal), k);
                solution = lane == k ? known : solution;
                XPU_UNROLL
                for (i32 e = d; e < DEPTH; e++) {
                    if (32 * (e - d) + lane - k > bandwidth(p)) continue;
                    rest[e] = multiply_add(triangle[SQUARE(e, d)][k / 4][lane].of[k % 4], known, rest[e]);
                }
            }
        }
        post(mailbox(mail, block * DEPTH + d, lane), solution);
        if (own < p.rows) AT(x, position(p, own)) = solution;
    }
}
