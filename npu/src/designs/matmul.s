// A 32 x 32 tile of C from DEPTH pairs of tiles, 32 x 64 of A and 64 x 32 of B. The macro
// `multiply_tiles` adds one pair, at r10 and r11, to C at r12. Its first step has the mode in r1.
.include "fifo.s"
.noalias
    mova r0, #MODE
    open a, r10
    open b, r11
    open c, r12
tile:
    acquire c, r12, p4
    mova r1, #MODE | 1      // the first product ignores what the buffer held
    movxm r2, #DEPTH
pair:
    acquire a, r10, p0
    acquire b, r11, p2
    multiply_tiles
    release a, r10
    release b, r11
    mov r1, r0
    add r2, r2, #-1
    jnz r2, #pair
    release c, r12
    j #tile
