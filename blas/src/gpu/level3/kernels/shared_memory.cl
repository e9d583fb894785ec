// Shared memory as NVIDIA's instructions address it.

XPU_FN u32 shared_address(const XPU_LOCAL void* pointer) {
#ifdef XPU_CUDA
    return (u32)__cvta_generic_to_shared(pointer);
#else
    return (u32)(size_t)pointer;
#endif
}

// Loads four 8 by 8 matrices of 16-bit numbers; each lane gives the address of one row.
XPU_FN void load_matrices(u32 address, u32* words) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(address) : "memory");
}
