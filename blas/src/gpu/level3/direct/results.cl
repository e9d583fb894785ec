// From a group's sums to results. The sums meet in shared memory, as TEAMS_DEEP layers that are yet
// to be added. Each column lies there as far past a multiple of WIDTH as it does in the result, so
// that all but its ends are stored in whole pieces.

#define TILE_ROWS (SWAPPED ? TILE_Y : TILE_X)
#define TILE_COLUMNS (SWAPPED ? TILE_X : TILE_Y)
// The results in a piece, whose sums have 16 bytes.
#define WIDTH (16 / (u32)sizeof(scalar))
#define SUMS_PITCH (TILE_ROWS + WIDTH)
#define LAYER_PIECES (TILE_COLUMNS * SUMS_PITCH / WIDTH)

typedef struct XPU_ALIGN(WIDTH * RESULT_BYTES) {
    result at[WIDTH];
} Results;

typedef struct XPU_ALIGN(16) {
    scalar at[WIDTH];
} Sums;

XPU_FN Sums add_sums(Sums sums, Sums more) {
    XPU_UNROLL for (u32 e = 0; e < WIDTH; e++) sums.at[e] = add(sums.at[e], more.at[e]);
    return sums;
}

XPU_FN Sums add_layers(const XPU_LOCAL Sums* first) {
    Sums sums = *first;
    XPU_UNROLL for (u32 layer = 1; layer < TEAMS_DEEP; layer++) sums = add_sums(sums, first[layer * LAYER_PIECES]);
    return sums;
}

// Tiles start at multiples of WIDTH.
XPU_FN u32 column_shift(Output out, Tile tile, u32 across) {
    return ((u32)(size_t)out.data / RESULT_BYTES + across % WIDTH * (u32)out.ld) % WIDTH;
}

// The rows of a tile's column that are written, counted from the start of its first piece.
XPU_FN Span written_rows(Output out, Tile tile, u32 across) {
    u32 column = tile.column + across, shift = column_shift(out, tile, across);
    u32 end = smaller(tile.row + TILE_ROWS, C_UPPER ? smaller(out.rows, column + 1) : out.rows);
    u32 begin = C_LOWER ? larger(tile.row, column) : tile.row;
    Span rows = {begin - tile.row + shift, larger(begin, end) - tile.row + shift};
    return rows;
}

typedef struct {
    u32 down, across;
    bool exists;
} Piece;

// The sorts of pieces: those of a tile that has only whole ones, the whole ones of another, and the
// single results at its columns' ends.
#define REGULAR 0u
#define WHOLE 1u
#define ENDS 2u

XPU_FN Piece piece_at(Output out, Tile tile, u32 sort, u32 index) {
    const bool whole = sort != ENDS;
    const u32 each = whole ? TILE_ROWS / WIDTH : 2 * WIDTH, own = index % each;
    Span rows = written_rows(out, tile, index / each);
    u32 first = ceiling_divide(rows.begin, WIDTH) * WIDTH, last = larger(rows.end / WIDTH * WIDTH, first);
    u32 down = whole ? own * WIDTH : own < WIDTH ? first - WIDTH + own : last - WIDTH + own;
    Piece piece = {down, index / each,
                   sort == REGULAR || (down >= rows.begin && down < (whole ? last : rows.end))};
    return piece;
}

// Loads cannot pass stores, so several come first.
XPU_FN void store_pieces(Output out, Tile tile, u32 sort, const XPU_LOCAL scalar* shared,
                         const XPU_GLOBAL scalar* row_scales, const XPU_GLOBAL scalar* column_scales) {
    const bool whole = sort != ENDS;
    const u32 each = whole ? TILE_ROWS / WIDTH : 2 * WIDTH, width = whole ? WIDTH : 1,
              together = smaller(ceiling_divide(each * TILE_COLUMNS, GROUP), 4);
    u32 end = each * smaller(TILE_COLUMNS, out.columns - tile.column);
    NEVER_UNROLL for (u32 first = 0; first < end; first += together * GROUP) {
        Results results[4];
#define EACH_PIECE                                                                            \
    XPU_UNROLL for (u32 i = 0; i < together; i++) {                                           \
        u32 index = first + i * GROUP + xpu_item_x() % GROUP;                                 \
        Piece piece = piece_at(out, tile, sort, index);                                       \
        u32 shift = sort == REGULAR ? 0 : column_shift(out, tile, piece.across);              \
        u32 row = tile.row + piece.down - shift;                                              \
        u32 column = tile.column + piece.across;                                              \
        XPU_GLOBAL result* place = out.data + column * out.ld + row;                          \
        bool wanted = index < end && piece.exists;
        EACH_PIECE
            XPU_UNROLL for (u32 e = 0; e < width; e++) results[i].at[e] = no_result();
            if (wanted && out.reads && whole) results[i] = *(XPU_GLOBAL Results*)place;
            if (wanted && out.reads && !whole) results[i].at[0] = *place;
        }
        EACH_PIECE
            if (!wanted) continue;
            const XPU_LOCAL scalar* from = shared + piece.across * SUMS_PITCH + piece.down;
            Sums sums;
            if (whole) sums = add_layers((const XPU_LOCAL Sums*)from);
            else XPU_UNROLL for (u32 layer = 0; layer < TEAMS_DEEP; layer++)
                sums.at[0] = layer ? add(sums.at[0], from[layer * TILE_COLUMNS * SUMS_PITCH]) : *from;
            XPU_UNROLL for (u32 e = 0; e < width; e++) {
                if (ROW_SCALES) sums.at[e] = scale_by(row_scales[row + e], sums.at[e]);
                if (COLUMN_SCALES) sums.at[e] = scale_by(column_scales[column], sums.at[e]);
                results[i].at[e] = finish(out, row + e, column, sums.at[e], results[i].at[e]);
            }
            if (whole) *(XPU_GLOBAL Results*)place = results[i];
            else *place = results[i].at[0];
        }
    }
}

