// Handlers that throw, as Octave's does. With a bad device, none may be trusted to tell the user.

#include <cblas.h>

#include <string>

#include "expect.h"

struct Refusal {
    std::string routine;
    long position;
};

extern "C" {
void sgemv_(const char *, const int *, const int *, const float *, const float *, const int *,
            const float *, const int *, const float *, float *, const int *);
void xerbla_array_(const char *, const int *, const int *);

void xerbla_(const char *routine, const int *position, size_t length) {
    if (*position == 0) exit(0);
    throw Refusal{std::string(routine, length), *position};
}

void cblas_xerbla(int position, const char *routine, const char *, ...) {
    throw Refusal{routine, position};
}
}

template <class Call> static bool refuses(const char *routine, long position, Call call) {
    try {
        call();
    } catch (const Refusal &refusal) {
        return refusal.routine.find(routine) == 0 && refusal.position == position;
    }
    return false;
}

int main() {
    float x[] = {2}, y[] = {0};
    const int one = 1, zero = 0, three = 3;
    EXPECT(refuses("SGEMV ", 8, [&] { sgemv_("N", &one, &one, x, x, &one, x, &zero, x, y, &one); }));
    EXPECT(refuses("cblas_sger", 2, [&] { cblas_sger(CblasColMajor, -1, 1, 1, x, 1, x, 1, y, 1); }));
    EXPECT(refuses("ABC ", 1, [&] { xerbla_array_("ABCD", &three, &one); }));
    sgemv_("N", &one, &one, x, x, &one, x, &one, x, y, &one);
    EXPECT(y[0] == 8);
    puts("ok");
}
