// Reading a factor through its storage. Both factors are seen as lines by depth: the left one's
// lines are its rows, the right one's are its columns, and depth is the index that is summed over.

#define ALWAYS_UNROLL _Pragma("unroll")
#define NEVER_UNROLL _Pragma("unroll 1")
// A CPU gains little from most unrolling, and is slow to compile it.
#if ROLLED
#undef XPU_UNROLL
#define XPU_UNROLL NEVER_UNROLL
#endif

// The bits of an operand's form, which is a constant wherever these functions are inlined.
#define DEPTH_ADJACENT 1u  // a line's elements are neighbours in memory
#define LEADING 2u         // the stored half has depth <= line; otherwise depth >= line
#define MIRRORED 4u
#define HERMITIAN 8u
#define TRIANGULAR 16u
#define UNIT 32u
#define CONJUGATED 64u

#define RUN (16 / ELEMENT_BYTES)
// What a run is moved as. With any other type than its elements', the compiler copies registers
// after a load, and so waits for it.
#ifdef XPU_HIP
// HIP's own vectors are classes, which `{0}` does not initialise.
typedef u32 Bits __attribute__((ext_vector_type(4)));
#elif ELEMENT_BYTES == 2
typedef uint4 Bits;
#elif DOUBLE
typedef double2 Bits;
#else
typedef float4 Bits;
#endif
typedef union {
    Bits bits;
    stored at[RUN];
} Run;

typedef struct {
    const XPU_GLOBAL stored* data;
    u64 ld;
    u32 form;
    u32 lines, depth;  // everything from these on reads as zero
    bool aligned;      // every stored column starts at a multiple of 16 bytes
} Operand;

XPU_FN u32 smaller(u32 x, u32 y) { return x < y ? x : y; }
XPU_FN u32 larger(u32 x, u32 y) { return x > y ? x : y; }
XPU_FN u32 ceiling_divide(u32 x, u32 y) { return (x + y - 1) / y; }

// Where an item of a batch starts. `table` is read only if the batch is `tabled`.
XPU_FN u64 item_offset(Place place, bool tabled, const XPU_GLOBAL u64* table, u32 item) {
#if NESTED
    if (!tabled)
        return place.offset + item % place.inner * place.stride + item / place.inner * place.outer_stride;
#endif
    return place.offset + (tabled ? table[item] : item * place.stride);
}

XPU_FN bool is_aligned(const XPU_GLOBAL void* data, u64 column_bytes, u32 bytes) {
    return (((u32)(size_t)data | (u32)column_bytes) & (bytes - 1)) == 0;
}

XPU_FN Operand make_operand(const XPU_GLOBAL stored* data, u64 ld, u32 form, u32 lines, u32 depth) {
    Operand x = {data, ld, form, lines, depth, is_aligned(data, ld * ELEMENT_BYTES, 16)};
    return x;
}

XPU_FN bool is_stored(u32 form, u32 line, u32 depth) {
    return !(form & (MIRRORED | TRIANGULAR)) || (form & LEADING ? depth <= line : depth >= line);
}

// The form with which the half that is not stored reads as a general matrix.
XPU_FN u32 mirror_form(u32 form) {
    return form ^ DEPTH_ADJACENT ^ (form & HERMITIAN ? CONJUGATED : 0);
}

XPU_FN u64 position(u32 form, u64 ld, u32 line, u32 depth) {
    return form & DEPTH_ADJACENT ? line * ld + depth : depth * ld + line;
}

XPU_FN scalar decode(u32 form, stored x) {
    return form & CONJUGATED ? conjugate(widen(x)) : widen(x);
}

// Whether an element is in memory, rather than given by the structure or past the edge.
XPU_FN bool is_in_memory(Operand x, u32 line, u32 depth) {
    return line < x.lines && depth < x.depth &&
           (!(x.form & TRIANGULAR) || is_stored(x.form, line, depth)) &&
           !(x.form & UNIT && line == depth);
}

