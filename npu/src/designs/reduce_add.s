// Adds up OBJECTS objects of `input`, sixteen lanes at a time, then the lanes.
.include "fifo.s"
    open input, r10
    open output, r11
run:
    mova r0, #0
    vbcst.32 x1, r0
    movxm r1, #OBJECTS
object:
    acquire input, r10, p0
    .rept input.bytes / 64
        vldb wl0, [p0], #32
        vldb wh0, [p0], #32
        vadd.32 x1, x1, x0
    .endr
    release input, r10
    add r1, r1, #-1
    jnz r1, #object

    .irp bytes, 32, 16, 8, 4
        mova r0, #\bytes
        vshift x0, x1, x1, r0
        vadd.32 x1, x1, x0
    .endr
    mova r16, #0
    .if NPU == 1
        vextract.s32 r0, x1, r16
    .else
        vextract.32 r0, x1, r16, vaddSign1
    .endif
    acquire output, r11, p1
    st r0, [p1, #0]
    release output, r11
    j #run
