// The main loop of an element-wise kernel. The kernel's macro `step` reads 64 bytes at p0 from the
// FIFO `a`, and from `b` at p1 if there is one, writes 64 bytes at p2, and moves the pointers on.
.include "fifo.s"
.noalias
    open a, r10
    .if INPUTS == 2
        open b, r11
    .endif
    open output, r12
object:
    acquire a, r10, p0
    .if INPUTS == 2
        acquire b, r11, p1
    .endif
    acquire output, r12, p2
    movx r13, #output.bytes / 64 / UNROLLED
steps:
    .rept UNROLLED
        step
    .endr
    add r13, r13, #-1
    jnz r13, #steps

    release a, r10
    .if INPUTS == 2
        release b, r11
    .endif
    release output, r12
    j #object
