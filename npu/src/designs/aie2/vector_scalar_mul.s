    mova r0, #824       // signed 16-bit lanes, multiplied one by one into 32 bits
    mov s0, #0

.macro step
    lda r1, [p1, #0]
    vbcst.16 x1, r1
    vldb wl0, [p0], #32
    vldb wh0, [p0], #32
    vmul cm0, x0, x1, r0
    vst.srs.s16.s32 bml0, s0, [p2], #32
    vst.srs.s16.s32 bmh0, s0, [p2], #32
.endm
