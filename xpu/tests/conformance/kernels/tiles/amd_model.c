// Runs a tile kernel on the host, with a thread for each item and a model of AMD's matrix
// instructions. The kernel has two arrays of two axes and an output, and is in the file TEXT.
// Standard input has its three descriptions and then both arrays; the output goes to standard output.

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int8_t i8;
typedef uint8_t u8;
typedef uint16_t u16, f16, bf16;
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
typedef float f32;
typedef double f64;

static __thread u32 item;
static u32 group;
static pthread_barrier_t barrier;

#define XPU_KERNEL(size) enum { ITEMS = size }; void
#define XPU_FN static
#define XPU_GLOBAL
#define XPU_LOCAL
#define XPU_SHARED static
#define XPU_ALIGN(bytes) __attribute__((aligned(bytes)))
#define XPU_UNROLL
#define XPU_NO_UNROLL
#define XPU_BUFFER(type, name) type* name
#define XPU_ALIASED_BUFFER(type, name) type* name
#define XPU_BIND(type, name)
#define xpu_item_x() item
#define xpu_group_x() group
#define xpu_barrier() pthread_barrier_wait(&barrier)

// GCC lacks these two, so every vector has room for 8 bytes in each element.
#define ext_vector_type(count) vector_size(8 * count)
#define _Float16 short

// The tests' numbers are small and whole, so nothing rounds.
static u16 narrowed(f32 x, int bits, int bias) {
    int exponent;
    const f32 fraction = frexpf(fabsf(x), &exponent);
    return x == 0 ? 0 : (x < 0) << 15 | (((exponent + bias - 2) << bits) + (int)ldexpf(fraction, bits + 1));
}

static f64 widened(u16 x, int bits, int bias) {
    const int exponent = (x & 0x7fff) >> bits;
    return exponent == 0 ? 0 : ldexp((x >> 15 ? -1 : 1) * (1 << bits | x % (1 << bits)), exponent - bias - bits);
}

#define xpu_f32_to_f16(x) narrowed(x, 10, 15)
#define xpu_f32_to_bf16(x) narrowed(x, 7, 127)
static f64 read_f16(const void* all, int at) { return widened(((const u16*)all)[at], 10, 15); }
static f64 read_bf16(const void* all, int at) { return widened(((const u16*)all)[at], 7, 127); }
static f64 read_f32(const void* all, int at) { return ((const f32*)all)[at]; }
static f64 read_f64(const void* all, int at) { return ((const f64*)all)[at]; }
static f64 read_i8(const void* all, int at) { return ((const i8*)all)[at]; }

// A product of 16 x 16. Lane l gives COUNT numbers of row l % 16 of A and of that column of B, and
// holds that column of the sums. With `part` as l / 16, its number e lies at the depth K, and its sum
// r in the row ROW. Where lanes give the same number, each sum takes it from another part.
static f64 given[2][1024][16];

#define PRODUCT(LANES, COUNT, K, ROW, read, a, b, c) ({                                          \
    __auto_type sums = c;                                                                        \
    const u32 first = item / LANES * LANES, column = item % 16;                                  \
    xpu_barrier();                                                                               \
    for (int e = 0; e < COUNT; e++) given[0][item][e] = read(&a, e), given[1][item][e] = read(&b, e); \
    xpu_barrier();                                                                               \
    for (int r = 0; r < 256 / LANES; r++) {                                                      \
        int part = item % LANES / 16;                                                            \
        const int row = ROW;                                                                     \
        f64 terms[32] = {0};                                                                     \
        for (int turn = 0; turn < LANES / 16; turn++) {                                          \
            part = (turn + r) % (LANES / 16);                                                    \
            const f64 *left = given[0][first + 16 * part + row], *right = given[1][first + 16 * part + column]; \
            for (int e = 0; e < COUNT; e++) terms[K] = left[e] * right[e];                       \
        }                                                                                        \
        for (int k = 0; k < 32; k++) sums[r] += terms[k];                                        \
    }                                                                                            \
    sums;                                                                                        \
})

#define CDNA(COUNT, read, a, b, c, ...) PRODUCT(64, COUNT, COUNT * part + e, 4 * part + r, read, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(...) CDNA(4, read_f16, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(...) CDNA(4, read_bf16, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f32_16x16x4f32(...) CDNA(1, read_f32, __VA_ARGS__)
#define __builtin_amdgcn_mfma_i32_16x16x16i8(...) CDNA(4, read_i8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(...) CDNA(8, read_i8, __VA_ARGS__)
#define __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, c, ...) PRODUCT(64, 1, part, 4 * r + part, read_f64, a, b, c)

#define RDNA3(read, a, b, c) PRODUCT(32, 16, e, 2 * r + part, read, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) RDNA3(read_f16, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) RDNA3(read_bf16, a, b, c)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(s, a, t, b, c, clamp) RDNA3(read_i8, a, b, c)

#define RDNA4(read, a, b, c) PRODUCT(32, 8, 8 * part + e, 8 * part + r, read, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c) RDNA4(read_f16, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c) RDNA4(read_bf16, a, b, c)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(s, a, t, b, c, clamp) RDNA4(read_i8, a, b, c)

#include TEXT

typedef struct { u32 shape[2], strides[2]; } Layout;
typedef struct { u32 width, height, depth, across, down, number; } Extent;

static struct { Layout a, b; Extent extent; } job;
static XPU_ALIGN(16) u8 arrays[1 << 20], output[1 << 20];

static void* run(void* number) {
    item = (uintptr_t)number;
    void (*kernel)(void*, Layout, void*, Layout, void*, Extent) = (void*)ENTRY;
    kernel(arrays, job.a, arrays + job.a.shape[0] * job.a.shape[1] * sizeof(FACTOR), job.b, output, job.extent);
    return NULL;
}

int main(void) {
    if (!fread(&job, sizeof job, 1, stdin) || !fread(arrays, 1, sizeof arrays, stdin)) return 1;
    pthread_barrier_init(&barrier, NULL, ITEMS);
    for (group = 0; group < job.extent.across * job.extent.down; group++) {
        pthread_t threads[ITEMS];
        for (uintptr_t at = 0; at < ITEMS; at++) pthread_create(&threads[at], NULL, run, (void*)at);
        for (int at = 0; at < ITEMS; at++) pthread_join(threads[at], NULL);
    }
    return !fwrite(output, sizeof(SUM), job.extent.width * job.extent.height, stdout);
}
