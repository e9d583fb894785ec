// Solves a triangle of order up to ORDER by substitution.
//
// A team of 32 items takes ITEM_COLUMNS right-hand sides, and each item every 32nd row of them. For
// those rows it sums what the solved unknowns contribute; the right-hand side joins a sum last,
// which keeps the small terms from being rounded at its size.
//
// The triangle passes through shared memory a panel at a time. The panel's own rows go to a board,
// where one item for each right-hand side solves them with no exchange between the steps.

#define FORWARD ((A_FORM & LEADING) != 0)
#define DEEP ((A_FORM & DEPTH_ADJACENT) != 0)
#define BLOCKS (ORDER / 32)
// A panel has so many columns that each item fetches one run of each block of 32 rows.
#define PANEL (TEAMS * RUN)
#define PITCH (ORDER + DEEP)
#define COLUMNS (TEAMS * ITEM_COLUMNS)
#define BOARD_PITCH (COLUMNS + ITEM_COLUMNS)

typedef struct {
    Place a, b;
    u32 order, columns, first_item, unused;
    real alpha[16 / sizeof(real)];
} System;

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

// Turns one column of the board into its unknowns. `corner` is the panel's part on the diagonal.
XPU_FN void solve_corner(const XPU_LOCAL scalar* corner, const XPU_LOCAL Divisor* divisors,
                         XPU_LOCAL scalar* column) {
    scalar sums[PANEL];
    XPU_UNROLL for (u32 i = 0; i < PANEL; i++) sums[i] = from_real(0);
    XPU_UNROLL for (u32 step = 0; step < PANEL; step++) {
        const u32 l = in_turn(step, PANEL);
        scalar x = quotient(add(column[l * BOARD_PITCH], sums[l]), divisors[l]);
        column[l * BOARD_PITCH] = x;
        XPU_UNROLL for (u32 i = 0; i < PANEL; i++)
            if (FORWARD ? i > l : i < l)
                sums[i] = multiply_add(corner[l * PANEL + i], negate(x), sums[i]);
    }
}

// Adds the part of a panel's unknowns to the sums of `blocks` blocks, a constant.
XPU_FN void eliminate(const XPU_LOCAL scalar* panel, const XPU_LOCAL scalar* unknowns, u32 blocks,
                      scalar* sums) {
    NEVER_UNROLL for (u32 done = 0; done < PANEL; done += 4)
        XPU_UNROLL for (u32 step = 0; step < 4; step++) {
            const u32 l = done + step;
            scalar x[ITEM_COLUMNS];
            XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++) x[j] = unknowns[l * BOARD_PITCH + j];
            // In the block in hand, this spoils only the sums of rows that are solved.
            XPU_UNROLL for (u32 later = PANEL / 32; later < blocks; later++) {
                scalar factor = negate(panel[l * PITCH + later * 32]);
                scalar* sum = sums + later * ITEM_COLUMNS;
                XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
                    sum[j] = multiply_add(factor, x[j], sum[j]);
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
    XPU_SHARED scalar XPU_ALIGN(16) corner[PANEL * PANEL];
    XPU_SHARED scalar XPU_ALIGN(16) board[PANEL * BOARD_PITCH];
    XPU_SHARED Divisor XPU_ALIGN(16) divisors[PANEL];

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
        Divisor by = make_divisor(row < s.order ? next_pivot : from_real(1));
        scalar side[ITEM_COLUMNS];
        XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
            side[j] = scale_by(from_parts(s.alpha[0], s.alpha[1]), next_side[j]);
        u32 next_row = FORWARD ? row + 32 : row - 32;
        if (B_FORM & DEPTH_ADJACENT && left > 1)
            fetch_patch(sides, next_row, column, 1, ITEM_COLUMNS, next_side);
        else if (!(B_FORM & DEPTH_ADJACENT))
            fetch_each(sides, next_row, column, 1, ITEM_COLUMNS, next_side);
        next_pivot = fetch_one(triangle, next_row, next_row);

        NEVER_UNROLL for (u32 part = 0; part < 32 / PANEL; part++) {
            XPU_LOCAL scalar* own = panel + run_column() * PITCH + run_row();
            XPU_LOCAL scalar* unknowns = board + xpu_item_x() / 32 * ITEM_COLUMNS;
            // Rows are numbered within the panel, and those before it wrap around.
            const u32 place = lane - start % 32, run_place = run_row() - start % 32;
            xpu_barrier();
            XPU_UNROLL for (u32 i = RUN * (PANEL / 32); i < BLOCKS * RUN; i++)
                own[i / RUN * 32 + i % RUN * (DEEP ? PITCH : 1)] = runs[i];
            if (run_place < PANEL)
                XPU_UNROLL for (u32 i = 0; i < RUN; i++)
                    corner[run_column() * PANEL + run_place + i * (DEEP ? PANEL : 1)] = runs[i];
            if (place < PANEL) {
                XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++)
                    unknowns[place * BOARD_PITCH + j] = add(side[j], sums[j]);
                if (xpu_item_x() < 32) divisors[place] = by;
            }
            xpu_barrier();
            u32 next = FORWARD ? start + PANEL : start - PANEL;
            if (next < padded) fetch_panel(triangle, next, runs);
            if (xpu_item_x() < COLUMNS && start < s.order)
                solve_corner(corner, divisors, board + xpu_item_x());
            xpu_barrier();
            // PoCL miscompiles a branch on `place` that is repeated after a barrier.
            XPU_UNROLL for (u32 j = 0; j < ITEM_COLUMNS; j++) {
                scalar x = unknowns[lane % PANEL * BOARD_PITCH + j], old = side[j];
                side[j] = place < PANEL ? x : old;
            }
#define ELIMINATE(blocks) eliminate(panel + lane, unknowns, blocks, sums)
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
        store_unknowns(b, sides, row, column, side);
        XPU_UNROLL for (u32 i = ITEM_COLUMNS; i < BLOCKS * ITEM_COLUMNS; i++)
            sums[i - ITEM_COLUMNS] = sums[i];
        row = next_row;
    }
}