XPU_FN void store_tile(Output out, Tile tile, const XPU_LOCAL scalar* shared,
                       const XPU_GLOBAL scalar* row_scales, const XPU_GLOBAL scalar* column_scales) {
    bool is_level = !C_LOWER && !C_UPPER && is_aligned(out.data, out.ld * RESULT_BYTES, sizeof(Results));
    // Shallow products spend most of their instructions here, so the usual case has a short way.
    if (!ROLLED && is_level && !out.reads && tile.row + TILE_ROWS <= out.rows) {
        out.reads = false;
        store_pieces(out, tile, REGULAR, shared, row_scales, column_scales);
        return;
    }
    store_pieces(out, tile, WHOLE, shared, row_scales, column_scales);
    bool has_ends = !is_level || smaller(TILE_ROWS, out.rows - tile.row) % WIDTH != 0;
    if (WIDTH > 1 && has_ends) store_pieces(out, tile, ENDS, shared, row_scales, column_scales);
}

#if JOINS
// Adds up the slices of a tile, `radix` at a time and in a fixed order: each leaves its sums in
// `partials`, and the last to do so goes on with them all. Says whether this group is left with the
// total. The counters start and end as zero.
XPU_FN bool join_slices(Problem p, Tile tile, XPU_LOCAL Sums* shared, XPU_GLOBAL Sums* partials,
                        XPU_GLOBAL u32* counters) {
    u32 tiles = xpu_groups_x() / p.jobs, own = tile.job % p.slices;
    u32 base = (tile.job / p.slices * tiles + xpu_group_x() % tiles) * p.slices;
    u32 count = smaller(TILE_COLUMNS, p.right - tile.column) * (SUMS_PITCH / WIDTH);
    partials += (u64)base * LAYER_PIECES;
    NEVER_UNROLL for (u32 apart = 1, level = 0; apart < p.slices; apart *= p.radix, level++) {
        NEVER_UNROLL for (u32 i = xpu_item_x(); i < count; i += GROUP)
            partials[own * LAYER_PIECES + i] = add_layers(shared + i);
        own -= own % (apart * p.radix);
        u32 members = smaller(p.radix, ceiling_divide(p.slices - own, apart));
        XPU_LOCAL u32* is_last = (XPU_LOCAL u32*)(shared + TEAMS_DEEP * LAYER_PIECES);
        xpu_fence();
        xpu_barrier();
        if (xpu_item_x() == 0) {
            XPU_GLOBAL u32* counter = counters + (base + own) * LEVELS + level;
            *is_last = xpu_atomic_add(counter, 1u) == members - 1;
            if (*is_last) *counter = 0;
            xpu_fence();
        }
        xpu_barrier();
        if (!*is_last) return false;
        NEVER_UNROLL for (u32 i = xpu_item_x(); i < count * TEAMS_DEEP; i += GROUP) {
            u32 layer = i % TEAMS_DEEP, piece = i / TEAMS_DEEP;
            Sums zero = {0}, sums = zero, parts[8];
            NEVER_UNROLL for (u32 first = layer; first < members; first += 8 * TEAMS_DEEP) {
                XPU_UNROLL for (u32 j = 0; j < 8; j++) {
                    u32 member = first + j * TEAMS_DEEP;
                    parts[j] = zero;
                    if (member < members) parts[j] = partials[(own + member * apart) * LAYER_PIECES + piece];
                }
                XPU_UNROLL for (u32 j = 0; j < 8; j++) sums = add_sums(sums, parts[j]);
            }
            shared[layer * LAYER_PIECES + piece] = sums;
        }
        xpu_barrier();
    }
    return true;
}
#endif
