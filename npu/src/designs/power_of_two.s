// Two to the power of y, for 32 values of y from -126 to 128, within 0.7%.
//
// Adding FIXED_POINT to y as a float leaves 256 (y + 127) in the low 16 bits. Those are nearly the
// bits of the result: the exponent, then f, the fraction of y, where 2^f - 1 belongs. What is left
// is to subtract 0.344 f (1 - f).
.equ LOG2_E_HIGH, 0x3fb8        // log2(e) as the sum of two bfloat16
.equ LOG2_E_LOW, 0x3baa
.equ FIXED_POINT, 0x47407f00    // 1.5 * 2^15 + 127

.macro fill vector, value
    movxm r2, #\value
    vbcst.16 \vector, r2
.endm

    mova r0, #60                // bfloat16 lanes
    mova r1, #824               // signed 16-bit lanes, multiplied one by one into 32 bits
    mov crRnd, #12              // round to nearest even
    mov s0, #0
    mov s1, #15
    mov s2, #16
    movxm r2, #FIXED_POINT
    vbcst.32 x10, r2
    .if NPU == 1
        vmov bml8, x10
    .else
        vmov bmll4, x10
        vmov bmlh4, x10
    .endif
    fill x10, 255
    fill x11, 44                // 0.344 * 2^15 / 256

.if NPU == 1
// From cm0, which holds y + bml8, to x3. It overwrites x1, x2 and cm1 to cm3.
.macro power_of_two
    vsrs.s16.s32 x1, cm0, s0
    vups.s32.d16 cm2, x1, s1
    vband x1, x1, x10
    vsub.16 x2, x10, x1
    vmul cm1, x1, x2, r1
    vsrs.s16.s32 x2, cm1, s0
    vmsc cm3, cm2, x2, x11, r1
    vsrs.s16.s32 x3, cm3, s2
.endm
.else
// From cml0, which holds y + cml4, to x3. It overwrites x1, x2, dm1 and dm2.
.macro power_of_two
    vsrs.2x x1, cml0, s0, srsSign1
    vups.2x cml2, x1, s1, upsSign0
    vband x1, x1, x10
    vsub.16 x2, x10, x1
    vmul dm1, x1, x2, r1
    vsrs.2x x2, cml1, s0, srsSign1
    vmsc dm2, dm2, x2, x11, r1
    vsrs.2x x3, cml2, s2, srsSign1
.endm
.endif
