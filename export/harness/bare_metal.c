/* The harness on QEMU's Cortex-M and RV32 boards: start-up, files by semihosting, and a clock that counts
 * instructions. QEMU loads .data and clears .bss itself. */
#include "harness.h"

#include <string.h>

enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_READ = 0x06, SYS_EXIT_EXTENDED = 0x20 };
enum { MODE_READ = 1, MODE_WRITE = 5, APPLICATION_EXIT = 0x20026, FAULT_STATUS = 99 };

#define PAINT 0xC5A3E1B7u
#define PAINTED_WORDS 0x8000u

extern uint32_t harness_stack_top[];
void harness_reset(void);
void harness_fault(void);
void harness_run(void);

#if defined(__riscv)

__asm__(".section .vectors, \"ax\"\n"
        ".option push\n"
        ".option arch, +zicsr\n"
        ".global harness_reset\n"
        "harness_reset: la sp, harness_stack_top\n"
        "la t0, 1f\n"
        "csrw mtvec, t0\n"
        "li t0, 0x2000\n" /* switch the FPU on */
        "csrs mstatus, t0\n"
        "j harness_run\n"
        ".balign 4\n"
        "1: j harness_fault\n"
        ".option pop\n"
        ".text");

static uint32_t semihost(uint32_t operation, const uint32_t *arguments) {
    register uint32_t a0 __asm__("a0") = operation;
    register const uint32_t *a1 __asm__("a1") = arguments;
    __asm__ volatile(".balign 16\n.option push\n.option norvc\n"
                     "slli x0, x0, 0x1f\nebreak\nsrai x0, x0, 7\n.option pop"
                     : "+r"(a0)
                     : "r"(a1)
                     : "memory");
    return a0;
}

static uint32_t ticks(void) {
    uint32_t count;
    __asm__ volatile("csrr %0, minstret" : "=r"(count) : : "memory");
    return count;
}

#else

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {harness_stack_top, {harness_reset, harness_fault, harness_fault}};

void harness_reset(void) {
    *(volatile uint32_t *)0xE000ED88u |= 0xFu << 20; /* switch the FPU on */
    __asm__ volatile("dsb\nisb" : : : "memory");
    harness_run();
}

static uint32_t semihost(uint32_t operation, const uint32_t *arguments) {
    register uint32_t r0 __asm__("r0") = operation;
    register const uint32_t *r1 __asm__("r1") = arguments;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

/* The board's 32-bit counter: SysTick would wrap after five million instructions. */
static uint32_t ticks(void) {
    return *(volatile uint32_t *)HARNESS_COUNTER;
}

#endif

static uint32_t input, output, costs;
static harness_cost cost;
static const char *painted_for;
static volatile uint32_t *painted_from;

static uint32_t open_file(const char *name, uint32_t mode) {
    return semihost(SYS_OPEN, (const uint32_t[]){(uint32_t)name, mode, strlen(name)});
}

static bool transfer(uint32_t operation, uint32_t file, const void *buffer, size_t n_bytes) {
    return semihost(operation, (const uint32_t[]){file, (uint32_t)buffer, n_bytes}) == 0u;
}

static void finish(int status) {
    semihost(SYS_EXIT_EXTENDED, (const uint32_t[]){APPLICATION_EXIT, (uint32_t)status});
}

bool harness_read(void *buffer, size_t n_bytes) {
    return transfer(SYS_READ, input, buffer, n_bytes);
}

void harness_write(const void *buffer, size_t n_bytes) {
    transfer(SYS_WRITE, output, buffer, n_bytes);
}

/* Record how deep the paint was worn under the last label, then paint the stack below `top` afresh. */
__attribute__((noinline)) static void repaint(const char *label, volatile uint32_t *top) {
    volatile uint32_t here;
    volatile uint32_t *const bottom = harness_stack_top - PAINTED_WORDS;
    volatile uint32_t *word = bottom;
    if (painted_for) {
        while (*word == PAINT) {
            word++;
        }
        cost.stack_bytes = (uint32_t)(painted_from - word) * 4u;
        transfer(SYS_WRITE, costs, &cost, sizeof cost);
    }
    strncpy(cost.label, label, sizeof cost.label - 1);
    cost.stack_bytes = 0u;
    painted_for = label;
    painted_from = top;
    for (; (uintptr_t)word < (uintptr_t)&here - 32u; word++) {
        *word = PAINT;
    }
}

__attribute__((noinline)) void harness_start(const char *label) {
    if (label != painted_for) {
        repaint(label, __builtin_dwarf_cfa());
    }
    cost.ticks = ticks();
}

__attribute__((noinline)) void harness_stop(void) {
    cost.ticks = ticks() - cost.ticks;
    transfer(SYS_WRITE, costs, &cost, sizeof cost);
}

void harness_fault(void) {
    finish(FAULT_STATUS);
}

/* 10,000 instructions with its call and return, to give the rate of the clock. */
__attribute__((noinline)) static void yardstick(void) {
    __asm__ volatile(".rept 9998\nnop\n.endr");
}

void harness_run(void) {
    input = open_file("input.bin", MODE_READ);
    output = open_file("output.bin", MODE_WRITE);
    costs = open_file("costs.bin", MODE_WRITE);
    MEASURE("nothing", (void)0);
    MEASURE("yardstick", yardstick());
    const int status = harness_main();
    harness_start("end");
    finish(status);
}
