
// How many neighbours, of `width` in a group of `size`, reach each other by shuffles.
#ifdef XPU_SUBGROUP
#define XPU_PART(width, size) ((size) % XPU_SUBGROUP ? 1u : (width) < XPU_SUBGROUP ? (u32)(width) : (u32)XPU_SUBGROUP)
#else
#define XPU_PART(width, size) 1u
#endif

XPU_FN f32 xpu_bf16_to_f32(bf16 x) { return xpu_f32_from_bits((u32)x << 16); }

// Rounds to nearest even, and keeps a NaN from rounding into an infinity.
XPU_FN bf16 xpu_f32_to_bf16(f32 x) {
#if defined(XPU_CUDA) && __CUDA_ARCH__ >= 800
    bf16 rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
    return rounded;
#else
    u32 bits = xpu_f32_to_bits(x);
    return (bf16)(x != x ? bits >> 16 | 0x40u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
#endif
}
