// Adds 1 to each word in its first run, 2 in its second, and so on.
.include "fifo.s"
    open in0, r8
    open out0, r9
    mova r2, #1
object:
    acquire in0, r8, p0
    acquire out0, r9, p1
    movxm r0, #in0.bytes / 4
word:
    lda r1, [p0], #4
    add r1, r1, r2
    st r1, [p1], #4
    add r0, r0, #-1
    jnz r0, #word
    add r2, r2, #1
    release in0, r8
    release out0, r9
    j #object