XPU_FN scalar implied(Operand x, u32 line, u32 depth) {
    return from_real(x.form & UNIT && line == depth && depth < x.depth);
}

XPU_FN u32 form_at(u32 form, u32 line, u32 depth) {
    return form & MIRRORED && !is_stored(form, line, depth) ? mirror_form(form) : form;
}

XPU_FN scalar fetch_one(Operand x, u32 line, u32 depth) {
    if (!is_in_memory(x, line, depth)) return implied(x, line, depth);
    u32 form = form_at(x.form, line, depth);
    scalar found = decode(form, x.data[position(form, x.ld, line, depth)]);
    return x.form & HERMITIAN && line == depth ? from_real(real_part(found)) : found;
}

XPU_FN void fetch_general(Operand x, u32 form, u32 line, u32 depth, u32 lines, u32 depths,
                          scalar* patch) {
    const XPU_GLOBAL stored* first = x.data + position(form, x.ld, line, depth);
    const u32 along = form & DEPTH_ADJACENT ? depths : lines, across = lines * depths / along;
    const u32 step = form & DEPTH_ADJACENT ? 1 : depths, leap = form & DEPTH_ADJACENT ? depths : 1;
    if (along % RUN == 0 && x.aligned) {
        XPU_UNROLL for (u32 j = 0; j < across; j++)
            XPU_UNROLL for (u32 i = 0; i < along / RUN; i++) {
                Run run;
                run.bits = ((const XPU_GLOBAL Bits*)(first + j * x.ld))[i];
                XPU_UNROLL for (u32 e = 0; e < RUN; e++)
                    patch[(i * RUN + e) * step + j * leap] = decode(form, run.at[e]);
            }
    } else {
        XPU_UNROLL for (u32 j = 0; j < across; j++)
            XPU_UNROLL for (u32 i = 0; i < along; i++)
                patch[i * step + j * leap] = decode(form, first[j * x.ld + i]);
    }
}

XPU_FN void fetch_each(Operand x, u32 line, u32 depth, u32 lines, u32 depths, scalar* patch) {
    XPU_UNROLL for (u32 i = 0; i < lines * depths; i++)
        patch[i] = fetch_one(x, line + i / depths, depth + i % depths);
}

#define STORED_PART 0u
#define MIRRORED_PART 1u
#define MIXED_PART 2u

// Whether a block is all stored, all mirrored, or neither.
XPU_FN u32 part_of(Operand x, u32 line, u32 depth, u32 lines, u32 depths) {
    bool inside = line + lines <= x.lines && depth + depths <= x.depth;
    bool before = depth + depths <= line, after = depth >= line + lines;
    if (inside && (!(x.form & (MIRRORED | TRIANGULAR)) || (x.form & LEADING ? before : after)))
        return STORED_PART;
    return x.form & MIRRORED && inside && (before || after) ? MIRRORED_PART : MIXED_PART;
}

// Reads `lines` by `depths` elements into `patch`, line after line. Both counts are constants, and
// `line` and `depth` are multiples of them.
XPU_FN void fetch_patch(Operand x, u32 line, u32 depth, u32 lines, u32 depths, scalar* patch) {
    u32 part = part_of(x, line, depth, lines, depths);
    if (part == STORED_PART) fetch_general(x, x.form, line, depth, lines, depths, patch);
    else if (part == MIRRORED_PART)
        fetch_general(x, mirror_form(x.form), line, depth, lines, depths, patch);
    else fetch_each(x, line, depth, lines, depths, patch);
}

typedef struct {
    u32 begin, end;
} Span;

// The part of `depths` in which some of the `count` lines from `line` on are not zero by structure.
XPU_FN Span nonzero_depths(u32 form, u32 line, u32 count, Span depths) {
    if (form & TRIANGULAR) {
        if (form & LEADING) depths.end = smaller(depths.end, line + count);
        else depths.begin = larger(depths.begin, line);
    }
    return depths;
}
