// CUB as the peer of `xpu bench primitives --against cub`. It is all templates, so build it first:
//
//     nvcc -O3 -arch=native -shared -Xcompiler -fPIC cub.cu -o libxpu_cub.so

#include <cstdint>
#include <cub/cub.cuh>

// As `Arguments` in cub.rs. With no `room`, a call only sets `room_bytes` to what it needs.
struct Arguments {
    void* room;
    size_t room_bytes;
    uint32_t *values, *results, *counts, *spare;
    const uint8_t* bytes;
    int length;
    cudaStream_t stream;
};

struct IsOdd {
    __device__ bool operator()(uint32_t value) const { return value & 1; }
};

// A short sort ends in the spare buffer, but xpu's are all in place.
static cudaError_t bring_back(const Arguments& a, cub::DoubleBuffer<uint32_t> sorted) {
    if (sorted.selector == 0) return cudaSuccess;
    const size_t bytes = a.length * sizeof(uint32_t);
    return cudaMemcpyAsync(sorted.Alternate(), sorted.Current(), bytes, cudaMemcpyDeviceToDevice, a.stream);
}

extern "C" int cub_sum(Arguments& a) {
    return cub::DeviceReduce::Sum(a.room, a.room_bytes, a.values, a.counts, a.length, a.stream);
}

extern "C" int cub_exclusive_sum(Arguments& a) {
    return cub::DeviceScan::ExclusiveSum(a.room, a.room_bytes, a.values, a.results, a.length, a.stream);
}

extern "C" int cub_select(Arguments& a) {
    return cub::DeviceSelect::If(a.room, a.room_bytes, a.values, a.results, a.counts, a.length, IsOdd(), a.stream);
}

extern "C" int cub_histogram(Arguments& a) {
    return cub::DeviceHistogram::HistogramEven(a.room, a.room_bytes, a.bytes, a.counts, 257, 0, 256, a.length, a.stream);
}

extern "C" int cub_sort(Arguments& a) {
    cub::DoubleBuffer<uint32_t> keys(a.values, a.spare);
    const cudaError_t status = cub::DeviceRadixSort::SortKeys(a.room, a.room_bytes, keys, a.length, 0, 32, a.stream);
    return status ? status : bring_back(a, keys);
}

extern "C" int cub_sort_by_key(Arguments& a) {
    cub::DoubleBuffer<uint32_t> keys(a.values, a.spare), values(a.results, a.spare + a.length);
    cudaError_t status = cub::DeviceRadixSort::SortPairs(a.room, a.room_bytes, keys, values, a.length, 0, 32, a.stream);
    if (!status) status = bring_back(a, keys);
    return status ? status : bring_back(a, values);
}
