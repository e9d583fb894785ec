    mova r3, #28                    // float accumulators
    fill x5, LOG2_E_HIGH
    fill x6, LOG2_E_LOW
    fill x7, LOG2_E_HIGH ^ 0x8000
    fill x8, LOG2_E_LOW ^ 0x8000
    vmov wh5, wl7
    vmov wh6, wl8
    movxm r2, #0xc2fc0000           // -126 as a float: the least power of two in the normal range
    vbcst.32 x7, r2
    fill x8, 0x3f80                 // 1
    fill x9, 0x4000                 // 2
    vconv.fp32.bf16 bmh8, wl9
    fill x9, 0

.macro find_maximum
    vldb wl1, [p0], #32
    vldb wh1, [p0], #32
    vmax_lt.bf16 x0, r16, x0, x1
.endm

// The upper half of x0 holds the maximum, so each product with x5 or x6 is of a difference.
.macro exponentiate
    .irp half, 4, 5
        vldb wl0, [p0], #32
        vmul.f bml\half, x0, x5, r0
        vmac.f bmh\half, bml\half, x0, x6, r0
    .endr
    vmov x4, bmh4
    vmin_ge.d32 x4, r16, x4, x7
    vmov bml6, x4
    vadd.f bml0, bml6, bml8, r3
    vmov x4, bmh5
    vmin_ge.d32 x4, r16, x4, x7
    vmov bmh6, x4
    vadd.f bmh0, bmh6, bml8, r3
    power_of_two
    vmac.f bml7, bml7, x3, x8, r0
    vst wl3, [p1], #32
    vst wh3, [p1], #32
.endm

.macro clear_sum
    vmov bml7, x9
.endm

.macro invert_sum
    .irp bytes, 32, 16, 8, 4
        mova r2, #\bytes
        vmov x1, bml7
        vshift x1, x1, x1, r2
        vmov bml0, x1
        vadd.f bml7, bml7, bml0, r3
    .endr

    // The reciprocal of the sum: a guess from its bits, and two of Newton's steps.
    vmov x1, x9
    vmov x2, x9
    vconv.bf16.fp32 wl2, bml7
    fill x3, 0x7ef3
    vsub.16 x3, x3, x2
    .rept 2
        vmsc.f bml0, bmh8, x2, x3, r0
        vconv.bf16.fp32 wl1, bml0
        vmul.f bml0, x1, x3, r0
        vconv.bf16.fp32 wl3, bml0
    .endr
.endm

.macro divide
    .rept 2
        vldb wl1, [p0], #32
        vmul.f bml0, x1, x3, r0
        vst.conv.bf16.fp32 bml0, [p1], #32
    .endr
.endm
