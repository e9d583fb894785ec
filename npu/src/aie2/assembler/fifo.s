// A kernel's end of a FIFO of one or two buffers. `cursor` is one of r0 to r29, which the kernel
// sets aside for that FIFO. The macros overwrite r30.

// Once, before the main loop.
.macro open port, cursor
    .if \port.depth > 2
        .error "the macros of fifo.s take FIFOs of depth 1 or 2"
    .endif
    movxm \cursor, #\port.buffer0
.endm

// Waits for the next buffer, a full one to read or an empty one to write, and points `pointer` at it.
.macro acquire port, cursor, pointer
    mova r30, #-1
    acq #\port.acquire, r30
    mov \pointer, \cursor
.endm

// Hands the buffer to the other end.
.macro release port, cursor
    mova r30, #1
    rel #\port.release, r30
    .if \port.depth == 2
        movxm r30, #\port.buffer0 ^ \port.buffer1
        xor \cursor, \cursor, r30
    .endif
.endm
