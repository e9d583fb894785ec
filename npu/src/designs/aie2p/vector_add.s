    mova r0, #60        // float accumulators
    mov crRnd, #12      // round to nearest even

.macro step
    vlda.conv.fp32.bf16 cml0, [p0], #64
    vlda.conv.fp32.bf16 cml1, [p1], #64
    vadd.f dm2, dm0, dm1, r0
    vst.conv.bf16.fp32 cml2, [p2], #64
.endm
