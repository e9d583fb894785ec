// exp(x) = 2^(x log2(e)), with 0, infinity and NaN put in afterwards.
// `vexp2` would be shorter, but no open source defines its results.
    fill x4, LOG2_E_LOW
    fill x5, LOG2_E_HIGH
    fill x6, 0x42b2     // 89: from here on the result overflows
    fill x7, 0xc2af     // -87.5: from here on it is below the normal range
    fill x8, 0x7f80     // infinity
    fill x9, 0x7fff     // a NaN, and all but the sign

.macro step
    vldb x0, [p0], #64
    vmac.f dm3, dm4, x0, x5, r0
    vmac.f dm0, dm3, x0, x4, r0
    power_of_two

    vge.16 r16, x0, x6, vaddSign1
    vge.16 r17, x0, x7, vaddSign0
    vband x0, x0, x9
    vlt.16 r18, x8, x0, vaddSign1
    vsub.16 x0, x0, x0
    vsel.16 x3, x3, x0, r17
    vsel.16 x3, x3, x8, r16
    vsel.16 x3, x3, x9, r18
    vst x3, [p2], #64
.endm
