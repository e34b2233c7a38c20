/* Linkage, sections, constructors, thread-local variables and atomics. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

int tentative;
int initialized[4] = {1, 2};
const char *const names[] = {"first", &"a second"[2]};
int *inside = &initialized[1];
_Alignas(256) static char aligned[3] = "ab";
__attribute__((visibility("hidden"))) long hidden = -5;
__attribute__((visibility("protected"))) int protected_function(void) { return 6; }
__attribute__((weak)) int replaceable(void) { return 7; }
extern int missing(void) __attribute__((weak));
extern int missing_variable __attribute__((weak));
int other_name(void) __attribute__((alias("protected_function")));
extern int same_array[4] __attribute__((alias("initialized")));
__attribute__((section("listed"), used)) static const int one = 10;
__attribute__((section("listed"), used)) static const int two = 20;
extern const int __start_listed[], __stop_listed[];
__attribute__((section(".text.apart"), aligned(64), noinline)) static int apart(void) { return tentative + 8; }

__attribute__((constructor(200))) static void second(void) { puts("second"); }
__attribute__((constructor)) static void third(void) { puts("third"); }
__attribute__((constructor(101))) static void first(void) { puts("first"); }
__attribute__((destructor)) static void last(void) { puts("last"); }

_Thread_local int own = 3;
static _Thread_local long own_zeros[100];

static atomic_long counter;
static _Atomic unsigned char small;
static _Atomic double real;
static atomic_flag lock;
static int guarded, greatest, toggled;
static short swapped;

static void *work(void *argument) {
    for (int i = 0; i < 20000; i++) {
        own++, own_zeros[i % 100] += own;
        counter += 3;
        atomic_fetch_sub_explicit(&small, 1, memory_order_relaxed);
        real += 0.5;
        __atomic_fetch_max(&greatest, i + (int)(intptr_t)argument, __ATOMIC_ACQ_REL);
        __atomic_fetch_xor(&toggled, i, __ATOMIC_RELAXED);
        for (short seen = 0; !__atomic_compare_exchange_n(&swapped, &seen, seen + 1, 1, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);) {}
        while (atomic_flag_test_and_set(&lock)) sched_yield();
        guarded++;
        atomic_thread_fence(memory_order_seq_cst);
        atomic_flag_clear(&lock);
    }
    return (void *)(own + own_zeros[99]);
}

int main(void) {
    char *volatile where = aligned;
    int (*volatile function)(void) = apart;
    same_array[2] = 9;
    printf("%d %d %d %s %s %ld\n", tentative, *inside, *(volatile int *)&initialized[2], names[0], names[tentative + 1], hidden);
    printf("%d %d %d %d %d\n", other_name(), replaceable(), missing ? missing() : -1, &missing_variable != 0, function());
    printf("%d %d %d\n", (int)((uintptr_t)where % 256), (int)((uintptr_t)function % 64), __start_listed[0] + __stop_listed[-1]);
    pthread_t threads[3];
    for (intptr_t i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, (void *)i);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        printf("%ld\n", (long)result);
    }
    printf("%d %ld %d %g %d %d %d %d\n", own, counter, small, real, guarded, greatest, toggled, swapped);
    printf("%d ", __atomic_fetch_nand(&guarded, 0xff0, __ATOMIC_SEQ_CST));
    printf("%d ", __atomic_fetch_or(&guarded, 0x100, __ATOMIC_SEQ_CST));
    printf("%d ", atomic_fetch_sub(&small, 200));
    printf("%g ", atomic_exchange(&real, 1.5));
    real = real * 2;
    printf("%d %d %g\n", guarded, small, real);
}
