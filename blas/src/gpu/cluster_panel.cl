// LU with partial pivoting of up to WIDTH columns, which a cluster of groups holds in registers.
//
// An item has ROWS rows, and no row moves until the end: each only keeps track of its place. For each
// column every group posts its best row into the shared memory of all, and all choose among those.

#define EVERY_LANE 0xffffffffu
// The place of a row that is finished, or absent.
#define NOWHERE 0x7ffffffu
#define QUADS (sizeof(Candidate) / 16)
#define AT_ONCE 4

typedef struct XPU_ALIGN(16) {
    u32 high, low;  // the bits of its first element's magnitude
    u32 place, source;
    scalar row[WIDTH];  // from the column in hand on
} Candidate;

XPU_FN u32 address(const void* shared) { return (u32)__cvta_generic_to_shared(shared); }

XPU_FN u32 address_in(u32 rank, const void* shared) {
    u32 mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address(shared)), "r"(rank));
    return mapped;
}

XPU_FN void cluster_barrier() {
    asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// Stores into another group's shared memory, and counts the bytes at its barrier.
XPU_FN void post(u32 to, uint4 quad, u32 barrier) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
                 :: "r"(to), "r"(quad.x), "r"(quad.y), "r"(quad.z), "r"(quad.w), "r"(barrier) : "memory");
}

XPU_FN void await_phase(u32 barrier, u32 phase) {
    u32 is_done;
    do {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(is_done) : "r"(barrier), "r"(phase) : "memory");
    } while (!is_done);
}

// The lane with the largest magnitude and, among equals, the first place.
XPU_FN u32 best_lane(u32 high, u32 low, u32 place) {
    bool leads = high == __reduce_max_sync(EVERY_LANE, high);
    if (DOUBLE) leads &= low == __reduce_max_sync(EVERY_LANE, leads ? low : 0);
    return __reduce_min_sync(EVERY_LANE, leads ? place << 5 | xpu_item_x() % 32 : EVERY_LANE) % 32;
}

XPU_FN const Candidate* best_of(const Candidate* all, u32 count) {
    uint4 head = make_uint4(0, 0, NOWHERE, 0);
    if (xpu_item_x() % 32 < count) head = *(const uint4*)(all + xpu_item_x() % 32);
    return all + best_lane(head.x, head.y, head.z);
}

XPU_FN scalar from_lane(scalar z, u32 lane) {
    real re = __shfl_sync(EVERY_LANE, real_part(z), lane);
    return from_parts(re, COMPLEX ? __shfl_sync(EVERY_LANE, imaginary_part(z), lane) : 0);
}

// Makes the exchanges in every column of the panel, and finishes the top rows of those on the right.
// A lane's top row comes from row `source`, and what it held goes to row `target`.
XPU_FN void finish_rows(Panel p, scalar* a, u32 source, u32 target) {
    XPU_SHARED scalar triangle[WIDTH][32];
    const u32 lane = xpu_item_x() % 32, warp = xpu_item_x() / 32, warps = blockDim.x / 32;
    const bool is_top = lane < p.width, goes_down = is_top && target >= p.width;
    cluster_barrier();
    for (u32 k = warp; k < p.width; k += warps)
        triangle[k][lane] = is_top ? a[(p.first + k) * p.ld + source] : from_real(0);
    cluster_barrier();

    for (u32 left = (xpu_group_x() * warps + warp) * AT_ONCE; left < p.columns; left += GROUPS * warps * AT_ONCE) {
        scalar top[AT_ONCE], displaced[AT_ONCE];
        XPU_UNROLL for (u32 j = 0; j < AT_ONCE; j++) {
            const scalar* column = a + min(left + j, p.columns - 1) * p.ld;
            top[j] = column[is_top ? source : 0];
            displaced[j] = column[is_top ? lane : 0];
        }
        __syncwarp();
        XPU_UNROLL for (u32 j = 0; j < AT_ONCE; j++)
            if (goes_down && left + j < p.columns) a[(left + j) * p.ld + target] = displaced[j];
        for (u32 k = 0; k + 1 < p.width && left + AT_ONCE > p.first + p.width; k++) {
            scalar factor = negate(triangle[k][lane]);
            XPU_UNROLL for (u32 j = 0; j < AT_ONCE; j++) {
                scalar solved = multiply_add(factor, from_lane(top[j], k), top[j]);
                if (lane > k && left + j >= p.first + p.width) top[j] = solved;
            }
        }
        XPU_UNROLL for (u32 j = 0; j < AT_ONCE; j++)
            if (is_top && left + j < p.columns) a[(left + j) * p.ld + lane] = top[j];
    }
}

