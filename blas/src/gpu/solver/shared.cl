#define EVERY_LANE 0xffffffffu

XPU_FN bool is_moderate(real size) { return size > 1e-30f && size < 1e30f; }

// Good to the last bits or so for a moderate size, and free of a division's branches.
XPU_FN real rough_inverse(real x) {
    real inverse;
#if DOUBLE
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(x));
    const real lack = fma(-x, inverse, 1.0);
    return fma(inverse, fma(lack, lack, lack), inverse);
#else
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    return inverse;
#endif
}

// A product and one correction, which is exact where the quotient is.
XPU_FN scalar quick_quotient(scalar x, scalar divisor, scalar inverse) {
    const scalar rough = multiply(x, inverse);
    return multiply_add(multiply_add(negate(rough), divisor, x), inverse, rough);
}
