// From a warp's sums to results. The instructions' rows are the result's columns, so that a lane
// has neighbours in memory: of a strip, lane 4g + t holds the real numbers 8i + 2t and 8i + 2t + 1
// of column g in sums[4i] and sums[4i + 1], and those of column g + 8 in the next two.

#define PAIR (2 / PARTS)  // results in two real numbers

typedef struct XPU_ALIGN(PAIR* RESULT_BYTES < 16 ? PAIR * RESULT_BYTES : 16) {
    result at[PAIR];
} Pair;

XPU_FN bool whole_warp(bool holds) {
    u32 all;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.all.pred p, p, -1; selp.u32 %0, 1, 0, p; }"
                 : "=r"(all) : "r"((u32)holds));
    return all;
}

#if SPLIT
// Undoes the scaling, and says whether this lane's sums keep the bound of plain arithmetic. That
// takes a sum of the products' sizes that is large beside what the pieces lost to underflow; the
// result's own size and the lines' credits are two lower bounds on it. A line that the split
// cannot serve at all has NaN for both.
XPU_FN bool strip_is_sound(const XPU_GLOBAL Line* rows, const XPU_GLOBAL Line* columns,
                           real* sums) {
    u32 lane = xpu_item_x() % 32;
    Line column[2] = {columns[lane / 4], columns[lane / 4 + 8]};
    bool sound = true;
    XPU_UNROLL for (u32 i = 0; i < 8; i++)
        XPU_UNROLL for (u32 e = 0; e < PAIR; e++) {
            Line row = rows[(4 * i + lane % 4) * PAIR + e];
            XPU_UNROLL for (u32 j = 0; j < 2; j++) {
                real* sum = sums + 4 * i + 2 * j + e;
                f32 size = fmax(fabs(sum[0]), fabs(sum[PARTS - 1])),
                    unscale = row.unscale * column[j].unscale;
                sound &= (size >= row.need + column[j].need) | (row.credit >= -column[j].credit);
                sound &= (unscale >= 0x1p-126f) & (unscale <= 0x1p127f);
                XPU_UNROLL for (u32 part = 0; part < PARTS; part++) sum[part] *= unscale;
            }
        }
    return sound;
}
#endif

XPU_FN scalar pair_sum(const real* sums, u32 pair, u32 e) {
    return from_parts(sums[2 * pair + e], sums[2 * pair + 1]);
}

#if PAIR == 2
// Stores `count` pairs of a column, every other one of `pairs`. If the column starts halfway through
// an aligned pair, a lane stores its second result together with the next lane's first.
XPU_FN void store_shifted(XPU_GLOBAL result* to, const Pair* pairs, u32 count) {
    u32 lane = xpu_item_x() % 32;
    bool odd = !is_aligned(to, 0, sizeof(Pair)), leads = lane % 4 == 0, trails = lane % 4 == 3;
    if (odd && leads) *to = pairs[0].at[0];
    XPU_UNROLL for (u32 i = 0; i < count; i++) {
        Pair own = pairs[2 * i];
        union {
            u32 words[2];
            result value;
        } next = {{0, 0}};
        next.value = leads && i + 1 < count ? pairs[2 * i + 2].at[0] : own.at[0];
        XPU_UNROLL for (u32 w = 0; w * 4 < RESULT_BYTES; w++)
            next.words[w] = xpu_shuffle(next.words[w], trails ? lane - 3 : lane + 1);
        Pair shifted = {{odd ? own.at[1] : own.at[0], odd ? next.value : own.at[1]}};
        if (odd && trails && i + 1 == count) to[8 * i + 1] = own.at[1];
        else *(XPU_GLOBAL Pair*)(to + 8 * i + odd) = shifted;
    }
}
#endif

XPU_FN void store_strip(Problem p, Packing k, Output out, const XPU_GLOBAL uint4* scratch,
                        XPU_GLOBAL Gates* gates, u32 job, u32 row, u32 column, real* sums) {
    if (!writes_any(out, row, STRIP_ROWS, column, STRIP_COLUMNS)) return;
    u32 lane = xpu_item_x() % 32;
#if GATED
#if SPLIT
    bool sound = strip_is_sound(row_lines(p, k, scratch, job, row),
                                column_lines(p, k, scratch, job, column), sums);
#else
    // A NaN may be no more than an infinity times one of the triangle's zeros.
    bool sound = true;
    XPU_UNROLL for (u32 i = 0; i < 32; i++) sound &= sums[i] == sums[i];
#endif
    sound = whole_warp(sound);
    if (lane == 0) *gate(gates, p, job, row, column) = !sound;
    if (lane == 0 && !sound) gates->ticket = p.ticket;
    if (!sound) return;
#endif

    bool inside = writes_all(out, row, STRIP_ROWS, column, STRIP_COLUMNS),
         whole = inside && is_aligned(out.data, out.ld * RESULT_BYTES, sizeof(Pair));
    row += lane % 4 * PAIR;
    column += lane / 4;
    XPU_GLOBAL result* first[2] = {out.data + column * out.ld + row,
                                   out.data + (column + 8) * out.ld + row};
    // Loads cannot pass stores that might alias them, so many come first.
    XPU_UNROLL for (u32 from = 0; from < 16; from += OLD_PAIRS) {
        Pair old[OLD_PAIRS] = {0};
#define EACH_PAIR XPU_UNROLL for (u32 i = from; i < from + OLD_PAIRS; i++)
#define EACH_RESULT XPU_UNROLL for (u32 e = 0; e < PAIR; e++)
#define ROW (row + i / 2 * 4 * PAIR + e)
#define COLUMN (column + i % 2 * 8)
#define PLACE (first[i % 2] + i / 2 * 4 * PAIR)
#define FINISHED finish(out, ROW, COLUMN, pair_sum(sums, i, e), old[i - from].at[e])
        if (whole) {
            if (out.reads)
                EACH_PAIR old[i - from] = *(XPU_GLOBAL Pair*)PLACE;
            EACH_PAIR {
                Pair pair;
                EACH_RESULT pair.at[e] = FINISHED;
                *(XPU_GLOBAL Pair*)PLACE = pair;
            }
            continue;
        }
        if (out.reads)
            EACH_PAIR
                EACH_RESULT
                    if (writes(out, ROW, COLUMN)) old[i - from].at[e] = PLACE[e];
#if PAIR == 2
        if (inside) {
            EACH_PAIR
                EACH_RESULT old[i - from].at[e] = FINISHED;
            XPU_UNROLL for (u32 j = 0; j < 2; j++)
                store_shifted(first[j] + from / 2 * 8, old + j, OLD_PAIRS / 2);
            continue;
        }
#endif
        EACH_PAIR
            EACH_RESULT
                if (writes(out, ROW, COLUMN)) PLACE[e] = FINISHED;
    }
}
