// Solves a triangle of order up to ORDER by substitution.
//
// A team of 32 items takes ITEM_COLUMNS right-hand sides, and each item every 32nd row of them. For
// those rows it sums what the solved unknowns contribute; the right-hand side joins a sum last,
// which keeps the small terms from being rounded at its size. Each unknown goes from its item to
// the rest of the team, while the triangle passes through shared memory a panel at a time.

#define FORWARD ((A_FORM & LEADING) != 0)
#define DEEP ((A_FORM & DEPTH_ADJACENT) != 0)
#define BLOCKS (ORDER / 32)
// A panel has so many columns that each item fetches one run of each block of 32 rows.
#define PANEL (TEAMS * RUN)
#define PITCH (ORDER + DEEP)

// The `turn`th of `count` in the order of substitution.
XPU_FN u32 in_turn(u32 turn, u32 count) { return FORWARD ? turn : count - 1 - turn; }

// Division as two products, which is faster and, where the quotient is exact, gives it.
typedef struct {
    real scale;  // keeps the reciprocal of an extreme pivot in range
    scalar high, low;
} Divisor;

XPU_FN scalar fused(scalar x, scalar y, scalar z) {
#if COMPLEX
    return multiply_add(x, y, z);
#else
    return fma(x, y, z);
#endif
}

XPU_FN Divisor make_divisor(scalar pivot) {
#if DOUBLE
    const real extreme = 0x1p900, remedy = 0x1p200, almost_one = 1 - 0x1p-49;
#else
    const real extreme = 0x1p90f, remedy = 0x1p60f, almost_one = 1 - 0x1p-20f;
#endif
    Divisor by;
    real size = magnitude(pivot);
    by.scale = size < 1 / extreme ? remedy : size > extreme ? 1 / remedy : 1;
    pivot = scale_parts(by.scale, pivot);
    scalar reciprocal = divide(from_real(1), pivot);
    // Real parts then have one sign and are not zero, so that an infinity stays one.
    by.high = scale_parts(COMPLEX ? 1 : almost_one, reciprocal);
    by.low = multiply(fused(negate(pivot), by.high, from_real(1)), reciprocal);
    if (magnitude(by.low) != magnitude(by.low)) by.low = by.high;
    return by;
}

XPU_FN scalar quotient(scalar x, Divisor by) {
    if (A_FORM & UNIT) return x;
    x = scale_parts(by.scale, x);
    return fused(x, by.high, multiply(x, by.low));
}

// A choice that stays one: as a branch, it would hold up the instructions around it.
XPU_FN real either_real(bool first, real x, real y) {
#if !defined(XPU_CUDA) && !defined(XPU_PTX)
    return first ? x : y;
#elif DOUBLE
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.f64 %0, %0, %1, p; }"
        : "+d"(x) : "d"(y), "r"((u32)first));
    return x;
#else
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.f32 %0, %0, %1, p; }"
        : "+f"(x) : "f"(y), "r"((u32)first));
    return x;
#endif
}

XPU_FN scalar either(bool first, scalar x, scalar y) {
    return from_parts(either_real(first, real_part(x), real_part(y)),
                      either_real(first, imaginary_part(x), imaginary_part(y)));
}

// Gives the whole team the values of its item number `from`.
XPU_FN void broadcast(scalar* values, u32 from, XPU_LOCAL scalar* board) {
#ifdef XPU_SUBGROUP
    XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++) {
        union {
            scalar whole;
            u32 words[ELEMENT_BYTES / 4];
        } x = {values[j]};
        XPU_UNROLL for (u32 i = 0; i < ELEMENT_BYTES / 4; i++)
            x.words[i] = xpu_shuffle(x.words[i], xpu_item_x() % XPU_SUBGROUP / 32 * 32 + from);
        values[j] = x.whole;
    }
#else
    board += (from % 2 * TEAMS + xpu_item_x() / 32) * ITEM_COLUMNS;
    if (xpu_item_x() % 32 == from)
        XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++) board[j] = values[j];
    xpu_barrier();
    XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++) values[j] = board[j];
#endif
}

XPU_FN u32 run_row(void) { return DEEP ? xpu_item_x() / TEAMS : xpu_item_x() * RUN % 32; }
XPU_FN u32 run_column(void) { return DEEP ? xpu_item_x() % TEAMS * RUN : xpu_item_x() * RUN / 32; }

