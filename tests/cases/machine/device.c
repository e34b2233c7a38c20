/* A driver for a device whose registers are volatile. Compiled, optimized, and linked with watch.c. */
#include <stdint.h>

struct device {
    volatile uint32_t status, control;
    volatile uint16_t count;
    volatile uint8_t data, mode;
    volatile uint64_t address, total;
};

__attribute__((noinline)) static uint32_t drain(struct device *device, int bytes) {
    uint32_t sum = 0;
    for (int i = 0; i < bytes; i++) {
        (void)device->status;
        sum = sum << 8 | device->data;
        device->count += 1;
    }
    return sum;
}

uint64_t drive(struct device *device, uint64_t seed) {
    device->control = 0;
    device->control = 0;
    device->control |= 4;
    device->control &= ~1u;
    device->address = seed;
    uint64_t echo = device->address;
    uint32_t first = device->status, second = device->status;
    if ((device->status & 0xff) == 3 || device->mode == 7)
        echo += (uint8_t)device->control;
    echo += (uint16_t)device->address + (device->total >> 32);
    uint64_t old = device->total;
    device->mode = 2;
    device->total = old + 1;
    device->status = device->status;
    device->status += 2;
    uint32_t late = device->control;
    device->control = 9;
    echo -= late;
    return echo + (first - second) + drain(device, seed % 4 + 2) + device->total;
}
