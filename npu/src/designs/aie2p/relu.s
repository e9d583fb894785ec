    mova r0, #0
    vbcst.16 x2, r0

// A bfloat16 is negative when its bits are, so an integer maximum serves.
.macro step
    vldb x0, [p0], #64
    vmax_lt.16 x1, r16, x0, x2, vaddSign1
    vst x1, [p2], #64
.endm
