    mova r0, #824       // signed 16-bit lanes, multiplied one by one into 32 bits
    mov s0, #0

.macro step
    lda r1, [p1, #0]
    vbcst.16 x1, r1
    vldb x0, [p0], #64
    vmul dm0, x0, x1, r0
    vst.srs.2x cml0, s0, srsSign1, [p2], #64
.endm
