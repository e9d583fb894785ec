// Solves a triangle of order up to ORDER by substitution, BLOCK unknowns at a time, for COLUMNS
// right-hand sides in each group.
//
// The workers sum what the solved blocks contribute to the later rows, ITEM_ROWS by ITEM_COLUMNS
// each. The solvers, one for each right-hand side, run a block ahead of that: they add the last
// block's part to the next one themselves, so neither waits for the other. The right-hand side
// joins a sum last, which keeps the small terms from being rounded at its size.

#define FORWARD ((A_FORM & LEADING) != 0)
#define SOLVERS 32
#define ACROSS (COLUMNS / ITEM_COLUMNS)
#define WORKERS (ORDER / ITEM_ROWS * ACROSS)
#define PITCH (COLUMNS + RUN)

// A panel is BLOCK columns of the triangle, past their block on the diagonal. The workers fetch it
// in runs, a round before they need it.
#define PANEL_PITCH (ORDER + RUN)
#define DEEP ((A_FORM & DEPTH_ADJACENT) != 0)
#define PANEL_SHARE ((ORDER * BLOCK / RUN + WORKERS - 1) / WORKERS)
#define SIDE_SHARE ((BLOCK * COLUMNS + WORKERS - 1) / WORKERS)
#define DIAGONAL_SHARE ((BLOCK * BLOCK + WORKERS - 1) / WORKERS)

typedef struct {
    Place a, b;
    u32 order, columns, first_item, unused;
    real alpha[16 / sizeof(real)];
} System;

// The `turn`th of `count` in the order of substitution.
XPU_FN u32 in_turn(u32 turn, u32 count) { return FORWARD ? turn : count - 1 - turn; }

XPU_FN scalar less_product(scalar x, scalar y, scalar from) {
    return multiply_add(negate(x), y, from);
}

// One right-hand side's block, and what solves it. Blocks of the triangle go column after column.
typedef struct {
    const XPU_LOCAL scalar* side;
    const XPU_LOCAL scalar* diagonal;
    const XPU_LOCAL scalar* reciprocals;
    bool follows;                    // whether there is a block before it, and then:
    const XPU_LOCAL scalar* last;    // that block's unknowns
    const XPU_LOCAL scalar* beside;  // their factors, in a panel
    XPU_LOCAL scalar* unknowns;      // at first, the workers' sums
} Block;

// Divides through reciprocals, with one correction that gives the quotient back its last bit.
// Fails, and changes nothing, if an extreme or non-finite value got in the way.
XPU_FN bool substitute_quickly(Block block) {
    scalar x[BLOCK];
    XPU_UNROLL for (u32 i = 0; i < BLOCK; i++) x[i] = block.unknowns[i * PITCH];
    if (block.follows)
        XPU_UNROLL for (u32 l = 0; l < BLOCK; l++)
            XPU_UNROLL for (u32 i = 0; i < BLOCK; i++)
                x[i] = less_product(block.last[l * PITCH], block.beside[l * PANEL_PITCH + i], x[i]);
    XPU_UNROLL for (u32 turn = 0; turn < BLOCK; turn++) {
        u32 l = in_turn(turn, BLOCK);
        x[l] = add(x[l], block.side[l * PITCH]);
        if (!(A_FORM & UNIT)) {
            scalar quotient = multiply(x[l], block.reciprocals[l]);
            x[l] = multiply_add(less_product(quotient, block.diagonal[l * BLOCK + l], x[l]),
                                block.reciprocals[l], quotient);
        }
        XPU_UNROLL for (u32 i = 0; i < BLOCK; i++)
            if (FORWARD ? i > l : i < l)
                x[i] = less_product(x[l], block.diagonal[l * BLOCK + i], x[i]);
    }
    // A NaN spreads to every later unknown.
    scalar latest = x[in_turn(BLOCK - 1, BLOCK)];
    if (real_part(latest) != real_part(latest) || imaginary_part(latest) != imaginary_part(latest))
        return false;
    XPU_UNROLL for (u32 i = 0; i < BLOCK; i++) block.unknowns[i * PITCH] = x[i];
    return true;
}

