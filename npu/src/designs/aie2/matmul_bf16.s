// A block of A is 4 x 8, one of B is 8 x 4, and one of C is 4 x 4 floats.
.equ MODE, 28       // bfloat16 matrices, 4 x 8 by 8 x 4
.equ STEPS, 8

.macro load_factor how, number, pointer
    \how wl\number, [\pointer], #32
    \how wh\number, [\pointer], #32
.endm
.macro load_sum number, pointer
    vlda amll\number, [\pointer], #32
    vlda amlh\number, [\pointer], #32
.endm
.macro multiply number, a, b, mode
    vmac.f bml\number, bml\number, \a, \b, \mode
.endm
.macro store_sum number, pointer
    vst amll\number, [\pointer], #32
    vst amlh\number, [\pointer], #32
.endm
