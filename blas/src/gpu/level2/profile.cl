// Which elements (i, j) of a stored matrix exist, and where: those with top <= i - j <= bottom, at
// column_start(j) + i. That covers dense, packed and banded storage.
typedef struct {
    i64 origin, pitch;
    i32 rows, columns, top, bottom;
} profile;

typedef struct {
    i32 start, end;
} range;

XPU_FN i64 column_start(profile p, i32 j) {
#if PACKED_UPPER
    return p.origin + (i64)((u64)(u32)j * (u32)(j + 1) >> 1);
#elif PACKED_LOWER
    return p.origin + (i64)((u64)(u32)j * (u32)(2 * p.rows - j - 1) >> 1);
#else
    return p.origin + (i64)((u64)(u32)j * (u64)p.pitch);
#endif
}

XPU_FN range between(i32 start, i32 end) {
    range r = {start, max(start, end)};
    return r;
}
XPU_FN range overlap(range a, range b) { return between(max(a.start, b.start), min(a.end, b.end)); }
XPU_FN bool holds(range r, i32 index) { return (u32)(index - r.start) < (u32)(r.end - r.start); }

// The columns that any of the rows first..=last has, and the other way round.
XPU_FN range columns_of(profile p, i32 first, i32 last) {
    return between(max(first - p.bottom, 0), first < p.rows ? min(min(last, p.rows - 1) - p.top + 1, p.columns) : 0);
}
XPU_FN range rows_of(profile p, i32 first, i32 last) {
    return between(max(first + p.top, 0), first < p.columns ? min(min(last, p.columns - 1) + p.bottom + 1, p.rows) : 0);
}
