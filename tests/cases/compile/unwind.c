/* With STEPPER, a program that single-steps `outer` and unwinds at each instruction. Without, `outer` itself. */
#ifdef STEPPER
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <unwind.h>

long outer(long);
int main(void);

static int steps, lost;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *found) {
    *(int *)found |= _Unwind_GetRegionStart(frame) == (_Unwind_Ptr)main;
    return _URC_NO_REASON;
}

static void step(int signal) {
    int found = 0;
    _Unwind_Backtrace(visit, &found);
    steps++, lost += !found;
}

int main(void) {
    signal(SIGTRAP, step);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
    outer(3);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~0x100);
    printf("%s steps, %d lost\n", steps > 100 ? "many" : "few", lost);
}
#else
#define APART __attribute__((noinline))

volatile long source = 1;

APART long leaf(volatile char *bytes) {
    volatile long own[4] = {*bytes};
    return own[0];
}

#ifndef LENGTH
#define LENGTH (n + 1)
#endif

APART long sized(long n) {
    long before = source;
    volatile char bytes[LENGTH];
    bytes[0] = n;
    return leaf(bytes) + before;
}

APART long crowded(long n) {
    volatile char bytes[9000];
    long a = source, b = source, c = source, d = source, e = source, f = source, g = source;
    if (n == 0) return leaf(bytes) + 1;
    return ((((((sized(n) ^ a) * b ^ c) * d ^ e) * f) ^ g) * crowded(n - 1)) >> 1;
}

long outer(long n) { return crowded(n + sized(n)); }
#endif
