// AIE2P multiplies matrices only of block floats, which keep fewer bits. So the tiles arrive in
// plain rows, and each element of A scales a row of B.
.equ MODE, 60       // bfloat16 lanes, multiplied one by one
    movxm m0, #512

.macro scale row, spare, lane, mode
    vextbcst.16 x\spare, x\row, #\lane
    vmac.f dm\row, dm\row, x\spare, x8, \mode
.endm

.macro step lane, mode
    vldb x8, [p2], #64
    scale 0, 4, \lane, \mode
    scale 1, 5, \lane, \mode
    scale 2, 6, \lane, \mode
    scale 3, 7, \lane, \mode
.endm

.macro half_of_the_rows offset, mode
    .irp n, 0, 1, 2, 3
        vlda x\n, [p0, #128 * \n + \offset]
    .endr
    step 0, \mode
    .set LANE, 1
    .rept 31
        step LANE, r0
        .set LANE, LANE + 1
    .endr
.endm

.macro multiply_tiles
    mov p4, r12
    mov p6, r12
    mova r3, #8
four_rows:
    mov p2, r11
    .irp n, 0, 1, 2, 3
        vlda bmll\n, [p4], #64
        vlda bmlh\n, [p4], #64
    .endr
    half_of_the_rows 0, r1
    half_of_the_rows 64, r0
    .irp n, 0, 1, 2, 3
        vst bmll\n, [p6], #64
        vst bmlh\n, [p6], #64
    .endr
    padda [p0], m0
    add r3, r3, #-1
    jnz r3, #four_rows
.endm
