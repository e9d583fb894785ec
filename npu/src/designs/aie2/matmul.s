// A and C arrive in rows of blocks and B in columns of blocks, each 512 bytes long.

.macro step c00, c01, c10, c11, mode
    load_factor vlda, 0, p0
    load_factor vldb, 2, p2
    load_factor vldb, 3, p3
    load_factor vlda, 1, p1
    multiply \c00, x0, x2, \mode
    multiply \c01, x0, x3, \mode
    multiply \c10, x1, x2, \mode
    multiply \c11, x1, x3, \mode
.endm

// Two by two blocks of C, so that each load serves two products.
.macro square c00, c01, c10, c11
    load_sum \c00, p4
    load_sum \c01, p4
    load_sum \c10, p5
    load_sum \c11, p5
    step \c00, \c01, \c10, \c11, r1
    .rept STEPS - 1
        step \c00, \c01, \c10, \c11, r0
    .endr
    store_sum \c00, p6
    store_sum \c01, p6
    store_sum \c10, p7
    store_sum \c11, p7
    padda [p0], #-512
    padda [p1], #-512
    paddb [p2], #512
    paddb [p3], #512
.endm

.macro multiply_tiles
    mov p1, r10
    padds [p1], #512
    mov p4, r12
    mova r3, #4
two_rows:
    mov p2, r11
    mov p3, r11
    paddb [p3], #512
    mov p5, p4
    padds [p5], #512
    mov p6, p4
    mov p7, p5
    .rept 2
        square 0, 1, 2, 3
        square 4, 5, 6, 7
    .endr
    padds [p0], #1024
    padds [p1], #1024
    padds [p4], #512
    add r3, r3, #-1
    jnz r3, #two_rows
.endm