// Fetches a run from each of the `left - 1` whole blocks after the one at `square.data`.
XPU_FN void fetch_later(Operand square, bool aligned, u32 left, scalar* runs) {
    const u32 tall = DEEP ? 1 : RUN;
    square.aligned = aligned;
    XPU_UNROLL for (u32 later = 1; later < BLOCKS; later++) {
        square.data += (FORWARD ? 32 : -32) * (i64)(DEEP ? square.ld : 1);
        if (later < left)
            fetch_general(square, square.form, 0, 0, tall, RUN / tall, runs + later * RUN);
    }
}

// Fetches the panel at column `start`: its block on the diagonal, and the later ones in order.
XPU_FN void fetch_panel(Operand triangle, u32 start, scalar* runs) {
    const u32 tall = DEEP ? 1 : RUN, row = start / 32 * 32 + run_row();
    const u32 column = start + run_column();
    fetch_each(triangle, row, column, tall, RUN / tall, runs);
    Operand square = triangle;
    square.form &= ~(TRIANGULAR | UNIT);
    if (triangle.lines % 32 == 0) {
        u32 left = FORWARD ? triangle.lines / 32 - start / 32 : start / 32 + 1;
        square.data += position(A_FORM, square.ld, row, column);
        if (triangle.aligned) fetch_later(square, true, left, runs);
        else fetch_later(square, false, left, runs);
    } else {
        XPU_UNROLL for (u32 later = 1; later < BLOCKS; later++)
            fetch_each(square, FORWARD ? row + later * 32 : row - later * 32, column, tall,
                       RUN / tall, runs + later * RUN);
    }
}

// A block of 32 rows on its way to being solved.
typedef struct {
    Divisor by;
    scalar side[ITEM_COLUMNS];
} Block;

// Solves `count` unknowns of a panel that starts at item `first`, and adds their part to the sums
// of `blocks` blocks, a constant.
XPU_FN void eliminate(const XPU_LOCAL scalar* panel, XPU_LOCAL scalar* board, u32 first, u32 count,
                      u32 blocks, Block block, scalar* sums) {
    u32 lane = xpu_item_x() % 32;
    NEVER_UNROLL for (u32 done = 0; done < count; done += 4) {
        XPU_UNROLL for (u32 step = 0; step < smaller(4, PANEL); step++) {
            u32 l = in_turn(done + step, count), from = first + l;
            scalar x[ITEM_COLUMNS];
            XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
                x[j] = quotient(add(block.side[j], sums[j]), block.by);
            broadcast(x, from, board);
            XPU_UNROLL for (u32 later = 0; later < blocks; later++) {
                scalar factor = negate(panel[l * PITCH + later * 32 + lane]);
                scalar* sum = sums + later * ITEM_COLUMNS;
                XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++) {
                    scalar more = multiply_add(factor, x[j], sum[j]);
                    sum[j] = later ? more : either(FORWARD ? lane > from : lane < from, more, sum[j]);
                }
            }
        }
    }
}

// Stores a row's unknowns, in whole runs where they are neighbours in memory.
XPU_FN void store_unknowns(XPU_GLOBAL stored* b, Operand sides, u32 row, u32 column,
                           const scalar* x) {
    b += position(B_FORM, sides.ld, row, column);
    if (B_FORM & DEPTH_ADJACENT && ITEM_COLUMNS % RUN == 0 && sides.aligned &&
        is_in_memory(sides, row, column + ITEM_COLUMNS - 1)) {
        XPU_UNROLL for (u32 i = 0; i < ITEM_COLUMNS / RUN; i++) {
            Run run;
            XPU_UNROLL for (u32 e = 0; e < RUN; e++) run.at[e] = x[i * RUN + e];
            ((XPU_GLOBAL Bits*)b)[i] = run.bits;
        }
        return;
    }
    XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
        if (is_in_memory(sides, row, column + j)) b[position(B_FORM, sides.ld, 0, j)] = x[j];
}

