    fill x5, LOG2_E_HIGH
    fill x6, LOG2_E_LOW
    movxm r2, #0xc2fc0000           // -126 as a float: the least power of two in the normal range
    vbcst.32 x7, r2
    fill x8, 0x3f80                 // 1
    fill x9, 0x4000                 // 2

.macro find_maximum
    vldb x1, [p0], #64
    vmax_lt.bf16 x0, r16, x0, x1
.endm

// x0 holds the maximum. The large products cancel before the small ones are added.
.macro exponentiate
    vldb x4, [p0], #64
    vmul.f dm0, x4, x5, r0
    vmsc.f dm0, dm0, x0, x5, r0
    vmac.f dm0, dm0, x4, x6, r0
    vmsc.f dm0, dm0, x0, x6, r0
    .irp half, bmll0, bmlh0
        vmov x4, \half
        vmin_ge.32 x4, r16, x4, x7, vaddSign0
        vmov \half, x4
    .endr
    vadd.f dm0, dm0, dm4, r0
    power_of_two
    vmac.f dm3, dm3, x3, x8, r0
    vst x3, [p1], #64
.endm

.macro clear_sum
    vclr dm3
.endm

.macro invert_sum
    vmov bmll0, bmlh3
    vadd.f dm3, dm3, dm0, r0
    .irp bytes, 32, 16, 8, 4
        mova r2, #\bytes
        vmov x1, bmll3
        vshift x1, x1, x1, r2
        vmov bmll0, x1
        vadd.f dm3, dm3, dm0, r0
    .endr

    // The reciprocal of the sum: a guess from its bits, and two of Newton's steps.
    vconv.bf16.fp32 wl2, bmll3
    vmov wh2, wl2
    vconv.fp32.bf16 cml1, x9
    fill x3, 0x7ef3
    vsub.16 x3, x3, x2
    .rept 2
        vmsc.f dm0, dm1, x2, x3, r0
        vconv.bf16.fp32 x1, cml0
        vmul.f dm0, x1, x3, r0
        vconv.bf16.fp32 x3, cml0
    .endr
.endm

.macro divide
    vldb x1, [p0], #64
    vmul.f dm0, x1, x3, r0
    vst.conv.bf16.fp32 cml0, [p1], #64
.endm
