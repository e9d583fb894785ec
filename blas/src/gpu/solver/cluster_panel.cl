// One step of LU with partial pivoting in a panel, whose rows do not move: each keeps track of its
// place, and those whose place is before the column in hand are finished.
//
// A cluster of groups holds a strip of WIDTH columns in registers, ROWS rows in each item. Every
// cluster applies to its strip the one that the last launch factored. The first cluster then factors
// its own, so the rest of the panel is updated while that waits for its pivots.

#define LAST_PLACE 0x7ffffffu
// The versions of the loop over a strip, each of which works on fewer columns.
#define PHASES 4
// The columns of multipliers that an item fetches at once.
#define AT_ONCE (ROWS * sizeof(scalar) < 64 ? 64 / (ROWS * sizeof(scalar)) : 1)

typedef struct XPU_ALIGN(16) {
    u32 high, low;  // the bits of its first element's magnitude, raised so that 0 means no row
    u32 place, source;
    scalar row[WIDTH];  // from the column in hand on
} Candidate;

typedef struct {
    scalar x[ROWS][WIDTH];
    i32 places[ROWS];  // -1 past the panel's end
} Rows;

XPU_FN u32 own_row(u32 r) { return (r * GROUPS + xpu_group_x() % GROUPS) * blockDim.x + xpu_item_x(); }

XPU_FN u32 address(const void* shared) { return (u32)__cvta_generic_to_shared(shared); }

XPU_FN u32 address_in(u32 rank, const void* shared) {
    u32 mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address(shared)), "r"(rank));
    return mapped;
}

// Stores into another group's shared memory, and counts the bytes at its barrier.
XPU_FN void post(u32 to, uint4 quad, u32 barrier) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
                 :: "r"(to), "r"(quad.x), "r"(quad.y), "r"(quad.z), "r"(quad.w), "r"(barrier) : "memory");
}

XPU_FN void await_phase(u32 barrier, u32 phase) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
                 :: "r"(barrier), "r"(phase) : "memory");
}

// The lane with the largest magnitude and, among equals, the first place.
XPU_FN u32 best_lane(u32 high, u32 low, u32 place) {
    bool leads = high == __reduce_max_sync(EVERY_LANE, high);
    if (DOUBLE) leads &= low == __reduce_max_sync(EVERY_LANE, leads ? low : 0);
    return __reduce_min_sync(EVERY_LANE, leads ? place << 5 | xpu_item_x() % 32 : EVERY_LANE) % 32;
}

// Both counts are at most 8, so lanes may repeat a candidate.
XPU_FN const Candidate* best_of(const Candidate* all, u32 count) {
    const uint4 head = *(const uint4*)(all + min(xpu_item_x() % 8, count - 1));
    return all + best_lane(head.x, head.y, head.z);
}

// An item's best row for column `k`.
typedef struct {
    u32 high, low, place, r;
    bool leads_warp;
} Choice;

XPU_FN Choice search(const Rows& rows, i32 k) {
    Choice best = {0, 0, LAST_PLACE, 0};
    XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
        const real size = magnitude(rows.x[r][0]);
        const u32 high = (DOUBLE ? xpu_f64_to_bits(size) >> 32 : xpu_f32_to_bits(size)) | 1u << 31;
        const u32 low = DOUBLE ? (u32)xpu_f64_to_bits(size) : 0, place = rows.places[r];
        const bool wins_tie = (low > best.low) | (low == best.low) & (place < best.place);
        if ((rows.places[r] >= k) & ((high > best.high) | (high == best.high) & wins_tie))
            best = {high, low, place, r};
    }
    best.leads_warp = xpu_item_x() % 32 == best_lane(best.high, best.low, best.place);
    return best;
}

XPU_FN void find_multipliers(const Rows& rows, scalar pivot, scalar* multipliers) {
    const scalar inverse = from_real(rough_inverse(real_part(pivot)));
    XPU_UNROLL for (u32 r = 0; r < ROWS; r++) multipliers[r] = quick_quotient(rows.x[r][0], pivot, inverse);
    if (!COMPLEX && is_moderate(magnitude(pivot))) return;
    // As in LAPACK, a column of zeros is passed over.
    XPU_UNROLL for (u32 r = 0; r < ROWS; r++)
        multipliers[r] = is_zero(pivot) ? rows.x[r][0] : divide(rows.x[r][0], pivot);
}

