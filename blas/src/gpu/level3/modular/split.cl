// Scales each line to integers, stores their residues, and says if the bound cannot be shown.
//
// A group reads its LINES lines twice: for their lengths, and to split them. An item has a chunk at
// a time: two of every 16 depths of a stage. Any order will do, since both factors have it.

#define LINES 8
#define GROUP 256
#define SWEEP (GROUP / (8 * LINES))  // stages that the group takes at once

XPU_FN void fetch_pairs(Operand x, u32 form, bool aligned, u32 line, u32 depth, scalar* values) {
    x.aligned = aligned;
    XPU_UNROLL for (u32 i = 0; i < 8; i++)
        fetch_general(x, form, line, depth + 16 * i, 1, 2, values + 2 * i);
}

XPU_FN void fetch_chunk(Operand x, u32 line, u32 stage, u32 chunk, scalar* values) {
    const u32 depth = stage * STAGE_DEPTH + 2 * chunk;
    const u32 part = part_of(x, line, stage * STAGE_DEPTH, 1, STAGE_DEPTH);
    if (part == STORED_PART && x.aligned) fetch_pairs(x, x.form, true, line, depth, values);
    else if (part == STORED_PART) fetch_pairs(x, x.form, false, line, depth, values);
    else if (part == MIRRORED_PART) fetch_pairs(x, mirror_form(x.form), false, line, depth, values);
    else XPU_UNROLL for (u32 i = 0; i < 16; i++) values[i] = fetch_one(x, line, depth + i / 2 * 16 + i % 2);
}

XPU_FN f64 part_at(scalar z, u32 part) { return part ? imaginary_part(z) : real_part(z); }

// The sum of `own` over the items of a line, in a fixed order.
XPU_FN f64 sum_of_line(XPU_LOCAL f64* board, f64 own) {
    board[xpu_item_x()] = own;
    xpu_barrier();
    f64 sum = 0;
    for (u32 i = 0; i < GROUP / LINES; i++) sum += board[i / 4 * 4 * LINES + xpu_item_x() / 4 % LINES * 4 + i % 4];
    return sum;
}

XPU_FN u64 biased_integer(f64 x) {
#ifdef XPU_OPENCL
    return (u64)convert_long_rte(x) + BIAS;
#else
    return (u64)__double2ll_rn(x) + BIAS;
#endif
}

XPU_FN void store_planes(XPU_GLOBAL uint4* to, u64 plane_chunks, const u64* integers) {
    NEVER_UNROLL for (u32 plane = 0; plane < PLANES; plane++, to += plane_chunks) {
        const Modulus modulus = moduli[plane];
        Chunk bytes;
        XPU_UNROLL for (u32 i = 0; i < 4; i++) bytes.words[i] = 0;
        XPU_UNROLL for (u32 i = 0; i < 16; i++) {
            u32 sum = modulus.unbias;
            XPU_UNROLL for (u32 w = 0; w < 2 * PARTS; w++)
                sum = add_byte_products(integers[i * PARTS + w / 2] >> w % 2 * 32, modulus.worths[w], sum);
            // Under 2^24 the quotient needs no correction.
            bytes.words[i / 4] += (sum - high_product(sum, modulus.reciprocal) * modulus.value) << i % 4 * 8;
        }
        *to = bytes.chunk;
    }
}

XPU_KERNEL(GROUP) split(Problem p, Planes k, FACTOR_PARAMETERS, XPU_BUFFER(uint4, scratch)) {
    BIND_FACTORS;
    XPU_BIND(uint4, scratch);
    XPU_SHARED f64 boards[2 * GROUP];
    const Operand x = SIDE ? right_factor(p, b, b_table, 0) : left_factor(p, a, a_table, 0);
    const u32 own = xpu_group_x() * LINES + xpu_item_x() / 4 % LINES;
    const u32 line = (SIDE ? p.left : p.top) + own, first = xpu_item_x() / (8 * LINES);
    const u32 chunk = xpu_item_x() % 4 + xpu_item_x() / (4 * LINES) % 2 * 4;
    scalar values[16];

    f64 squares = 0;
    for (u32 stage = first; stage < k.stages; stage += SWEEP) {
        fetch_chunk(x, line, stage, chunk, values);
        XPU_UNROLL for (u32 i = 0; i < 16 * PARTS; i++) {
            f64 part = part_at(values[i / PARTS], i % PARTS), square = part * part;
            // What underflows must not pass for a zero.
            squares += part != 0 && square < 0x1p-1000 ? 0x1p-1000 : square;
        }
    }
    squares = sum_of_line(boards, squares);
    // Within these, no scaling leaves the range of f64.
    const bool can_scale = squares >= 0x1p-900 && squares <= 0x1p900;
    const f64 room = can_scale ? LONGEST_LINE / sqrt(squares) : 1;
    const f64 scale = xpu_f64_from_bits(xpu_f64_to_bits(room) >> 52 << 52);

    // Backwards, since the end of the lines is what the cache still holds.
    f64 fullness = 0;
    const u64 plane_chunks = (u64)k.stages * k.counts[SIDE] * 8;
    for (u32 turn = first; turn < k.stages; turn += SWEEP) {
        const u32 stage = k.stages - 1 - turn;
        fetch_chunk(x, line, stage, chunk, values);
        u64 integers[16 * PARTS];
        XPU_UNROLL for (u32 i = 0; i < 16; i++) {
            scalar scaled = scale_parts(scale, values[i]);
            f64 size = COMPLEX ? fmax(fabs(real_part(scaled)), fabs(imaginary_part(scaled))) : fabs(real_part(scaled));
            fullness += size < k.sizeable ? size : k.sizeable;
            XPU_UNROLL for (u32 part = 0; part < PARTS; part++)
                integers[i * PARTS + part] = biased_integer(part_at(scaled, part));
        }
        store_planes(scratch + line_position(k, SIDE, 0, stage, own) + (chunk ^ own % 8), plane_chunks, integers);
    }
    fullness = sum_of_line(boards + GROUP, fullness);

    if (first > 0 || chunk > 0) return;
    ((XPU_GLOBAL f64*)(scratch + k.unscales[SIDE]))[own] = 1 / scale;
    if (squares != 0 && !(can_scale && fullness >= k.least_fullness))
        xpu_atomic_or((XPU_GLOBAL u32*)scratch, 1u);
}
