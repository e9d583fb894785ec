// A factor's way from where it is, through shared memory, to a unit's terms.
//
// A stage has TILE_DEPTH of each of a tile's lines, in runs of elements that are neighbours in
// memory. A run is copied in the aligned chunks of 16 bytes that cover it, so in shared memory it
// starts as far into its first chunk as it did before. What lies past the depth arrives as zero;
// lines that do not exist hold anything, which reaches only results that are not stored.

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

// Copies a chunk of which so many `bytes` exist. Unless it `fills` the rest with zeros, it copies
// all of the chunk or nothing.
XPU_FN void copy_chunk(XPU_LOCAL u8* to, const XPU_GLOBAL u8* from, i32 bytes, bool fills) {
#if NVIDIA >= 80
    if (fills)
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                     :: "r"(shared_address(to)), "l"((u64)from), "r"(max(min(bytes, 16), 0)) : "memory");
    else
        asm volatile("{ .reg .pred p; setp.gt.s32 p, %2, 0; @p cp.async.cg.shared.global.L2::128B [%0], [%1], 16; }"
                     :: "r"(shared_address(to)), "l"((u64)from), "r"(bytes) : "memory");
#else
    if (bytes >= (fills ? 16 : 1)) *(XPU_LOCAL Bits*)to = *(const XPU_GLOBAL Bits*)from;
    else if (fills && bytes <= 0) XPU_UNROLL for (u32 i = 0; i < 4; i++) ((XPU_LOCAL u32*)to)[i] = 0;
    else if (fills) XPU_NO_UNROLL for (i32 i = 0; i < 16; i++) to[i] = i < bytes ? from[i] : 0;
#endif
}

// Copies the chunk at `byte` of run number `run`, and of every `apart`th after it.
XPU_FN void copy_runs(Source f, XPU_LOCAL u8* to, const XPU_GLOBAL u8* from, u32 depths, bool fills,
                      u32 run, u32 apart, u32 byte) {
    const u32 all_runs = runs_deep(f) ? f.tile_lines : TILE_DEPTH;
    i32 runs = (runs_deep(f) ? f.lines : depths) - run, bytes = (runs_deep(f) ? depths : f.lines) * f.size - byte;
    from += run * f.pitch + byte;
    to += run * f.shared_pitch + byte;
    if (apart > all_runs && run >= all_runs) return;
    XPU_UNROLL for (i32 i = 0; i < all_runs; i += apart, from += apart * f.pitch) {
#if NVIDIA >= 80
        // Otherwise the compiler keeps a register for each chunk's offset, and spills.
        asm volatile("" : "+l"(from), "+r"(runs), "+r"(bytes));
#endif
        i32 shift = f.aligned ? 0 : (u32)(size_t)from % 16;
        const XPU_GLOBAL u8* chunk = f.aligned ? from : (const XPU_GLOBAL u8*)((size_t)from & ~(size_t)15);
        bool exists = i < runs || (!fills && !runs_deep(f));
        copy_chunk(to + i * f.shared_pitch, chunk, exists ? bytes + shift : 0, fills);
    }
}

// Starts to copy stage number `stage`, of which `depths` exist.
XPU_FN void copy_stage(Source f, XPU_LOCAL u8* to, u32 stage, u32 depths, bool fills) {
    const u32 chunks = ceiling_divide((runs_deep(f) ? TILE_DEPTH : f.tile_lines) * f.size, 16),
              item = xpu_item_x() % GROUP;
    const XPU_GLOBAL u8* from = f.first + (u64)stage * TILE_DEPTH * (runs_deep(f) ? f.size : f.pitch);
    copy_runs(f, to, from, depths, fills, item / chunks, GROUP / chunks, item % chunks * 16);
    if (!f.aligned) copy_runs(f, to, from, depths, fills, item, GROUP, chunks * 16);
}

XPU_FN u32 run_of(Source f, Spot at) { return runs_deep(f) ? at.line : at.depth; }
XPU_FN u32 offset_of(Source f, Spot at) {
    return run_of(f, at) * f.shared_pitch + (runs_deep(f) ? at.depth : at.line) * f.size;
}

// The element that is `ahead` of a lane's `own`. The former is a constant, and kept apart so that it
// costs no register.
XPU_FN const XPU_LOCAL u8* staged(Source f, const XPU_LOCAL u8* stage, Spot own, Spot ahead) {
    u32 shift = shift_of(f, run_of(f, own) + run_of(f, ahead) % (16 / f.size));
    return stage + (offset_of(f, own) + shift) + offset_of(f, ahead);
}

#if PACKING > 1
XPU_FN void read_term(Source f, const XPU_LOCAL u8* stage, Spot own, Spot ahead, u32 apart, term* to) {
    *to = 0;
    if (f.aligned && runs_deep(f)) *to = *(const XPU_LOCAL u32*)staged(f, stage, own, ahead);
    else XPU_UNROLL for (u32 e = 0; e < PACKING; e++) {
        const XPU_LOCAL u8* at = staged(f, stage, own, moved(ahead, spot(0, e)));
        *to |= (u32)(PACKING == 2 ? *(const XPU_LOCAL u16*)at : *at) << 32 / PACKING * e;
    }
}
#else
XPU_FN f32 from_e4m3(u32 bits) {
    if ((bits & 0x7f) == 0x7f) return xpu_f32_from_bits(0x7fc00000u);
    return xpu_f16_to_f32((f16)((bits & 0x80) << 8 | (bits & 0x7f) << 7)) * 256.0f;
}

// An imaginary part goes `apart` terms after its real one.
XPU_FN void read_term(Source f, const XPU_LOCAL u8* stage, Spot own, Spot ahead, u32 apart, term* to) {
    const XPU_LOCAL u8* at = staged(f, stage, own, ahead);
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

// This lane's terms of the block that is `ahead` of its team's `first` in a stage.
XPU_FN void read_block(Source f, bool is_x, const XPU_LOCAL u8* stage, Spot first, Spot ahead, term* terms) {
    u32 lane = xpu_item_x() % LANES;
#if NVIDIA && PACKING > 1
    if (f.aligned && (runs_deep(f) || PACKING == 2)) {
        // Each eight lanes point at the runs of one term.
        Spot corner = is_x ? x_spot(0, lane / 8) : y_spot(0, lane / 8 % 2);
        Spot own = moved(corner, runs_deep(f) ? spot(lane % 8, 0) : spot(0, lane % 8));
        u32 address = shared_address(stage) + offset_of(f, moved(first, own)) + offset_of(f, ahead);
        if (runs_deep(f)) { LOAD_MATRICES(""); }
        else { LOAD_MATRICES(".trans"); }
        return;
    }
#endif
    const u32 count = is_x ? X_TERMS : Y_TERMS;
    Spot own = moved(first, is_x ? x_spot(lane, 0) : y_spot(lane, 0));
    ALWAYS_UNROLL for (u32 i = 0; i < count; i++)
        read_term(f, stage, own, moved(ahead, is_x ? x_spot(0, i) : y_spot(0, i)), count, terms + i);
}
