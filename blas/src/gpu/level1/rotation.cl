// Constructs plane rotations on the device, so that a sequence of them needs no wait.

XPU_FN real modulus(scalar z) { return COMPLEX ? hypot(real_part(z), imaginary_part(z)) : magnitude(z); }
XPU_FN scalar over(scalar z, real size) { return from_parts(real_part(z) / size, imaginary_part(z) / size); }

XPU_KERNEL(1) plane_rotation(XPU_BUFFER(stored, first), XPU_BUFFER(stored, second),
                             XPU_BUFFER(real, cosine), XPU_BUFFER(scalar, sine)) {
    XPU_BIND(stored, first); XPU_BIND(stored, second);
    XPU_BIND(real, cosine); XPU_BIND(scalar, sine);
    scalar a = widen(*first), b = widen(*second), r = a, s = from_real(0);
    real c = 1;
    bool a_is_larger = modulus(a) > modulus(b);
    if (!is_zero(b)) {
        real size = hypot(modulus(a), modulus(b));
#if COMPLEX
        scalar phase = is_zero(a) ? from_real(1) : over(a, modulus(a));
        r = scale_parts(size, phase);
        c = modulus(a) / size;
        s = multiply(phase, over(conjugate(b), size));
#else
        r = copysign(size, a_is_larger ? a : b);
        c = a / r;
        s = b / r;
#endif
    }
    *first = narrow(r);
    if (!COMPLEX) *second = narrow(a_is_larger || is_zero(b) ? s : from_real(c == 0 ? 1 : 1 / c));
    *cosine = c;
    *sine = s;
}

#if !COMPLEX
// Scales are kept within this factor's square of 1.
#define GAMMA ((real)4096)

XPU_KERNEL(1) modified_rotation(XPU_BUFFER(stored, first_scale), XPU_BUFFER(stored, second_scale),
                                XPU_BUFFER(stored, first), XPU_BUFFER(stored, parameters),
                                XPU_BUFFER(const stored, second)) {
    XPU_BIND(stored, first_scale); XPU_BIND(stored, second_scale);
    XPU_BIND(stored, first); XPU_BIND(stored, parameters); XPU_BIND(const stored, second);
    real d[2] = {widen(*first_scale), widen(*second_scale)}, x = widen(*first), y = widen(*second);
    real p1 = d[0] * x, p2 = d[1] * y;
    if (d[0] >= 0 && p2 == 0) {
        parameters[0] = narrow(-2);
        return;
    }
    real flag = fabs(p1 * x) > fabs(p2 * y) ? 0 : 1;
    real h[2][2] = {{flag == 0 ? 1 : p1 / p2, flag == 0 ? p2 / p1 : 1},
                    {flag == 0 ? -y / x : -1, flag == 0 ? 1 : x / y}};
    real determinant = h[0][0] * h[1][1] - h[0][1] * h[1][0];
    if (d[0] < 0 || determinant <= 0 || (flag == 1 && p2 * y < 0)) {
        d[0] = d[1] = x = h[0][0] = h[0][1] = h[1][0] = h[1][1] = 0;
        flag = -1;
    } else {
        real leading = d[(i32)flag], trailing = d[1 - (i32)flag];
        d[0] = leading / determinant;
        d[1] = trailing / determinant;
        x = (flag == 0 ? x : y) * determinant;
    }
    for (i32 row = 0; row < 2; row++) {
        while (isfinite(d[row]) && d[row] != 0 &&
               (fabs(d[row]) <= 1 / (GAMMA * GAMMA) || fabs(d[row]) >= GAMMA * GAMMA)) {
            real factor = fabs(d[row]) < 1 ? 1 / GAMMA : GAMMA;
            d[row] /= factor * factor;
            h[row][0] *= factor;
            h[row][1] *= factor;
            if (row == 0) x *= factor;
            flag = -1;
        }
    }
    *first_scale = narrow(d[0]);
    *second_scale = narrow(d[1]);
    *first = narrow(x);
    parameters[0] = narrow(flag);
    for (i32 index = 0; index < 4; index++) {
        i32 row = index % 2, column = index / 2;
        if (flag != (row == column ? 0 : 1)) parameters[1 + index] = narrow(h[row][column]);
    }
}
#endif