XPU_FN void substitute(Block block, u32 count) {
    for (u32 i = count; i < BLOCK; i++) block.unknowns[i * PITCH] = from_real(0);
    for (u32 turn = 0; turn < count; turn++) {
        u32 i = in_turn(turn, count);
        scalar x = block.unknowns[i * PITCH];
        for (u32 l = 0; block.follows && l < BLOCK; l++)
            x = less_product(block.last[l * PITCH], block.beside[l * PANEL_PITCH + i], x);
        for (u32 l = FORWARD ? 0 : i + 1; l < (FORWARD ? i : count); l++)
            x = less_product(block.unknowns[l * PITCH], block.diagonal[l * BLOCK + i], x);
        x = add(x, block.side[i * PITCH]);
        block.unknowns[i * PITCH] = A_FORM & UNIT ? x : divide(x, block.diagonal[i * BLOCK + i]);
    }
}

XPU_FN u32 run_row(u32 run) { return DEEP ? run / (BLOCK / RUN) : run * RUN % ORDER; }
XPU_FN u32 run_column(u32 run) { return DEEP ? run * RUN % BLOCK : run * RUN / ORDER; }
XPU_FN u32 side_row(u32 at) { return B_FORM & DEPTH_ADJACENT ? at / COLUMNS : at % BLOCK; }
XPU_FN u32 side_column(u32 at) { return B_FORM & DEPTH_ADJACENT ? at % COLUMNS : at / BLOCK; }

// A worker's share of `count` things: thing number `at` is its `e`th.
#define EACH(share, count) \
    XPU_UNROLL for (u32 e = 0, at = worker; e < share; e++, at += WORKERS) if (share * WORKERS == (count) || at < (count))
// The runs of the panel of the block at `start`.
#define RUN_ROW (run_row(worker) + run_row(e * WORKERS))
#define RUN_COLUMN (run_column(worker) + run_column(e * WORKERS))
#define EACH_RUN EACH(PANEL_SHARE, ORDER * BLOCK / RUN) if (FORWARD ? RUN_ROW >= start + BLOCK : RUN_ROW < start)
#define EACH_SIDE EACH(SIDE_SHARE, BLOCK * COLUMNS)
#define EACH_DIAGONAL EACH(DIAGONAL_SHARE, BLOCK * BLOCK)

