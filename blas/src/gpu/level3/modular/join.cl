// From a result's residues to the result, by the Chinese remainder theorem. An item has the four
// rows of a word.

#define GROUP 64

// For each plane, the three pieces of its weight in the real part, and in the imaginary one.
XPU_CONSTANT f64 weights[PLANES * 6] = {WEIGHTS};
XPU_CONSTANT f64 range[3] = {RANGE};

// The integer nearest to 0 that the pieces' sums stand for. All but the last two steps are exact.
XPU_FN f64 joined(const f64* sums) {
    const f64 laps = rint(fma(sums[2], PIECE, sums[1]) * (1 / (range[2] * PIECE + range[1])));
    f64 pieces[3];
    ALWAYS_UNROLL for (u32 i = 0; i < 3; i++) pieces[i] = fma(-laps, range[i], sums[i]);
    // With this carry, a result of few bits is not rounded at all.
    const f64 carry = rint(pieces[0] * (1 / PIECE));
    return fma(fma(pieces[2], PIECE, pieces[1] + carry), PIECE, fma(-carry, PIECE, pieces[0]));
}

XPU_KERNEL(GROUP) join(Problem p, Planes k, XPU_BUFFER(const uint4, scratch), RESULT_PARAMETERS) {
    XPU_BIND(const uint4, scratch);
    BIND_RESULT;
    const u32 down = k.counts[0] / (4 * GROUP), column = xpu_group_x() / down;
    const u32 word = xpu_group_x() % down * GROUP + xpu_item_x(), row = row_of_word(word);
    const Output out = job_output(p, c, c_table, bias, 0);
    if (is_given_up(scratch) || !writes_any(out, p.top + row, 10, p.left + column, 1)) return;

    u32 words[PLANES];
    XPU_UNROLL for (u32 plane = 0; plane < PLANES; plane++)
        words[plane] = ((const XPU_GLOBAL u32*)(scratch + result_position(k, plane, 0, column)))[word];
    const XPU_GLOBAL f64* row_unscales = (const XPU_GLOBAL f64*)(scratch + k.unscales[0]);
    const f64 column_unscale = ((const XPU_GLOBAL f64*)(scratch + k.unscales[1]))[column];

    scalar results[4];
    XPU_UNROLL for (u32 e = 0; e < 4; e++) {
        f64 sums[6] = {0, 0, 0, 0, 0, 0};
        XPU_UNROLL for (u32 plane = 0; plane < PLANES; plane++)
            XPU_UNROLL for (u32 i = 0; i < 3 * PARTS; i++)
                sums[i] = fma((f64)(words[plane] >> 8 * e & 255), weights[plane * 6 + i], sums[i]);
        const scalar integer = from_parts(joined(sums), COMPLEX ? joined(sums + 3) : 0);
        results[e] = scale_parts(row_unscales[row + e / 2 * 8 + e % 2] * column_unscale, integer);
    }
    XPU_UNROLL for (u32 pair = 0; pair < 2; pair++)
        store_column(out, p.top + row + 8 * pair, 2, p.left + column, results + 2 * pair);
}
