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
        popq    %r11
        jmpq    *%r11

// The CPU predicts that `ret` goes back to the latest call, which was another lane's, from the next
// place in the kernel. It predicts that a jump goes where it last went, which is right for 63 lanes
// of 64. So this takes the place of `ret` in whatever a lane may wait in.
        .globl  __x86_return_thunk
        .hidden __x86_return_thunk
        .type   __x86_return_thunk, @function
__x86_return_thunk:
        popq    %r11
        jmpq    *%r11

        .section .note.GNU-stack, "", @progbits
