// Elimination without row exchanges of a matrix's first rows and columns, in one launch: LU, or with
// SYMMETRIC, Cholesky's of the lower triangle.
//
// A group has one tile. It subtracts the products of the tiles to its left and above as those appear,
// and then factors its tile, or solves it with the one on the diagonal. Groups take their tiles in
// the order in which they start, so none waits for one that has not started.
//
// A tile is seen as lines by depth. Above the diagonal its lines are columns, which makes it the
// transpose of one below. In shared memory the lines are neighbours.

#define ORDER 64
#define PART 16  // the depth that is finished at a time
#define GROUP 256
#define RUN (16 / sizeof(real))
#define PITCH (ORDER + 4)

typedef struct XPU_ALIGN(16) {
    real at[RUN];
} Run;

typedef enum { WHOLE, WITH_DIAGONAL, WITHOUT_DIAGONAL } Extent;

typedef struct {
    real* first;
    u64 line_step, depth_step;
    i32 lines, depth;
    Extent extent;  // unless it is whole, only what has depth <= line
} Tile;

// Where tiles start. None crosses the band's end.
XPU_FN u32 start_of(Band p, u32 index) { return index < p.steps ? index * ORDER : p.width + (index - p.steps) * ORDER; }

XPU_FN Tile tile_of(Band p, real* a, u32 side, u32 index, u32 step, Extent extent) {
    const u32 line = start_of(p, index), end = index < p.steps ? p.width : side ? p.lines[1] : p.lines[0];
    const u64 line_step = side ? p.strides[1] : p.strides[0], depth_step = side ? p.strides[0] : p.strides[1];
    return {a + line * line_step + step * ORDER * depth_step, line_step, depth_step,
            (i32)min(end - line, ORDER), (i32)min(p.width - step * ORDER, ORDER), extent};
}

template <bool IS_TURNED, typename Visit>
XPU_FN void visit_elements(Tile tile, Visit visit) {
    const u32 item = xpu_item_x();
    const i32 line = IS_TURNED ? item / 8 % 4 : item % ORDER, depth = IS_TURNED ? item / 32 * 8 + item % 8 : item / ORDER;
    const i32 slack = tile.extent == WHOLE ? ORDER : tile.extent == WITH_DIAGONAL;
    // The item's elements are every fourth along one axis, and those in this range are there.
    const i32 least = IS_TURNED ? depth - slack + 1 - line : 0;
    const i32 end = IS_TURNED ? (depth < tile.depth ? tile.lines - line : 0)
                              : (line < tile.lines ? min(tile.depth, line + slack) - depth : 0);
    real* place = tile.first + line * tile.line_step + depth * tile.depth_step;
    XPU_UNROLL for (i32 i = 0; i < 16; i++, place += 4 * (IS_TURNED ? tile.line_step : tile.depth_step))
        visit(i, (4 * i >= least) & (4 * i < end), place, depth * PITCH + line + 4 * i * (IS_TURNED ? 1 : PITCH));
}

// Calls `visit` for this item's 16 elements, which suit both memories in either layout.
template <typename Visit>
XPU_FN void for_each_element(Tile tile, Visit visit) {
    if (tile.line_step == 1) visit_elements<false>(tile, visit);
    else visit_elements<true>(tile, visit);
}

// Past the first cache, which may hold what a neighbouring tile was before.
XPU_FN void fetch(Tile tile, real* held) {
    for_each_element(tile, [&](u32 i, bool is_there, real* place, u32) { held[i] = is_there ? __ldcg(place) : 0; });
}

XPU_FN void share(Tile tile, const real* held, real* shared) {
    for_each_element(tile, [&](u32 i, bool, real*, u32 at) { shared[at] = held[i]; });
}

XPU_FN void store(Tile tile, const real* shared) {
    for_each_element(tile, [&](u32, bool is_there, real* place, u32 at) { if (is_there) *place = shared[at]; });
}

// An item has 4 by 4 elements, and a warp 32 lines of a part.
#define EACH_OWN XPU_UNROLL for (u32 i = 0; i < 4; i++) XPU_UNROLL for (u32 j = 0; j < 4; j++)

#if DOUBLE && __CUDA_ARCH__ == 900
XPU_FN u32 own_line(u32 i) { return xpu_item_x() / 32 % 2 * 32 + i * 8 + xpu_item_x() % 32 / 4; }

XPU_FN u32 own_column(u32 j) { return xpu_item_x() / 64 * PART + j / 2 * 8 + xpu_item_x() % 4 * 2 + j % 2; }

