// Starts a kernel of which a multiprocessor need hold only `groups` groups. Without that, NVIDIA's
// compiler saves registers by issuing loads one at a time.
#ifdef XPU_CUDA
#define ROOMY_KERNEL(size, groups) extern "C" __global__ void __launch_bounds__(size, groups)
#else
#define ROOMY_KERNEL(size, groups) XPU_KERNEL(size)
#endif

typedef struct {
    i32 start, end;
} range;

XPU_FN i64 column_start(KernelProfile p, i32 j) {
#if PACKED_UPPER
    return p.origin + (i64)((u64)(u32)j * (u32)(j + 1) >> 1);
#elif PACKED_LOWER
    return p.origin + (i64)((u64)(u32)j * (u32)(2 * p.rows - j - 1) >> 1);
#else
    return p.origin + (i64)((u64)(u32)j * (u64)p.pitch);
#endif
}

// column_start(j + count) - column_start(j), in a form that costs little when `count` is a constant.
XPU_FN i64 columns_apart(KernelProfile p, i32 j, i32 count) {
#if PACKED_UPPER
    return (i64)count * (j + 1) + count * (count - 1) / 2;
#elif PACKED_LOWER
    return (i64)count * (p.rows - j - 1) - count * (count - 1) / 2;
#else
    return count * p.pitch;
#endif
}

XPU_FN range between(i32 start, i32 end) {
    range r = {start, max(start, end)};
    return r;
}
XPU_FN range overlap(range a, range b) { return between(max(a.start, b.start), min(a.end, b.end)); }
XPU_FN bool holds(range r, i32 index) { return (u32)(index - r.start) < (u32)(r.end - r.start); }

// Bit k is set if the range holds start + k.
XPU_FN u32 bits_from(range r, i32 start) {
    u64 all = 0xffffffffu;
    return (u32)(all << min(max(r.start - start, 0), 32) & ~(all << min(max(r.end - start, 0), 32)));
}

// The columns that any of the rows first..=last has, and the other way round.
XPU_FN range columns_of(KernelProfile p, i32 first, i32 last) {
    return between(max(first - p.bottom, 0), first < p.rows ? min(min(last, p.rows - 1) - p.top + 1, p.columns) : 0);
}
XPU_FN range rows_of(KernelProfile p, i32 first, i32 last) {
    return between(max(first + p.top, 0), first < p.columns ? min(min(last, p.columns - 1) + p.bottom + 1, p.rows) : 0);
}
