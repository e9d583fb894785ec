// A factor's way from where it is, through shared memory, to a unit's terms.
//
// A stage has TILE_DEPTH of each of a tile's lines, in runs of elements that are neighbours in
// memory. A run is copied in the aligned chunks of 16 bytes that cover it, so in shared memory it
// starts as far into its first chunk as it did before. What lies past its end arrives as zero.

typedef struct {
    const XPU_GLOBAL u8* first;  // the tile's first element
    u64 pitch;                   // bytes from run to run
    u32 lines;                   // those of the tile that exist
    // The rest are constants.
    u32 format, size, form, tile_lines, shared_pitch;
    bool aligned;  // every run starts a chunk
} Source;

XPU_FN bool runs_deep(Source f) { return f.form & DEPTH_ADJACENT; }

XPU_FN Source locate(Source f, const XPU_GLOBAL u8* item, u64 ld, u32 line, u32 lines, u32 depth) {
    f.first = item + position(f.form, ld, line, depth) * f.size;
    // A single run is aligned with any `ld`, and so must be the addresses of those that do not exist.
    f.pitch = ld * f.size & ~(u64)(f.aligned ? 15 : 0);
    f.lines = smaller(lines - line, f.tile_lines);
    return f;
}

// A stage is a multiple of 16 bytes deep, so this is the same in each.
XPU_FN u32 shift_of(Source f, u32 run) {
    return f.aligned ? 0 : ((u32)(size_t)f.first + run % (16 / f.size) * (u32)f.pitch) % 16;
}

XPU_FN void copy_chunk(XPU_LOCAL u8* to, const XPU_GLOBAL u8* from, i32 bytes) {
    bytes = bytes < 0 ? 0 : bytes > 16 ? 16 : bytes;
#if NVIDIA >= 80
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                 :: "r"(shared_address(to)), "l"((u64)from), "r"(bytes) : "memory");
#else
    if (bytes == 16) *(XPU_LOCAL uint4*)to = *(const XPU_GLOBAL uint4*)from;
    else XPU_NO_UNROLL for (i32 i = 0; i < 16; i++) to[i] = i < bytes ? from[i] : 0;
#endif
}

// Starts to copy stage number `stage`, of which `depths` exist.
XPU_FN void copy_stage(Source f, XPU_LOCAL u8* to, u32 stage, u32 depths) {
    const u32 all_runs = runs_deep(f) ? f.tile_lines : TILE_DEPTH,
              chunks = ceiling_divide((runs_deep(f) ? TILE_DEPTH : f.tile_lines) * f.size, 16);
    u32 runs = runs_deep(f) ? f.lines : depths;
    i32 bytes = (runs_deep(f) ? depths : f.lines) * f.size;
    const XPU_GLOBAL u8* from = f.first + (u64)stage * TILE_DEPTH * (runs_deep(f) ? f.size : f.pitch);
#define COPY(run, byte)                                                                           \
    copy_chunk(to + (run) * f.shared_pitch + (byte), from + (run) * f.pitch + (byte) - shift_of(f, run), \
               (run) < runs ? bytes + (i32)shift_of(f, run) - (i32)(byte) : 0)
    XPU_UNROLL for (u32 i = 0; i < all_runs * chunks; i += GROUP) {
        u32 index = i + xpu_item_x() % GROUP;
        if (i + GROUP <= all_runs * chunks || index < all_runs * chunks)
            COPY(index / chunks, index % chunks * 16);
    }
    if (!f.aligned)
        XPU_UNROLL for (u32 i = 0; i < all_runs; i += GROUP)
            if (i + xpu_item_x() < all_runs) COPY(i + xpu_item_x(), chunks * 16);
}

XPU_FN const XPU_LOCAL u8* staged(Source f, const XPU_LOCAL u8* stage, u32 line, u32 depth) {
    u32 run = runs_deep(f) ? line : depth;
    return stage + (run * f.shared_pitch + shift_of(f, run) + (runs_deep(f) ? depth : line) * f.size);
}

#if PACKING > 1
XPU_FN void read_term(Source f, const XPU_LOCAL u8* stage, u32 line, u32 depth, u32 apart, term* to) {
    *to = 0;
    if (f.aligned && runs_deep(f)) *to = *(const XPU_LOCAL u32*)staged(f, stage, line, depth);
    else XPU_UNROLL for (u32 e = 0; e < PACKING; e++) {
        const XPU_LOCAL u8* at = staged(f, stage, line, depth + e);
        *to |= (u32)(PACKING == 2 ? *(const XPU_LOCAL u16*)at : *at) << 32 / PACKING * e;
    }
}
#else
XPU_FN f32 from_e4m3(u32 bits) {
    if ((bits & 0x7f) == 0x7f) return xpu_f32_from_bits(0x7fc00000u);
    return xpu_f16_to_f32((f16)((bits & 0x80) << 8 | (bits & 0x7f) << 7)) * 256.0f;
}

// An imaginary part goes `apart` terms after its real one.
XPU_FN void read_term(Source f, const XPU_LOCAL u8* stage, u32 line, u32 depth, u32 apart, term* to) {
    const XPU_LOCAL u8* at = staged(f, stage, line, depth);
    if (f.format == OF_F16) *to = xpu_f16_to_f32(*(const XPU_LOCAL f16*)at);
    else if (f.format == OF_BF16) *to = xpu_bf16_to_f32(*(const XPU_LOCAL bf16*)at);
    else if (f.format == OF_I8) *to = (i8)*at;
    else if (f.format == OF_E4M3) *to = from_e4m3(*at);
    else if (f.format == OF_E5M2) *to = xpu_f16_to_f32((f16)(*at << 8));
    else {
        scalar found = conjugate_if(f.form & CONJUGATED, *(const XPU_LOCAL scalar*)at);
        to[0] = real_part(found);
        if (COMPLEX) to[apart] = imaginary_part(found);
    }
}
#endif

#if NVIDIA && PACKING > 1
#define LOAD_MATRICES(how)                                                                        \
    if (is_x) asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                           : "=r"(terms[0]), "=r"(terms[1]), "=r"(terms[2]), "=r"(terms[3]) : "r"(address) : "memory"); \
    else asm volatile("ldmatrix.sync.aligned.m8n8.x2" how ".shared.b16 {%0, %1}, [%2];"           \
                      : "=r"(terms[0]), "=r"(terms[1]) : "r"(address) : "memory")
#endif

// This lane's terms of the block that starts at `line` and `depth` of a stage.
XPU_FN void read_block(Source f, bool is_x, const XPU_LOCAL u8* stage, u32 line, u32 depth, term* terms) {
    u32 lane = xpu_item_x() % LANES;
#if NVIDIA && PACKING > 1
    if (f.aligned && (runs_deep(f) || PACKING == 2)) {
        // Each eight lanes point at the runs of one term.
        Spot corner = is_x ? x_spot(0, lane / 8) : y_spot(0, lane / 8 % 2);
        u32 address = shared_address(staged(f, stage, line + corner.line + (runs_deep(f) ? lane % 8 : 0),
                                            depth + corner.depth + (runs_deep(f) ? 0 : lane % 8)));
        if (runs_deep(f)) { LOAD_MATRICES(""); }
        else { LOAD_MATRICES(".trans"); }
        return;
    }
#endif
    const u32 count = is_x ? X_TERMS : Y_TERMS;
    ALWAYS_UNROLL for (u32 i = 0; i < count; i++) {
        Spot own = is_x ? x_spot(lane, i) : y_spot(lane, i);
        read_term(f, stage, line + own.line, depth + own.depth, count, terms + i);
    }
}
