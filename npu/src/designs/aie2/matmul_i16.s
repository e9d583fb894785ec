// A block of A, of B and of C is 4 x 4. C is summed in 64 bits and stored in 32.
.equ MODE, 826      // signed 16-bit matrices, 4 x 4 by 4 x 4, into 64 bits
.equ STEPS, 16
    mov s0, #0

.macro load_factor how, number, pointer
    \how wl\number, [\pointer], #32
.endm
.macro load_sum number, pointer
    vlda.ups.s64.s32 bml\number, s0, [\pointer], #32
    vlda.ups.s64.s32 bmh\number, s0, [\pointer], #32
.endm
.macro multiply number, a, b, mode
    vmac cm\number, cm\number, \a, \b, \mode
.endm
.macro store_sum number, pointer
    vst.srs.s32.s64 bml\number, s0, [\pointer], #32
    vst.srs.s32.s64 bmh\number, s0, [\pointer], #32
.endm
