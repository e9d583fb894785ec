// Exchanges among the 32 lanes of a warp.

XPU_FN real shuffle_real(real x, u32 lane) {
#if DOUBLE
    u64 bits = xpu_f64_to_bits(x);
    return xpu_f64_from_bits((u64)xpu_shuffle((u32)(bits >> 32), lane) << 32 | xpu_shuffle((u32)bits, lane));
#else
    return xpu_f32_from_bits(xpu_shuffle(xpu_f32_to_bits(x), lane));
#endif
}

XPU_FN scalar shuffle_scalar(scalar z, u32 lane) {
    return from_parts(shuffle_real(real_part(z), lane), COMPLEX ? shuffle_real(imaginary_part(z), lane) : 0);
}

XPU_FN void sync_warp() { asm volatile("bar.warp.sync -1;" ::: "memory"); }

// Sums each of FOLDED values over the warp, and gives sum number `lane / (32 / FOLDED)`. Every exchange
// halves the values that a lane carries, so there are about FOLDED exchanges in all.
XPU_FN scalar fold(scalar* values, u32 lane) {
    XPU_UNROLL
    for (i32 round = 0; round < 5; round++) {
        u32 partner = 16 >> round;
        i32 kept = FOLDED >> (round + 1);
        XPU_UNROLL
        for (i32 k = 0; k < FOLDED / 2; k++) {
            if (k >= kept) continue;
            scalar low = values[k], high = values[k + kept];
            values[k] = add(lane & partner ? high : low, shuffle_scalar(lane & partner ? low : high, lane ^ partner));
        }
        if (kept == 0) values[0] = add(values[0], shuffle_scalar(values[0], lane ^ partner));
    }
    return values[0];
}