// For each column every group posts its best row into the shared memory of all, and all choose among
// those. The registers shift by a column each time, and only the first `live` still matter.
XPU_FN void factor_strip(Panel p, scalar* a, Rows& rows, u64* arrivals, u32* sources, u32* pivots, u32* failure) {
    // Two of each, used in turn: no group gets more than one column ahead of another.
    XPU_SHARED Candidate of_warps[2][MOST_ITEMS / 32], of_groups[2][GROUPS];
    const u32 item = xpu_item_x(), rank = xpu_group_x();
    const i32 end = min(p.first + WIDTH, p.columns);
    i32 k = p.first;
    scalar* column = a + k * p.ld;
    Choice choice = search(rows, k);
    XPU_UNROLL for (u32 live = WIDTH; live > 0; live -= WIDTH / PHASES) {
        const u32 quads = 1 + (live * sizeof(scalar) + 15) / 16;
        const i32 stop = min(k + WIDTH / PHASES, end);
        XPU_NO_UNROLL for (; k < stop; k++, column += p.ld) {
            const u32 set = k % 2;
            if (choice.leads_warp) {
                Candidate* own = &of_warps[set][item / 32];
                *(uint4*)own = make_uint4(choice.high, choice.low, choice.place, own_row(choice.r));
                XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
                    if (r != choice.r) continue;
                    XPU_UNROLL for (u32 j = 0; j < live; j++) own->row[j] = rows.x[r][j];
                    // Keeps the rows' stores apart, which would otherwise index the registers.
                    asm volatile("// row %0" :: "r"(r) : "memory");
                }
            }
            xpu_barrier();
            if (item / 32 * 32 < GROUPS * quads) {
                const uint4* best = (const uint4*)best_of(of_warps[set], blockDim.x / 32);
                XPU_UNROLL for (u32 first = 0; first < GROUPS * quads; first += LEAST_ITEMS) {
                    const u32 to = (first + item) / quads, quad = (first + item) % quads;
                    if (item < LEAST_ITEMS && to < GROUPS)
                        post(address_in(to, (uint4*)&of_groups[set][rank] + quad), best[quad], address_in(to, arrivals + set));
                }
            }
            if (item == 0)
                asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                             :: "r"(address(arrivals + set)), "r"(GROUPS * quads * 16) : "memory");
            await_phase(address(arrivals + set), k / 2 % 2);

            const Candidate* winner = best_of(of_groups[set], GROUPS);
            const scalar pivot = winner->row[0];
            const i32 from = winner->place;
            scalar multipliers[ROWS];
            find_multipliers(rows, pivot, multipliers);
            XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
                const i32 place = rows.places[r];
                rows.places[r] = place == from ? k : place == k ? from : place;
                XPU_UNROLL for (u32 j = 1; j < live; j++)
                    rows.x[r][j - 1] = multiply_add(negate(multipliers[r]), winner->row[j], rows.x[r][j]);
            }
            choice = search(rows, k + 1);
            XPU_UNROLL for (u32 r = 0; r < ROWS; r++)
                if (rows.places[r] > k) column[own_row(r)] = multipliers[r];
            if (rank == GROUPS - 1 && item >= blockDim.x - 32) {
                const u32 lane = item % 32;
                if (k + lane < end) column[lane * p.ld + winner->source] = winner->row[lane];
                if (lane == 0) sources[k] = winner->source, pivots[p.origin + k] = p.origin + from;
                if (lane == 0 && is_zero(pivot)) atomicMax(failure, 0xffffffffu - p.origin - k);
            }
        }
    }
}

typedef scalar Square[WIDTH][WIDTH + 16 / sizeof(scalar)];

// Gathers the last strip's pivot rows: their multipliers, by columns, and their part of this strip.
XPU_FN void gather_top(Panel p, const scalar* a, u32 left, const u32* sources, Square triangle, Square top) {
    const u32 k = xpu_item_x() % WIDTH, done = p.first - WIDTH, step = LEAST_ITEMS / WIDTH;
    if (xpu_item_x() >= LEAST_ITEMS) return;
    a += sources[done + k];
    scalar multipliers[(WIDTH + step - 1) / step], sides[(WIDTH + step - 1) / step];
    XPU_UNROLL for (u32 i = 0; i * step < WIDTH; i++) {
        const u32 j = (xpu_item_x() / WIDTH + i * step) % WIDTH;
        multipliers[i] = a[(done + j) * p.ld];
        sides[i] = left + j < p.columns ? a[(left + j) * p.ld] : from_real(0);
    }
    XPU_UNROLL for (u32 i = 0; i * step < WIDTH; i++) {
        const u32 j = xpu_item_x() / WIDTH + i * step;
        if (j < WIDTH) triangle[j][k] = multipliers[i], top[k][j] = sides[i];
    }
}

