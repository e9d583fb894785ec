#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(2)

/* The array holds exactly these values. */
#define EXPECT_VALUES(type, array, ...)                                   \
    {                                                                     \
        const type expected[] = {__VA_ARGS__};                            \
        for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) { \
            EXPECT((array)[i] == expected[i]);                            \
        }                                                                 \
    }