XPU_FN void add_four_products(real (*sums)[4], const real* left, const real* right) {
    const u32 item = xpu_item_x();
    left += item % 4 * PITCH + own_line(0);
    right += item % 4 * PITCH + item / 64 * PART + item % 32 / 4;
    const real x[4] = {left[0], left[8], left[16], left[24]}, y[2] = {right[0], right[8]};
    XPU_UNROLL for (u32 i = 0; i < 4; i += 2)
        XPU_UNROLL for (u32 j = 0; j < 4; j += 2)
            asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                         : "+d"(sums[i][j]), "+d"(sums[i][j + 1]), "+d"(sums[i + 1][j]), "+d"(sums[i + 1][j + 1])
                         : "d"(x[i]), "d"(x[i + 1]), "d"(y[j / 2]));
}
#else
// In this order, neighbouring lanes' reads of shared memory merge.
XPU_FN u32 own_line(u32 i) {
    const u32 item = xpu_item_x();
    return item / 32 % 2 * 32 + (i / RUN * 8 + item % 2 + item / 4 % 4 * 2) * RUN + i % RUN;
}

XPU_FN u32 own_column(u32 j) { return xpu_item_x() / 16 % 2 * 8 + xpu_item_x() / 2 % 2 * 4 + xpu_item_x() / 64 * PART + j; }

XPU_FN void add_four_products(real (*sums)[4], const real* left, const real* right) {
    XPU_UNROLL for (u32 d = 0; d < 4; d++) {
        Run x[4 / RUN], y[4 / RUN];
        XPU_UNROLL for (u32 i = 0; i < 4 / RUN; i++) {
            x[i] = *(const Run*)(left + d * PITCH + own_line(i * RUN));
            y[i] = *(const Run*)(right + d * PITCH + own_column(i * RUN));
        }
        EACH_OWN sums[i][j] += x[i / RUN].at[i % RUN] * y[j / RUN].at[j % RUN];
    }
}
#endif

// The products are summed by themselves, so that they are not rounded at a large element's size.
XPU_FN void subtract_products(real (*own)[4], const real* left, const real* right, u32 depth) {
    real sums[4][4] = {};
    _Pragma("unroll 2") for (u32 d = 0; d < depth; d += 4) add_four_products(sums, left + d * PITCH, right + d * PITCH);
    EACH_OWN own[i][j] -= sums[i][j];
}

// Leaves this lane's row of a corner in `x`, and gives its pivot. Cholesky's columns are not scaled yet.
template <bool IS_QUICK>
XPU_FN real eliminate(const real* lower, u32 order, real* x) {
    const u32 row = xpu_item_x() % PART;
    real own_pivot = 1;
    XPU_UNROLL for (u32 j = 0; j < PART; j++) x[j] = j == row && row >= order ? 1 : lower[j * PITCH + row];
    XPU_UNROLL for (u32 k = 0; k < PART; k++) {
        const real pivot = __shfl_sync(EVERY_LANE, x[k], k), below = row > k ? x[k] : 0;
        const real multiplier = IS_QUICK ? quick_quotient(below, pivot, rough_inverse(pivot)) : below / pivot;
        if (row == k) own_pivot = pivot;
        XPU_UNROLL for (u32 j = k + 1; j < PART; j++)
            x[j] -= multiplier * (SYMMETRIC ? __shfl_sync(EVERY_LANE, x[k], j) : __shfl_sync(EVERY_LANE, x[j], k));
        if (!SYMMETRIC && row > k) x[k] = multiplier;
    }
    return own_pivot;
}

// One warp factors a part's corner, a row in each lane. Gives the first unusable pivot, or PART.
XPU_FN u32 factor_corner(real* lower, real* upper, real* inverses, u32 order) {
    const u32 row = xpu_item_x() % PART;
    real x[PART], pivot = eliminate<true>(lower, order, x);
    if (__any_sync(EVERY_LANE, !is_moderate(fabs(pivot)))) pivot = eliminate<false>(lower, order, x);
    const real diagonal = SYMMETRIC ? sqrt(pivot) : pivot, inverse = SYMMETRIC ? rsqrt(pivot) : 1 / pivot;
    if (SYMMETRIC) XPU_UNROLL for (u32 j = 0; j < PART; j++) x[j] *= __shfl_sync(EVERY_LANE, inverse, j);
    __syncwarp();
    if (xpu_item_x() < PART) {
        XPU_UNROLL for (u32 j = 0; j < PART; j++) {
            lower[j * PITCH + row] = j == row ? diagonal : x[j];
            if (!SYMMETRIC) upper[row * PITCH + j] = x[j];
        }
        inverses[row] = inverse;
    }
    const bool is_usable = SYMMETRIC ? pivot > 0 : isfinite(pivot) && isfinite(inverse);
    return __ffs(__ballot_sync(EVERY_LANE, !is_usable) | 1 << PART) - 1;
}

XPU_FN void solve_line(real* line, const real* triangle, const real* inverses, bool is_unit) {
    real x[PART];
    XPU_UNROLL for (u32 d = 0; d < PART; d++) x[d] = line[d * PITCH];
    XPU_UNROLL for (u32 d = 0; d < PART; d++) {
        x[d] *= is_unit ? 1 : inverses[d];
        XPU_UNROLL for (u32 j = d + 1; j < PART; j++)
            x[j] -= x[d] * ((const Run*)(triangle + d * PITCH))[j / RUN].at[j % RUN];
    }
    XPU_UNROLL for (u32 d = 0; d < PART; d++) line[d * PITCH] = x[d];
}

