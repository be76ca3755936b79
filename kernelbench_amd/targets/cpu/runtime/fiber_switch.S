// void kb_switch_fiber(void** save_stack_here, void* resume_stack)
// The System V ABI has the caller save every other register. swapcontext would do, but it makes
// a system call on each switch.
        .text
        .globl  kb_switch_fiber
        .hidden kb_switch_fiber
        .type   kb_switch_fiber, @function
kb_switch_fiber:
        pushq   %rbp
        pushq   %rbx
        pushq   %r12
        pushq   %r13
        pushq   %r14
        pushq   %r15
        movq    %rsp, (%rdi)
        movq    %rsi, %rsp
        popq    %r15
        popq    %r14
        popq    %r13
        popq    %r12
        popq    %rbx
        popq    %rbp
        ret

        .section .note.GNU-stack, "", @progbits
