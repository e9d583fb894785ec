    mova r0, #0
    vbcst.16 x2, r0

// A bfloat16 is negative when its bits are, so an integer maximum serves.
.macro step
    vldb wl0, [p0], #32
    vldb wh0, [p0], #32
    vmax_lt.s16 x1, r16, x0, x2
    vst wl1, [p2], #32
    vst wh1, [p2], #32
.endm
