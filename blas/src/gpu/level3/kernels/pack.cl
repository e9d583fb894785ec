// Packs both factors. A group takes PACK_LINES lines, and an item 32 bytes of one line's stage at
// a time. With SPLIT the group reads its lines twice: once for their scales, once to split them.

#define PATCH (STAGE_DEPTH / 4)
#define RUN_LENGTH (SPLIT ? PATCH : PATCH / 2)
#define REALS (PATCH * PARTS)
#define SWEEP (PACK_GROUP / (4 * PACK_LINES))  // stages that the group takes at once

// Scaled, an element of this size or more counts towards the lower bound.
#define SIZEABLE 32.0f
// Scaled, an element under this size may lose up to 2^-25 to the underflow of its low piece.
#define UNDERFLOWS 0.5f
// What the group finds out about a line.
#define LARGEST 0
#define NONZERO 1
#define UNDERFLOWING 2
#define SIZEABLES 3

XPU_FN u32 size_bits(real x) { return xpu_f32_to_bits(x) & 0x7fffffffu; }

// A split patch makes two chunks; otherwise each chunk is a patch of its own, half a stage apart.
XPU_FN void fetch_reals(Operand x, u32 line, u32 depth, real* reals) {
    scalar patch[PATCH];
    fetch_patch(x, line, depth, 1, RUN_LENGTH, patch);
    if (!SPLIT) fetch_patch(x, line, depth + STAGE_DEPTH / 2, 1, RUN_LENGTH, patch + PATCH / 2);
    XPU_UNROLL for (u32 i = 0; i < REALS; i++)
        reals[i] = i % PARTS ? imaginary_part(patch[i / PARTS]) : real_part(patch[i / PARTS]);
}

XPU_FN void store_reals(XPU_GLOBAL uint4* stage, u32 line, u32 quarter, const real* reals) {
    union {
        uint4 chunks[2];
        u32 words[8];
        real reals[32 / sizeof(real)];
    } out;
#if SPLIT
    XPU_UNROLL for (u32 i = 0; i < 4; i++) {
        u32 high = out.words[i] = pair_of_halves(reals[2 * i], reals[2 * i + 1]);
        out.words[4 + i] = pair_of_halves(reals[2 * i] - xpu_f16_to_f32((f16)high),
                                          reals[2 * i + 1] - xpu_f16_to_f32((f16)(high >> 16)));
    }
#elif ELEMENT_BYTES == 2
    XPU_UNROLL for (u32 i = 0; i < 8; i++)
        out.words[i] = pair_of_halves(reals[2 * i], reals[2 * i + 1]);
#else
    XPU_UNROLL for (u32 i = 0; i < REALS; i++) out.reals[i] = reals[i];
#endif
    stage[line * 8 + (quarter ^ line % 8)] = out.chunks[0];
    stage[line * 8 + ((quarter + 4) ^ line % 8)] = out.chunks[1];
}

// Any scaling keeps clear of f32's own limits between these largest elements.
XPU_FN bool can_scale(u32 largest) {
    return largest >= (127u - 110) << 23 && largest < 0x7f800000u;
}

XPU_FN Line describe_line(const XPU_LOCAL u32* counts, u32 depth, f32 scale, u32 place) {
    // Each underflow is multiplied by less than 2^15, and all of them together may take a quarter
    // of the bound, depth * 2^-24 times the sum of sizes.
    f32 need = counts[UNDERFLOWING] * 65536.0f / depth;
    // A row and a column that are each more than half sizeable must meet in sizeable elements.
    f32 credit = (counts[SIZEABLES] - 0.5f * depth) * (SIZEABLE * SIZEABLE) - need;
    if (counts[LARGEST] == 0) {
        need = -1e30f;
    } else if (!can_scale(counts[LARGEST]) || counts[NONZERO] == 1) {
        // A line with one element selects or scales, and must keep the other factor's last bit.
        need = credit = xpu_f32_from_bits(0x7fc00000u);
    }
    u32 only = counts[LARGEST] >= 0x7f800000u ? NOT_FINITE : counts[NONZERO] > 1 ? SEVERAL : place;
    Line line = {1.0f / scale, need, credit, only};
    return line;
}