XPU_KERNEL(32 * TEAMS) solve(System s, XPU_BUFFER(const stored, a), XPU_BUFFER(const u64, a_table),
                             XPU_BUFFER(stored, b), XPU_BUFFER(const u64, b_table)) {
    XPU_BIND(const stored, a);
    XPU_BIND(const u64, a_table);
    XPU_BIND(stored, b);
    XPU_BIND(const u64, b_table);
    XPU_SHARED scalar XPU_ALIGN(16) panel[PANEL * PITCH];
    XPU_SHARED scalar board[2 * TEAMS * ITEM_COLUMNS];

    u32 across = ceiling_divide(s.columns, TEAMS * ITEM_COLUMNS), lane = xpu_item_x() % 32;
    u32 item = s.first_item + xpu_group_x() / across;
    u32 column = (xpu_group_x() % across * TEAMS + xpu_item_x() / 32) * ITEM_COLUMNS;
    b += item_offset(s.b, B_TABLED, b_table, item);
    Operand triangle = make_operand(a + item_offset(s.a, A_TABLED, a_table, item), s.a.ld, A_FORM,
                                    s.order, s.order);
    Operand sides = make_operand(b, s.b.ld, B_FORM, s.order, s.columns);

    // The sums start at the block in hand. Everything is fetched a step before it is needed.
    scalar sums[BLOCKS * ITEM_COLUMNS], runs[BLOCKS * RUN], next_side[ITEM_COLUMNS];
    XPU_UNROLL for (u32 i = 0; i < BLOCKS * ITEM_COLUMNS; i++) sums[i] = from_real(0);
    XPU_UNROLL for (u32 i = 0; i < BLOCKS * RUN; i++) runs[i] = from_real(0);
    const u32 padded = ceiling_divide(s.order, 32) * 32;
    u32 start = in_turn(0, padded / PANEL) * PANEL, row = start / 32 * 32 + lane;
    fetch_panel(triangle, start, runs);
    fetch_each(sides, row, column, 1, ITEM_COLUMNS, next_side);
    scalar next_pivot = fetch_one(triangle, row, row);

    // Code that runs only once waits for its instructions, so the blocks share theirs.
    NEVER_UNROLL for (u32 left = padded / 32; left > 0; left--) {
        Block block;
        block.by = make_divisor(row < s.order ? next_pivot : from_real(1));
        XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
            block.side[j] = scale_by(from_parts(s.alpha[0], s.alpha[1]), next_side[j]);
        u32 next_row = FORWARD ? row + 32 : row - 32;
        if (B_FORM & DEPTH_ADJACENT && left > 1)
            fetch_patch(sides, next_row, column, 1, ITEM_COLUMNS, next_side);
        else if (!(B_FORM & DEPTH_ADJACENT))
            fetch_each(sides, next_row, column, 1, ITEM_COLUMNS, next_side);
        next_pivot = fetch_one(triangle, next_row, next_row);

        NEVER_UNROLL for (u32 part = 0; part < 32 / PANEL; part++) {
            XPU_LOCAL scalar* own = panel + run_column() * PITCH + run_row();
            xpu_barrier();
            XPU_UNROLL for (u32 i = 0; i < BLOCKS * RUN; i++)
                own[i / RUN * 32 + i % RUN * (DEEP ? PITCH : 1)] = runs[i];
            xpu_barrier();
            u32 next = FORWARD ? start + PANEL : start - PANEL, first = start % 32;
            if (next < padded) fetch_panel(triangle, next, runs);

            u32 count = start < s.order ? smaller(PANEL, (s.order - start + 3) / 4 * 4) : 0;
#define ELIMINATE(blocks) eliminate(panel, board, first, count, blocks, block, sums)
#if BLOCKS >= 4
            if (left <= BLOCKS / 4) ELIMINATE(BLOCKS / 4);
            else if (left <= BLOCKS / 2) ELIMINATE(BLOCKS / 2);
            else if (left <= BLOCKS / 4 * 3) ELIMINATE(BLOCKS / 4 * 3);
            else ELIMINATE(BLOCKS);
#else
            ELIMINATE(BLOCKS);
#endif
            start = next;
        }
        XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
            block.side[j] = quotient(add(block.side[j], sums[j]), block.by);
        store_unknowns(b, sides, row, column, block.side);
        XPU_UNROLL for (u32 i = ITEM_COLUMNS; i < BLOCKS * ITEM_COLUMNS; i++)
            sums[i - ITEM_COLUMNS] = sums[i];
        row = next_row;
    }
}
