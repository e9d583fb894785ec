.macro step
    .rept 2
        vldb wl0, [p0], #32
        vst wl0, [p2], #32
    .endr
.endm
