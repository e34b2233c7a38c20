/* Plays the device of device.c, and prints all that can be seen of its driver.

   The device's page is protected, so each access faults: the handler prints the address and the instruction.
   The driver also runs one instruction at a time, and after each a signal handler overwrites
   the stack beyond the red zone, and unwinds through the driver. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, WORDS = 4 };

uint64_t drive(void *device, uint64_t seed);

static uint64_t *device, accesses;
static void *caller;
static int is_open, is_inside;

static void on_access(int signal, siginfo_t *info, void *context) {
    (void)signal;
    const unsigned char *code = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    printf("access %ld ", (long)((char *)info->si_addr - (char *)device));
    for (int i = 0; i < 15; i++)
        printf("%02x", code[i]);
    printf("\n");
    mprotect(device, PAGE, PROT_READ | PROT_WRITE);
    is_open = 1;
}

static void on_step(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (is_open) {
        static uint64_t seen[WORDS];
        for (int i = 0; i < WORDS; i++)
            if (device[i] != seen[i])
                printf("word %d is %lx\n", i, seen[i] = device[i]);
        mprotect(device, PAGE, PROT_NONE);
        is_open = 0, accesses++;
    }
    if (registers[REG_RIP] == (greg_t)drive)
        is_inside = 1, caller = *(void **)registers[REG_RSP];
    if (registers[REG_RIP] == (greg_t)caller)
        is_inside = 0, registers[REG_EFL] &= ~0x100;
    if (is_inside) {
        void *frames[8];
        int found = 0;
        for (int i = backtrace(frames, 8); i-- > 0;)
            found |= frames[i] == caller;
        if (!found)
            abort();
    }
}

static void on_start(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= 0x100;
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *)) {
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

int main(void) {
    void *frame;
    backtrace(&frame, 1); /* Loads the unwinder, which a handler may not. */
    handle(SIGSEGV, on_access), handle(SIGTRAP, on_step), handle(SIGUSR1, on_start);
    device = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (uint64_t seed = 0x123456789abcdef1, round = 0; round < 3; round++, seed *= 7) {
        raise(SIGUSR1);
        uint64_t result = drive(device, seed);
        printf("result %lx\n", result);
    }
    return accesses == 0;
}
