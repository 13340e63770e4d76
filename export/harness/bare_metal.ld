/* One layout for every board; the build defines where its memories are. */
MEMORY {
    FLASH (rx) : ORIGIN = flash_origin, LENGTH = memory_bytes
    RAM (rw) : ORIGIN = ram_origin, LENGTH = memory_bytes
}
ENTRY(harness_reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text .text.*) } > FLASH
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
    .data : { *(.data .data.* .sdata .sdata.*) } > RAM
    .bss : { *(.bss .bss.* .sbss .sbss.* COMMON) } > RAM
    harness_stack_top = ORIGIN(RAM) + LENGTH(RAM);
    ASSERT(. + 0x20000 <= harness_stack_top, "the data leave no room for the stack")
}
