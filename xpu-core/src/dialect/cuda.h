#if defined(__HIPCC_RTC__) || defined(__HIPCC__)
#define XPU_HIP 1
#else
#define XPU_CUDA 1
#endif
#define XPU_HAS_F64 1
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
typedef u16 f16;
typedef u16 bf16;

#define XPU_KERNEL(size) extern "C" __global__ void __launch_bounds__(size)
#ifdef XPU_CUDA
#define XPU_RESIDENT_KERNEL(size, groups) extern "C" __global__ void __launch_bounds__(size, groups)
#else
#define XPU_RESIDENT_KERNEL(size, groups) XPU_KERNEL(size)
#endif
#define XPU_FN static __device__ inline __attribute__((always_inline))
#define XPU_GLOBAL
#define XPU_LOCAL
#define XPU_SHARED __shared__
#define XPU_CONSTANT static __device__ const
#define XPU_RESTRICT __restrict__
#define XPU_ALIGN(bytes) __attribute__((aligned(bytes)))
#define XPU_UNROLL _Pragma("unroll")
#define XPU_NO_UNROLL _Pragma("unroll 1")

#define XPU_BUFFER(type, name) type* __restrict__ name
#define XPU_ALIASED_BUFFER(type, name) type* name
#define XPU_BIND(type, name)
#define XPU_LAUNCH_SHARED
#define XPU_BIND_LAUNCH_SHARED extern __shared__ XPU_ALIGN(16) u8 xpu_launch_shared[]

#define xpu_item_x() ((u32)threadIdx.x)
#define xpu_item_y() ((u32)threadIdx.y)
#define xpu_item_z() ((u32)threadIdx.z)
#define xpu_group_x() ((u32)blockIdx.x)
#define xpu_group_y() ((u32)blockIdx.y)
#define xpu_group_z() ((u32)blockIdx.z)
#define xpu_groups_x() ((u32)gridDim.x)
#define xpu_groups_y() ((u32)gridDim.y)
#define xpu_groups_z() ((u32)gridDim.z)
#define xpu_barrier() __syncthreads()
#define xpu_fence() __threadfence()

#if defined(XPU_CUDA) && __CUDA_ARCH__ >= 900
// The instruction takes only whole, aligned runs of 16 bytes.
template <class T> XPU_FN void xpu_prefetch(const T* buffer, u32 length, u32 first, u32 count) {
    if (first >= length) return;
    const u64 start = ((u64)(buffer + first) + 15) & ~15ull;
    const u64 end = (u64)(buffer + first + min(count, length - first)) & ~15ull;
    if (start < end) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" :: "l"(start), "r"((u32)(end - start)));
}
#else
#define xpu_prefetch(buffer, length, first, count)
#endif

#define xpu_atomic_load(p) (*(p))
#define xpu_atomic_store(p, value) (*(p) = (value))
// Sets the word of host memory whose address, or 0, is in a slot.
#define xpu_raise_flag(slot) if (*(u64*)(slot)) **(volatile u32**)(slot) = 1

#define xpu_atomic_add atomicAdd
#define xpu_atomic_sub atomicSub
#define xpu_atomic_min atomicMin
#define xpu_atomic_max atomicMax
#define xpu_atomic_and atomicAnd
#define xpu_atomic_or atomicOr
#define xpu_atomic_xor atomicXor
#define xpu_atomic_swap atomicExch
#define xpu_atomic_compare_swap atomicCAS
#define xpu_atomic_load_64(p) (*(p))
#define xpu_atomic_compare_swap_64 atomicCAS

#define xpu_f32_to_bits(x) __float_as_uint(x)
#define xpu_f32_from_bits(x) __uint_as_float(x)
#define xpu_f64_to_bits(x) ((u64)__double_as_longlong(x))
#define xpu_f64_from_bits(x) __longlong_as_double((i64)(x))
#define xpu_count_ones_32(x) ((u32)__popc((u32)(x)))
#define xpu_count_ones_64(x) ((u32)__popcll((u64)(x)))
#define xpu_leading_zeros_32(x) ((u32)__clz((i32)(x)))
#define xpu_leading_zeros_64(x) ((u32)__clzll((i64)(x)))

#ifdef XPU_HIP
#define XPU_SUBGROUP warpSize
#define xpu_shuffle(x, lane) ((u32)__shfl((i32)(x), (i32)(lane)))
#define xpu_ballot(holds) ((u64)__ballot(holds))
XPU_FN void xpu_subgroup_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
XPU_FN f32 xpu_f16_to_f32(f16 x) { return (f32)__builtin_bit_cast(_Float16, x); }
XPU_FN f16 xpu_f32_to_f16(f32 x) {
    u32 bits = __builtin_bit_cast(f16, (_Float16)x);
    // Otherwise the compiler fuses the operations before and after, and this rounding is lost.
    asm("" : "+v"(bits));
    return (f16)bits;
}
#else
#define XPU_SUBGROUP 32
#define xpu_shuffle(x, lane) __shfl_sync(0xffffffffu, (u32)(x), (i32)(lane))
#define xpu_ballot(holds) ((u64)__ballot_sync(0xffffffffu, holds))
#define xpu_subgroup_barrier() __syncwarp()
XPU_FN f32 xpu_f16_to_f32(f16 x) {
    f32 result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
    return result;
}
XPU_FN f16 xpu_f32_to_f16(f32 x) {
    f16 result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
    return result;
}
#endif
