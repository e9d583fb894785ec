// exp(x) = 2^(x log2(e)), with 0, infinity and NaN put in afterwards.
    fill x5, LOG2_E_HIGH
    fill x6, LOG2_E_LOW
    vmov wh5, wl6
    fill x6, 0x42b2     // 89: from here on the result overflows
    fill x7, 0xc2af     // -87.5: from here on it is below the normal range
    fill x8, 0x7f80     // infinity
    fill x9, 0x7fff     // a NaN, and all but the sign

.macro step
    .irp half, bml0, bmh0
        vlda wl0, [p0, #0]
        vldb wh0, [p0], #32
        vmac.f \half, bml8, x0, x5, r0
    .endr
    power_of_two

    vlda wl4, [p0, #-64]
    vldb wh4, [p0, #-32]
    vge.s16 r16, x4, x6
    vge.d16 r17, x4, x7
    vband x4, x4, x9
    vlt.s16 r18, x8, x4
    vsub.16 x4, x4, x4
    vsel.16 x3, x3, x4, r17
    vsel.16 x3, x3, x8, r16
    vsel.16 x3, x3, x9, r18
    vst wl3, [p2], #32
    vst wh3, [p2], #32
.endm
