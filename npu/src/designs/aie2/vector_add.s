    mova r0, #28        // float accumulators
    mov crRnd, #12      // round to nearest even

.macro step
    .rept 2
        vlda.conv.fp32.bf16 bml0, [p0], #32
        vlda.conv.fp32.bf16 bml1, [p1], #32
        vadd.f bml2, bml0, bml1, r0
        vst.conv.bf16.fp32 bml2, [p2], #32
    .endr
.endm
