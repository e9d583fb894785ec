// Adjacent elements that are accessed at once. With CHUNK above 1, increments are 1.
typedef struct XPU_ALIGN(CHUNK_BYTES) {
    stored element[CHUNK];
} chunk;

#define CHUNK_AT(x, i) ((XPU_GLOBAL chunk*)x)[CHUNK > 1 ? (i) : (i) * x##_increment]
