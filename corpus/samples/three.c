/*
 * Three textbook peepholes. An optimizing compiler folds them at once, so three.ll holds the same
 * functions with each operation still in place.
 */

/* x >= y */
int equal_or_greater(int x, int y) { return (x == y) | (x > y); }

/* x > 10 */
int above_both(int x) { return (x > 3) & (x > 10); }

/* A shift, because the mask clears the sign. */
int divide_masked(int x) { return (x & 0x7fffffff) / 16; }

/* A shift, because the branch has dealt with negative numbers. */
int divide_guarded(int x) {
    if (x < 0) return -1;
    return x / 16;
}

/* Not a shift: -1 / 16 is 0, and -1 >> 4 is -1. */
int divide_any(int x) { return x / 16; }
