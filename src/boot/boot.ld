/* One run of position-independent code that starts at boot_entry. */
SECTIONS {
    .text 0 : { *(.text.entry) *(.text*) *(.rodata*) *(.last) }
    .data : { *(.data*) *(.bss*) *(.got*) }
    /DISCARD/ : { *(.note*) *(.comment) *(.eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "the boot code can have no data")
ENTRY(boot_entry)
