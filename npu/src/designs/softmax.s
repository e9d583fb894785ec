// Three passes over a row: its maximum, the exponentials and their sum, and the division.
.include "fifo.s"
.noalias

// Runs the macro `body` for each 32 values of the row.
.macro each_vector body
    movx r13, #in0.bytes / 64 / UNROLLED
pass\@:
    .rept UNROLLED
        \body
    .endr
    add r13, r13, #-1
    jnz r13, #pass\@
.endm

    open in0, r10
    open out0, r11
row:
    acquire in0, r10, p0
    fill x0, 0xff80                 // minus infinity
    each_vector find_maximum
    .irp bytes, 32, 16, 8, 4, 2
        mova r2, #\bytes
        vshift x1, x0, x0, r2
        vmax_lt.bf16 x0, r16, x0, x1
    .endr

    acquire out0, r11, p1
    mov p0, r10
    clear_sum
    each_vector exponentiate
    release in0, r10
    invert_sum

    mov p0, r11
    mov p1, r11
    each_vector divide
    release out0, r11
    j #row