extern "C" __global__ void __cluster_dims__(GROUPS, 1, 1) __launch_bounds__(MOST_ITEMS, 1)
cluster_panel(Panel p, scalar* a, u32* pivots, u32* failure) {
    // Two of each, used in turn: no group gets more than one column ahead of another.
    XPU_SHARED Candidate of_warps[2][MOST_ITEMS / 32], of_groups[2][GROUPS];
    XPU_SHARED u64 arrivals[2];
    const u32 item = xpu_item_x(), lane = item % 32, warp = item / 32, rank = xpu_group_x();
    const u32 first_row = rank * blockDim.x + item, rows_apart = GROUPS * blockDim.x;
    scalar* column = a + p.first * p.ld;

    scalar x[ROWS][WIDTH];
    u32 places[ROWS];
    XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
        u32 row = first_row + r * rows_apart;
        places[r] = row < p.rows ? row : NOWHERE;
        XPU_UNROLL for (u32 j = 0; j < WIDTH; j++)
            x[r][j] = row < p.rows && j < p.width ? column[j * p.ld + row] : from_real(0);
    }
    if (item < 2) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(address(arrivals + item)) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    cluster_barrier();

    u32 source = 0, target = lane;
    XPU_NO_UNROLL for (u32 k = 0; k < p.width; k++, column += p.ld) {
        const u32 set = k % 2;
        u64 largest = 0;
        u32 place = NOWHERE, chosen = 0;
        XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
            real size = places[r] == NOWHERE ? 0 : magnitude(x[r][0]);
            u64 bits = DOUBLE ? xpu_f64_to_bits(size) : (u64)xpu_f32_to_bits(size) << 32;
            if (bits > largest || (bits == largest && places[r] < place)) largest = bits, place = places[r], chosen = r;
        }
        if (lane == best_lane(largest >> 32, (u32)largest, place)) {
            Candidate* own = &of_warps[set][warp];
            *(uint4*)own = make_uint4(largest >> 32, (u32)largest, place, first_row + chosen * rows_apart);
            XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
                if (r != chosen) continue;
                XPU_UNROLL for (u32 j = 0; j < WIDTH; j++) own->row[j] = x[r][j];
                // Keeps the rows' stores apart, which would otherwise index the registers.
                asm volatile("// row %0" :: "r"(r) : "memory");
            }
        }
        if (item == 0)
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                         :: "r"(address(arrivals + set)), "r"((u32)sizeof(of_groups[0])) : "memory");
        xpu_barrier();
        if (warp < GROUPS) {
            const uint4* best = (const uint4*)best_of(of_warps[set], blockDim.x / 32);
            if (lane < QUADS)
                post(address_in(warp, (uint4*)&of_groups[set][rank] + lane), best[lane], address_in(warp, arrivals + set));
        }
        await_phase(address(arrivals + set), k / 2 % 2);

        const Candidate* winner = best_of(of_groups[set], GROUPS);
        const scalar pivot = winner->row[0];
        const u32 from = winner->place, winning_row = winner->source;
        scalar negated[ROWS];
        if (!COMPLEX && magnitude(pivot) > 1e-30f && magnitude(pivot) < 1e30f) {
            // A product and one correction, which is exact where the quotient is.
            const scalar inverse = divide(from_real(1), pivot);
            XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
                scalar rough = multiply(x[r][0], inverse);
                negated[r] = negate(multiply_add(multiply_add(negate(rough), pivot, x[r][0]), inverse, rough));
            }
        } else {
            // As in LAPACK, a column of zeros is passed over.
            XPU_UNROLL for (u32 r = 0; r < ROWS; r++) negated[r] = negate(is_zero(pivot) ? x[r][0] : divide(x[r][0], pivot));
        }
        XPU_UNROLL for (u32 r = 0; r < ROWS; r++) {
            places[r] = places[r] == from ? NOWHERE : places[r] == k ? from : places[r];
            if (places[r] != NOWHERE) column[first_row + r * rows_apart] = negate(negated[r]);
        }
        XPU_UNROLL for (u32 j = 1; j < WIDTH; j++)
            XPU_UNROLL for (u32 r = 0; r < ROWS; r++) x[r][j - 1] = multiply_add(negated[r], winner->row[j], x[r][j]);
        target = target == from ? k : target == k ? from : target;
        if (lane == k) source = winning_row;
        if (rank == GROUPS - 1 && item >= blockDim.x - 32) {
            if (k + lane < p.width) column[lane * p.ld + winning_row] = winner->row[lane];
            if (lane == 0) pivots[p.origin + k] = p.origin + from;
            if (lane == 0 && is_zero(pivot)) atomicMax(failure, 0xffffffffu - p.origin - k);
        }
    }
    finish_rows(p, a, source, target);
}
