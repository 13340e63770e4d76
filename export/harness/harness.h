/* Input, output and measurement for a test program, the same on the host and under QEMU. */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The program defines this in place of main. 0 is good. */
int harness_main(void);

/* Read the next bytes of the run's input; false at its end. */
bool harness_read(void *buffer, size_t n_bytes);
void harness_write(const void *buffer, size_t n_bytes);

/* Record what the code between the two calls costs, under a label of at most 23 characters. Keep that code
 * in another file, or its data non-static, or the compiler may move it out. The stack's depth is read when
 * the label changes, so it includes unmeasured calls made until then. */
void harness_start(const char *label);
void harness_stop(void);

#define MEASURE(label, ...)                                                                                  \
    do {                                                                                                     \
        harness_start(label);                                                                                \
        __VA_ARGS__;                                                                                         \
        harness_stop();                                                                                      \
    } while (0)

/* One entry of costs.bin. An entry with stack_bytes holds no ticks. */
typedef struct {
    char label[24];
    uint32_t ticks;
    uint32_t stack_bytes;
} harness_cost;

#endif