XPU_KERNEL(SOLVERS + WORKERS) solve(System s, XPU_BUFFER(const stored, a),
                                XPU_BUFFER(const u64, a_table), XPU_BUFFER(stored, b),
                                XPU_BUFFER(const u64, b_table)) {
    XPU_BIND(const stored, a);
    XPU_BIND(const u64, a_table);
    XPU_BIND(stored, b);
    XPU_BIND(const u64, b_table);
    XPU_SHARED scalar XPU_ALIGN(16) reciprocals[ORDER];
    XPU_SHARED scalar XPU_ALIGN(16) diagonals[2][BLOCK * BLOCK];
    XPU_SHARED scalar XPU_ALIGN(16) panels[2][BLOCK * PANEL_PITCH];
    XPU_SHARED scalar XPU_ALIGN(16) sides[2][BLOCK * PITCH];
    XPU_SHARED scalar XPU_ALIGN(16) unknowns[3][BLOCK * PITCH];

    u32 across = ceiling_divide(s.columns, COLUMNS), blocks = ceiling_divide(s.order, BLOCK);
    u32 item = s.first_item + xpu_group_x() / across,
        first_column = xpu_group_x() % across * COLUMNS;
    a += item_offset(s.a, A_TABLED, a_table, item);
    b += item_offset(s.b, B_TABLED, b_table, item) + position(B_FORM, s.b.ld, 0, first_column);
    Operand triangle = make_operand(a, s.a.ld, A_FORM, s.order, s.order);
    Operand square = make_operand(a, s.a.ld, A_FORM & ~(TRIANGULAR | UNIT), s.order, s.order);
    Operand given = make_operand(b, s.b.ld, B_FORM, s.order, s.columns - first_column);
    // A round is short enough that the checks of edges and alignment would show.
    bool whole = s.order == ORDER && square.aligned;
    bool works = xpu_item_x() < WORKERS;
    u32 worker = xpu_item_x() % WORKERS, row = worker / ACROSS * ITEM_ROWS,
        column = worker % ACROSS * ITEM_COLUMNS;
    // The turn in which this worker's rows are solved, if they are.
    u32 due = row < s.order ? in_turn(row / BLOCK, blocks) : 0;

    scalar own[ITEM_ROWS * ITEM_COLUMNS];
    XPU_UNROLL for (u32 i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++) own[i] = from_real(0);
    for (u32 i = xpu_item_x(); i < blocks * BLOCK; i += SOLVERS + WORKERS)
        reciprocals[i] =
            i < s.order ? divide(from_real(1), fetch_one(triangle, i, i)) : from_real(1);

    // In round r the workers use block r - 2 and hand over block r; the solvers solve r - 1.
    for (u32 r = 0; r < blocks + 2; r++) {
        const XPU_LOCAL scalar* solved = unknowns[(r + 1) % 3];
        const XPU_LOCAL scalar* panel = panels[r & 1];
        u32 start = in_turn(r - 1, blocks) * BLOCK, next = in_turn(r, blocks) * BLOCK,
            other = ~r & 1;
        if (works && r < blocks) {
            scalar runs[PANEL_SHARE][RUN], diagonal[DIAGONAL_SHARE], side[SIDE_SHARE];
            if (r >= 1 && whole) {
                Operand slab = square;
                slab.data += position(A_FORM, s.a.ld, run_row(worker), start + run_column(worker));
                slab.aligned = true;
                EACH_RUN
                    fetch_general(slab, slab.form, run_row(e * WORKERS), run_column(e * WORKERS),
                                  DEEP ? 1 : RUN, DEEP ? RUN : 1, runs[e]);
            } else if (r >= 1) {
                EACH_RUN
                    fetch_each(square, RUN_ROW, start + RUN_COLUMN, DEEP ? 1 : RUN, DEEP ? RUN : 1,
                               runs[e]);
            }
            EACH_DIAGONAL
                diagonal[e] = fetch_one(triangle, next + at % BLOCK, next + at / BLOCK);
            EACH_SIDE side[e] = fetch_one(given, next + side_row(at), side_column(at));

            if (r >= 2 && due >= r)
                XPU_UNROLL for (u32 l = 0; l < BLOCK; l++)
                    XPU_UNROLL for (u32 i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++)
                        own[i] =
                            less_product(panel[l * PANEL_PITCH + row + i / ITEM_COLUMNS],
                                         solved[l * PITCH + column + i % ITEM_COLUMNS], own[i]);
            if (row - next < BLOCK)
                XPU_UNROLL for (u32 i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++)
                    unknowns[r % 3][(row % BLOCK + i / ITEM_COLUMNS) * PITCH + column +
                                    i % ITEM_COLUMNS] = own[i];

            if (r >= 1)
                EACH_RUN
                    XPU_UNROLL for (u32 i = 0; i < RUN; i++)
                        panels[other][RUN_COLUMN * PANEL_PITCH + RUN_ROW +
                                      i * (DEEP ? PANEL_PITCH : 1)] = runs[e][i];
            EACH_DIAGONAL diagonals[r & 1][at] = diagonal[e];
            EACH_SIDE
                sides[r & 1][side_row(at) * PITCH + side_column(at)] =
                    scale_by(from_parts(s.alpha[0], s.alpha[1]), side[e]);
        }
        if (works && r >= 2) {
            u32 first = in_turn(r - 2, blocks) * BLOCK;
            EACH_SIDE
                if (is_in_memory(given, first + side_row(at), side_column(at)))
                    b[position(B_FORM, s.b.ld, first + side_row(at), side_column(at))] =
                        solved[side_row(at) * PITCH + side_column(at)];
        }
        if (xpu_item_x() - WORKERS < COLUMNS && r >= 1 && r <= blocks) {
            u32 j = xpu_item_x() - WORKERS;
            Block block = {sides[other] + j, diagonals[other], reciprocals + start,      r >= 2,
                           solved + j,       panel + start,    unknowns[(r + 2) % 3] + j};
            if (!substitute_quickly(block)) substitute(block, smaller(BLOCK, s.order - start));
        }
        xpu_barrier();
    }
}