// Packs the lines from `first` on of a factor whose window starts at line `origin`. Each becomes
// `copies` packed lines, of which a stage has `count`.
XPU_FN void pack_lines(Problem p, Packing k, Operand x, u32 origin, u32 first, u32 tile, u32 copies,
                       u32 count, XPU_GLOBAL uint4* packed, XPU_GLOBAL Line* lines,
                       XPU_LOCAL u32* all_counts) {
    u32 job = xpu_group_z(), quarter = xpu_item_x() % 4, own = xpu_item_x() / 4 % PACK_LINES,
        line = first + own;
    Span depths = job_depths(p, job);
    Span stages =
        stage_span(p, job, nonzero_depths(x.form, origin + first / tile * tile, tile, depths));
    u32 start = stages.begin + xpu_group_y() * SWEEP + xpu_item_x() / (4 * PACK_LINES),
        leap = xpu_groups_y() * SWEEP;
    u32 turns = start < stages.end ? ceiling_divide(stages.end - start, leap) : 0;
    u32 depth = depths.begin + quarter * RUN_LENGTH;
    real reals[PACK_UNROLL][REALS];

#if SPLIT
    XPU_LOCAL u32* counts = all_counts + own * 4;
    if (xpu_item_x() < 4 * PACK_LINES) all_counts[xpu_item_x()] = 0;
    xpu_barrier();
    u32 largest = 0, nonzero = 0, underflowing = 0, sizeable = 0, place = depths.begin;
    for (u32 turn = 0; turn < turns; turn += PACK_UNROLL) {
        XPU_UNROLL for (u32 u = 0; u < PACK_UNROLL; u++)
            fetch_reals(x, origin + line,
                        depth + (start + smaller(turn + u, turns - 1) * leap) * STAGE_DEPTH,
                        reals[u]);
        XPU_UNROLL for (u32 i = 0; i < PACK_UNROLL * REALS; i++)
            largest = larger(largest, size_bits(reals[i / REALS][i % REALS]));
    }
    xpu_atomic_max(counts + LARGEST, largest);
    xpu_barrier();
    largest = counts[LARGEST];
    f32 scale =
        can_scale(largest) ? xpu_f32_from_bits((2 * 127 + 14 - (largest >> 23)) << 23) : 1.0f;
#endif

    // Backwards, since the end of the lines is what the cache still holds.
    for (u32 turn = 0; turn < turns; turn += PACK_UNROLL) {
        u32 stage = start + (turns - 1 - turn) * leap;
        XPU_UNROLL for (u32 u = 0; u < PACK_UNROLL; u++)
            if (turn + u < turns)
                fetch_reals(x, origin + line, depth + (stage - u * leap) * STAGE_DEPTH, reals[u]);
        XPU_UNROLL for (u32 u = 0; u < PACK_UNROLL; u++) {
            if (turn + u >= turns) break;
#if SPLIT
            XPU_UNROLL for (u32 i = 0; i < REALS; i++) {
                bool is_nonzero = reals[u][i] != 0;
                reals[u][i] *= scale;
                nonzero += is_nonzero;
                place = is_nonzero ? depth + (stage - u * leap) * STAGE_DEPTH + i / PARTS : place;
                underflowing += is_nonzero && fabs(reals[u][i]) < UNDERFLOWS;
                sizeable += fabs(reals[u][i]) >= SIZEABLE;
            }
#endif
            XPU_GLOBAL uint4* to = packed + stage_position(k, count, job, stage - u * leap, 0);
            XPU_UNROLL for (u32 copy = 0; copy < copies; copy++) {
                real turned[REALS];
                XPU_UNROLL for (u32 i = 0; i < REALS; i++)
                    turned[i] = copies == 1 ? reals[u][i]
                                : copy      ? reals[u][i ^ 1]
                                : i % 2     ? -reals[u][i]
                                            : reals[u][i];
                store_reals(to, line * copies + copy, quarter, turned);
            }
        }
    }

#if SPLIT
    xpu_atomic_add(counts + NONZERO, nonzero);
    xpu_atomic_add(counts + UNDERFLOWING, underflowing);
    xpu_atomic_add(counts + SIZEABLES, sizeable);
    xpu_barrier();
    if (counts[NONZERO] == 1 ? nonzero == 1 : xpu_item_x() < 4 * PACK_LINES && quarter == 0)
        lines[(u64)job * (count / copies) + line] =
            describe_line(counts, (depths.end - depths.begin) * PARTS, scale, place);
#endif
}

// The groups along x take the rows and then the columns. There are none for a direct factor, nor
// for columns that are the rows over again.
XPU_KERNEL(PACK_GROUP) pack(Problem p, Packing k, FACTOR_PARAMETERS, XPU_BUFFER(uint4, scratch)) {
    BIND_FACTORS;
    XPU_BIND(uint4, scratch);
    XPU_SHARED u32 counts[4 * PACK_LINES];
    if (is_called_off(a_table)) return;
    u32 first = xpu_group_x() * PACK_LINES, rows = A_DIRECT ? 0 : k.counts[0] / PARTS;
    if (!A_DIRECT && first < rows) {
        pack_lines(p, k, left_factor(p, a, a_table, xpu_group_z()), p.top, first, TILE_ROWS, PARTS,
                   k.counts[0], scratch + k.factors[0], (XPU_GLOBAL Line*)(scratch + k.lines[0]),
                   counts);
    } else if (!B_DIRECT) {
        pack_lines(p, k, right_factor(p, b, b_table, xpu_group_z()), p.left, first - rows,
                   TILE_COLUMNS, 1, k.counts[1], scratch + k.factors[1],
                   (XPU_GLOBAL Line*)(scratch + k.lines[1]), counts);
    }
}
