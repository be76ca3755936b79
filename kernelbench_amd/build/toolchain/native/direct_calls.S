// Counts an extension's calls to functions whose work a plan cannot hold.
// direct_calls.py includes this file, adds a `watch` line for each function, and links with --wrap.

// A row of the table is a DirectCall of listener.cpp.
.macro watch function
  .pushsection .rodata
1:.asciz "\function"
  .popsection
  .pushsection .data, 1
2:.quad 1b, 0
  .popsection
  .globl __wrap_\function
  .hidden __wrap_\function
__wrap_\function:
  lock incq 2b + 8(%rip)
  jmp __real_\function@PLT
.endm

  .data 1
  .balign 8
table:
  .data 2
  .quad 0, 0

  .section .init_array, "aw"
  .balign 8
  .quad register_table
  .section .note.GNU-stack, "", @progbits

  .text
register_table:
  lea table(%rip), %rdi
  jmp kb_register_direct_calls@PLT