// Turns `top` into rows of U, with an item for each column.
XPU_FN void solve_top(const Square triangle, Square top) {
    if (xpu_item_x() >= WIDTH) return;
    scalar column[WIDTH];
    XPU_UNROLL for (u32 k = 0; k < WIDTH; k++) column[k] = top[k][xpu_item_x()];
    XPU_UNROLL for (u32 d = 0; d < WIDTH; d++)
        XPU_UNROLL for (u32 k = d + 1; k < WIDTH; k++)
            column[k] = multiply_add(negate(triangle[d][k]), column[d], column[k]);
    XPU_UNROLL for (u32 k = 0; k < WIDTH; k++) top[k][xpu_item_x()] = column[k];
}

XPU_FN void fetch_multipliers(Panel p, const scalar* a, u32 first, scalar (*multipliers)[ROWS]) {
    XPU_UNROLL for (u32 d = 0; d < AT_ONCE; d++)
        XPU_UNROLL for (u32 r = 0; r < ROWS; r++)
            multipliers[d][r] = a[(first + d) * p.ld + min(own_row(r), p.rows - 1)];
}

extern "C" __global__ void __cluster_dims__(GROUPS, 1, 1) __launch_bounds__(MOST_ITEMS, 1)
cluster_panel(Panel p, scalar* a, i32* places, u32* sources, u32* pivots, u32* failure) {
    XPU_SHARED Square XPU_ALIGN(16) triangle, XPU_ALIGN(16) top;
    XPU_SHARED u64 arrivals[2];
    const u32 item = xpu_item_x(), left = p.first + xpu_group_x() / GROUPS * WIDTH, done = p.first - WIDTH;
    if (item < 2) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(address(arrivals + item)) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    if (p.first > 0) gather_top(p, a, left, sources, triangle, top);

    Rows rows;
    scalar next[AT_ONCE][ROWS];
    XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
        const u32 row = min(own_row(r), p.rows - 1);
        // The first cluster may be writing these, but leaves an unfinished row's at `p.first` or more.
        rows.places[r] = own_row(r) >= p.rows ? -1 : p.first > 0 ? *(volatile i32*)(places + row) : (i32)row;
        XPU_UNROLL for (u32 j = 0; j < WIDTH; j++) rows.x[r][j] = a[min(left + j, p.columns - 1) * p.ld + row];
    }
    if (p.first > 0) fetch_multipliers(p, a, done, next);
    xpu_barrier();
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
    if (p.first > 0) {
        solve_top(triangle, top);
        xpu_barrier();
        XPU_NO_UNROLL for (u32 first = 0; first < WIDTH; first += AT_ONCE) {
            scalar negated[AT_ONCE][ROWS];
            XPU_UNROLL for (u32 i = 0; i < AT_ONCE * ROWS; i++) negated[i / ROWS][i % ROWS] = negate(next[i / ROWS][i % ROWS]);
            if (first + AT_ONCE < WIDTH) fetch_multipliers(p, a, done + first + AT_ONCE, next);
            XPU_UNROLL for (u32 d = 0; d < AT_ONCE; d++)
                XPU_UNROLL for (u32 i = 0; i < WIDTH * ROWS; i++)
                    rows.x[i % ROWS][i / ROWS] = multiply_add(negated[d][i % ROWS], top[first + d][i / ROWS], rows.x[i % ROWS][i / ROWS]);
        }
    }
    // Every group has now gathered the pivot rows, and opened its barriers.
    asm volatile("barrier.cluster.wait;" ::: "memory");
    if (p.first > 0)
        for (u32 at = own_row(0); at < WIDTH * WIDTH; at += GROUPS * blockDim.x)
            if (left + at / WIDTH < p.columns) a[(left + at / WIDTH) * p.ld + sources[done + at % WIDTH]] = top[at % WIDTH][at / WIDTH];

    if (left == p.first) {
        factor_strip(p, a, rows, arrivals, sources, pivots, failure);
        XPU_UNROLL for (u32 r = 0; r < ROWS; r++)
            if (rows.places[r] >= (i32)p.first) *(volatile i32*)(places + own_row(r)) = rows.places[r];
        return;
    }
    XPU_UNROLL for (u32 j = 0; j < WIDTH; j++)
        XPU_UNROLL for (u32 r = 0; r < ROWS; r++)
            if (rows.places[r] >= (i32)p.first && left + j < p.columns) a[(left + j) * p.ld + own_row(r)] = rows.x[r][j];
}