XPU_FN u32 acquire(const u32* word) {
    u32 value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

// After the count of started groups, `board` has the finished tiles of each row or column of tiles.
XPU_FN u32* progress(u32* board, u32 side, u32 index) { return board + 1 + 2 * index + side; }

extern "C" __global__ void __launch_bounds__(GROUP, 2) tile_band(Band p, real* a, u32* board, u32* failure) {
    extern __shared__ Run memory[];
    XPU_SHARED real XPU_ALIGN(16) inverses[ORDER];
    XPU_SHARED u32 ticket;
    const u32 item = xpu_item_x();
    if (item == 0) ticket = atomicAdd(board, 1);
    xpu_barrier();
    u32 step = 0, index = ticket;
    for (u32 count; index >= (count = p.tiles[0] - step + (SYMMETRIC ? 0 : p.tiles[1] - step - 1)); step++) index -= count;
    const u32 side = index >= p.tiles[0] - step, other_side = SYMMETRIC ? 0 : 1 - side;
    index = side ? index - (p.tiles[0] - step) + step + 1 : index + step;
    const bool is_diagonal = index == step;
    real* left = memory->at;
    real* right = SYMMETRIC && is_diagonal ? left : left + ORDER * PITCH;

    const Tile tile = tile_of(p, a, side, index, step, SYMMETRIC && is_diagonal ? WITH_DIAGONAL : WHOLE);
    real own[4][4], held[2][16];
    fetch(tile, held[0]);
    share(tile, held[0], left);
    xpu_barrier();
    EACH_OWN own[i][j] = left[own_column(j) * PITCH + own_line(i)];

    // Two warps each watch a row or column of tiles.
    const u32* watched = item ? progress(board, other_side, step) : progress(board, side, index);
    const bool watches = item == 0 || item == 32;
    for (u32 earlier = 0, seen = 0; earlier < step; earlier++) {
        while (watches && seen <= earlier) seen = acquire(watched);
        xpu_barrier();
        const Tile x = tile_of(p, a, side, index, earlier, WHOLE), y = tile_of(p, a, other_side, step, earlier, WHOLE);
        fetch(x, held[0]);
        if (right != left) fetch(y, held[1]);
        share(x, held[0], left);
        if (right != left) share(y, held[1], right);
        xpu_barrier();
        subtract_products(own, left, right, ORDER);
    }
    while (item == 0 && !is_diagonal && acquire(progress(board, 0, step)) <= step) {}
    xpu_barrier();
    if (!is_diagonal) {
        const Tile triangle = tile_of(p, a, other_side, step, step, WITH_DIAGONAL);
        const real pivot = item < tile.depth ? __ldcg(triangle.first + item * (p.strides[0] + p.strides[1])) : 1;
        fetch(triangle, held[0]);
        share(triangle, held[0], right);
        if (item < ORDER) inverses[item] = 1 / pivot;
    }

    XPU_NO_UNROLL for (u32 first = 0; first < tile.depth; first += PART) {
        real *lower = left + first * PITCH, *upper = right + first * PITCH;
        if (item / 64 * PART == first) EACH_OWN left[own_column(j) * PITCH + own_line(i)] = own[i][j];
        if (!SYMMETRIC && is_diagonal)
            EACH_OWN if (own_line(i) / PART * PART == first) right[own_line(i) * PITCH + own_column(j)] = own[i][j];
        xpu_barrier();
        if (is_diagonal) {
            if (item < 32) {
                const u32 bad = factor_corner(lower + first, upper + first, inverses + first, tile.depth - first);
                if (item == 0 && bad < PART) atomicMax(failure, 0xffffffffu - (p.origin + step * ORDER + first + bad));
            }
            xpu_barrier();
        }
        const bool is_second = item >= ORDER;
        if (item < (!SYMMETRIC && is_diagonal ? 2 : 1) * ORDER && (!is_diagonal || item % ORDER >= first + PART))
            solve_line((is_second ? upper : lower) + item % ORDER, (is_second ? lower : upper) + first, inverses + first, side || is_second);
        xpu_barrier();
        if (item / 64 * PART > first) subtract_products(own, lower, upper, PART);
    }

    store(tile_of(p, a, side, index, step, !is_diagonal ? WHOLE : SYMMETRIC ? WITH_DIAGONAL : WITHOUT_DIAGONAL), left);
    if (!SYMMETRIC && is_diagonal) store(tile_of(p, a, 1, step, step, WITH_DIAGONAL), right);
    xpu_barrier();
    if (item == 0)
        asm volatile("st.release.gpu.global.u32 [%0], %1;" :: "l"(progress(board, side, index)), "r"(step + 1) : "memory");
}
