// Elements are kept as `stored` and computed with as `scalar`, whose parts are `real`.

#if DOUBLE
typedef f64 real;
#elif INTEGER
typedef u32 real;  // an i32, which wraps
#else
typedef f32 real;
#endif

#if COMPLEX
typedef struct XPU_ALIGN(DOUBLE ? 16 : 8) {
    real re, im;
} scalar;

XPU_FN scalar from_parts(real re, real im) {
    scalar z;
    z.re = re;
    z.im = im;
    return z;
}
XPU_FN real real_part(scalar z) { return z.re; }
XPU_FN real imaginary_part(scalar z) { return z.im; }
XPU_FN scalar multiply(scalar a, scalar b) {
    return from_parts(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}
XPU_FN scalar multiply_add(scalar a, scalar b, scalar c) {
    return from_parts(a.re * b.re + (c.re - a.im * b.im), a.re * b.im + (c.im + a.im * b.re));
}
// Smith's method, which squares nothing.
XPU_FN scalar divide(scalar a, scalar b) {
    if (fabs(b.re) >= fabs(b.im)) {
        real ratio = b.im / b.re, size = b.re + b.im * ratio;
        return from_parts((a.re + a.im * ratio) / size, (a.im - a.re * ratio) / size);
    }
    real ratio = b.re / b.im, size = b.im + b.re * ratio;
    return from_parts((a.re * ratio + a.im) / size, (a.im * ratio - a.re) / size);
}
#else
typedef real scalar;

XPU_FN scalar from_parts(real re, real im) { return re; }
XPU_FN real real_part(scalar z) { return z; }
XPU_FN real imaginary_part(scalar z) { return 0; }
XPU_FN scalar multiply(scalar a, scalar b) { return a * b; }
XPU_FN scalar multiply_add(scalar a, scalar b, scalar c) { return a * b + c; }
XPU_FN scalar divide(scalar a, scalar b) { return a / b; }
#endif

XPU_FN scalar from_real(real re) { return from_parts(re, 0); }
XPU_FN scalar add(scalar a, scalar b) {
    return from_parts(real_part(a) + real_part(b), imaginary_part(a) + imaginary_part(b));
}
XPU_FN scalar negate(scalar z) { return from_parts(-real_part(z), -imaginary_part(z)); }
XPU_FN scalar conjugate(scalar z) { return from_parts(real_part(z), -imaginary_part(z)); }
XPU_FN scalar conjugate_if(bool condition, scalar z) { return condition ? conjugate(z) : z; }
XPU_FN scalar scale_parts(real factor, scalar z) {
    return from_parts(factor * real_part(z), factor * imaginary_part(z));
}
// A real factor leaves the other part of an infinity alone.
XPU_FN scalar scale_by(scalar factor, scalar z) {
    return imaginary_part(factor) == 0 ? scale_parts(real_part(factor), z) : multiply(factor, z);
}
XPU_FN scalar scale_add(scalar factor, scalar z, scalar addend) {
    if (!COMPLEX || imaginary_part(factor) != 0) return multiply_add(factor, z, addend);
    return add(scale_parts(real_part(factor), z), addend);
}
XPU_FN bool is_zero(scalar z) { return real_part(z) == 0 && imaginary_part(z) == 0; }
#if !INTEGER
// The size that asum and iamax use.
XPU_FN real magnitude(scalar z) {
    return COMPLEX ? fabs(real_part(z)) + fabs(imaginary_part(z)) : fabs(real_part(z));
}
#endif

#if F16
typedef f16 stored;
XPU_FN scalar widen(stored x) { return xpu_f16_to_f32(x); }
XPU_FN stored narrow(scalar x) { return xpu_f32_to_f16(x); }
#elif BF16
typedef bf16 stored;
XPU_FN scalar widen(stored x) { return xpu_bf16_to_f32(x); }
XPU_FN stored narrow(scalar x) { return xpu_f32_to_bf16(x); }
#else
typedef scalar stored;
XPU_FN scalar widen(stored x) { return x; }
XPU_FN stored narrow(scalar x) { return x; }
#endif

// The parameters that place the items of a batch in the operand `x`, and the place of one item.
#define STEP(x) i64 x##_stride, XPU_BUFFER(const u64, x##_table)
#define BIND_STEP(x) XPU_BIND(const u64, x##_table)
#define ITEM_OFFSET(x, item) (x##_stride < 0 ? (i64)x##_table[item] : x##_stride * (i64)(item))

// The parameters of a vector, whose element `i` is `AT(x, i)` once it is bound.
#define VECTOR(type, x) XPU_BUFFER(type, x), i64 x##_first, i64 x##_increment
#define BIND_VECTOR(type, x) XPU_BIND(type, x); x += x##_first
#define AT(x, i) x[(i64)(i) * x##_increment]
