#define XPU_OPENCL 1
typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef float f32;
#if !defined(__EMBEDDED_PROFILE__) || defined(cles_khr_int64)
typedef long i64;
typedef ulong u64;
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define XPU_HAS_F64 1
typedef double f64;
#endif
typedef u16 f16;
typedef u16 bf16;

#define XPU_KERNEL(size) __kernel __attribute__((reqd_work_group_size(size, 1, 1))) void
#define XPU_RESIDENT_KERNEL(size, groups) XPU_KERNEL(size)
#define xpu_prefetch(buffer, length, first, count)
#if __OPENCL_C_VERSION__ >= 120
#define XPU_FN static inline __attribute__((always_inline))
#else
#define XPU_FN __attribute__((always_inline))
#endif
#define XPU_GLOBAL __global
#define XPU_LOCAL __local
#define XPU_SHARED __local
#define XPU_CONSTANT __constant
#define XPU_RESTRICT restrict
#define XPU_ALIGN(bytes) __attribute__((aligned(bytes)))
// The backend defines XPU_KEEP_LOOPS for a driver that unrolls wrongly.
#ifdef XPU_KEEP_LOOPS
#define XPU_UNROLL
#else
#define XPU_UNROLL _Pragma("unroll")
#endif
#define XPU_NO_UNROLL _Pragma("unroll 1")

// A cl_mem cannot be offset, so a view arrives as its buffer and a number of bytes.
#define XPU_BUFFER(type, name) __global type* restrict name, ulong xpu_offset_##name
#define XPU_ALIASED_BUFFER(type, name) __global type* name, ulong xpu_offset_##name
#define XPU_BIND(type, name) name = (__global type*)((__global char*)name + xpu_offset_##name)
#define XPU_LAUNCH_SHARED __local uint4* xpu_launch_shared,
#define XPU_BIND_LAUNCH_SHARED

#define xpu_item_x() ((u32)get_local_id(0))
#define xpu_item_y() ((u32)get_local_id(1))
#define xpu_item_z() ((u32)get_local_id(2))
#define xpu_group_x() ((u32)get_group_id(0))
#define xpu_group_y() ((u32)get_group_id(1))
#define xpu_group_z() ((u32)get_group_id(2))
#define xpu_groups_x() ((u32)get_num_groups(0))
#define xpu_groups_y() ((u32)get_num_groups(1))
#define xpu_groups_z() ((u32)get_num_groups(2))
#define xpu_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// OpenCL C 1.2 has no atomic load or store, and only NVIDIA defines what a volatile one does.
#ifdef XPU_PTX
#define xpu_atomic_load(p) (*(p))
#define xpu_atomic_load_64(p) (*(p))
#define xpu_atomic_store(p, value) (*(p) = (value))
#else
#define xpu_atomic_load(p) atomic_or(p, 0)
#define xpu_atomic_load_64(p) xpu_atomic_compare_swap_64(p, (u64)0, (u64)0)
#define xpu_atomic_store atomic_xchg
#endif
// Sets the word of host memory whose address, or 0, is in a slot. Only NVIDIA's driver gives one.
#ifdef XPU_PTX
#define xpu_raise_flag(slot) if (*(__global u64*)(slot)) *(__global volatile u32*)*(__global u64*)(slot) = 1
#else
#define xpu_raise_flag(slot)
#endif

#define xpu_atomic_add atomic_add
#define xpu_atomic_sub atomic_sub
#define xpu_atomic_min atomic_min
#define xpu_atomic_max atomic_max
#define xpu_atomic_and atomic_and
#define xpu_atomic_or atomic_or
#define xpu_atomic_xor atomic_xor
#define xpu_atomic_swap atomic_xchg
#define xpu_atomic_compare_swap atomic_cmpxchg
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define xpu_atomic_compare_swap_64 atom_cmpxchg
#else
#define xpu_atomic_compare_swap_64(p, old, new) this_device_has_no_64_bit_atomics_so_use_32_bits
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

#define xpu_f32_to_bits(x) as_uint((f32)(x))
#define xpu_f32_from_bits(x) as_float((u32)(x))
#define xpu_f64_to_bits(x) as_ulong((f64)(x))
#define xpu_f64_from_bits(x) as_double((u64)(x))
#if __OPENCL_C_VERSION__ >= 120
#define xpu_count_ones_32(x) ((u32)popcount((u32)(x)))
#define xpu_count_ones_64(x) ((u32)popcount((u64)(x)))
#else
XPU_FN u32 xpu_count_ones_32(u32 x) {
    x -= x >> 1 & 0x55555555u;
    x = (x & 0x33333333u) + (x >> 2 & 0x33333333u);
    return ((x + (x >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24;
}
#define xpu_count_ones_64(x) (xpu_count_ones_32((u32)(x)) + xpu_count_ones_32((u32)((u64)(x) >> 32)))
#endif
#define xpu_leading_zeros_32(x) ((u32)clz((u32)(x)))
#define xpu_leading_zeros_64(x) ((u32)clz((u64)(x)))

XPU_FN f32 xpu_f16_to_f32(f16 x) { return vload_half(0, (const half*)&x); }

XPU_FN f16 xpu_f32_to_f16(f32 x) {
    f16 bits;
    vstore_half_rte(x, 0, (half*)&bits);
    return bits;
}

// The backend defines XPU_PTX, as the compute capability, for NVIDIA's driver, which takes inline PTX.
#ifdef XPU_PTX
#define XPU_SUBGROUP 32
XPU_FN u32 xpu_shuffle(u32 x, u32 lane) {
    u32 result;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(result) : "r"(x), "r"(lane));
    return result;
}
XPU_FN u64 xpu_ballot(bool holds) {
    u32 bits;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }" : "=r"(bits) : "r"((u32)holds));
    return bits;
}
XPU_FN void xpu_subgroup_barrier() { asm volatile("bar.warp.sync -1;" ::: "memory"); }
XPU_FN void xpu_fence() { asm volatile("membar.gl;" ::: "memory"); }
#else
#define xpu_fence() mem_fence(CLK_GLOBAL_MEM_FENCE)
#endif
