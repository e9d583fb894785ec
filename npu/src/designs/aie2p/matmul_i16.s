// All three arrive in rows of blocks. A block of A is 4 x 4, and one of B or C is 4 x 8.
// C is summed in 64 bits and stored in 32.
.equ MODE, 794      // signed 16-bit matrices, 4 x 4 by 4 x 8, into 64 bits
    mov s0, #0
    mov crUPSMode, #1
    mov crSRSMode, #1

.macro step a, mode
    vlda wl\a, [p0], #32
    .irp n, 0, 1, 2, 3
        vldb x\n, [p2], #64
        vmac dm\n, dm\n, x\a, x\n, \mode
    .endr
.endm

.macro multiply_tiles
    mov p4, r12
    mov p6, r12
    mova r3, #8
four_rows:
    mov p2, r11
    .irp n, 0, 1, 2, 3
        vlda.ups.2x cml\n, s0, upsSign1, [p4], #64
        vlda.ups.2x cmh\n, s0, upsSign1, [p4], #64
    .endr
    step 4, r1
    .rept 15
        step 4, r0
    .endr
    .irp n, 0, 1, 2, 3
        vst.srs.2x cml\n, s0, srsSign1, [p6], #64
        vst.srs.2x cmh\n, s0, srsSign1, [p6], #64
    .endr
    add r3, r3, #-1
    jnz r3, #four_rows
.endm
