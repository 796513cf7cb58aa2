/* glibc takes RUNPATH, $ORIGIN and the scope of RTLD_NEXT from the return address. So each dl*
 * entry asks a C router where to go, then jumps there with the caller's return address intact.
 * A router gets the three arguments and that address. */

.macro begin name
    .text
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
#else
    hint 34 /* bti c */
#endif
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .hidden save_registers_and_set_bypasses, raw_syscall, frame_of_caller, call_on_stack
    .hidden supervisor_start, lookups_are_direct

#if defined(__x86_64__)

.macro route router
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov 24(%rsp), %rcx
    call \router
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
.endm

/* RTLD_NEXT is -1 and RTLD_DEFAULT is 0; any other handle usually needs no router. */
.macro on_real_handle target
    cmpb $0, lookups_are_direct(%rip)
    je 1f
    lea 1(%rdi), %rax
    cmp $1, %rax
    ja \target
1:
.endm

/* See struct bypass in stderr_hooks.c. %al holds the count of vector arguments. */
.macro bypass name
1:
    mov bypass_\name(%rip), %r11
    test %r11, %r11
    jz 2f
    cmp bypass_\name+8(%rip), %edi
    je copying_\name
    jmp *%r11
2:
    call save_registers_and_set_bypasses
    jmp 1b
.endm

/* Preserves every register that may hold an argument. */
begin save_registers_and_set_bypasses
    sub $192, %rsp
    .cfi_adjust_cfa_offset 192
    .set place, 0
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    mov %\register, 128+place(%rsp)
    .set place, place + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\number, 16*\number(%rsp)
    .endr
    call set_bypasses
    .set place, 0
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    mov 128+place(%rsp), %\register
    .set place, place + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16*\number(%rsp), %xmm\number
    .endr
    add $192, %rsp
    .cfi_adjust_cfa_offset -192
    ret
end save_registers_and_set_bypasses

begin frame_of_caller
    mov (%rsp), %rax
    lea 8(%rsp), %rcx
    mov %rax, (%rdi)
    mov %rcx, 8(%rdi)
    mov %rbp, 16(%rdi)
    ret
end frame_of_caller

begin call_on_stack
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    ret
end call_on_stack

begin raw_syscall
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    ret
end raw_syscall

/* Where the kernel enters the shim, when that is run as a program. */
begin supervisor_start
    .cfi_undefined %rip
    mov %rsp, %rdi
    call supervisor_main
end supervisor_start

#elif defined(__aarch64__)

.macro route router
    stp x29, x30, [sp, -48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    stp x0, x1, [sp, 16]
    str x2, [sp, 32]
    mov x3, x30
    bl \router
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldr x2, [sp, 32]
    ldp x29, x30, [sp], 48
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
.endm

.macro on_real_handle target
    adrp x16, lookups_are_direct
    add x16, x16, :lo12:lookups_are_direct
    ldarb w16, [x16]
    cbz w16, 1f
    add x16, x0, 1
    cmp x16, 1
    b.ls 1f
    b \target
1:
.endm

.macro bypass name
1:
    adrp x16, bypass_\name
    add x16, x16, :lo12:bypass_\name
    ldp x16, x17, [x16]
    cbz x16, 3f
    cmp w0, w17
    b.eq 2f
    br x16
2:
    b copying_\name
3:
    mov x17, x30
    bl save_registers_and_set_bypasses
    mov x30, x17
    b 1b
.endm

/* Preserves every register that may hold an argument, and x17. */
begin save_registers_and_set_bypasses
    stp x17, x30, [sp, -208]!
    .cfi_def_cfa_offset 208
    .cfi_undefined x30
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    str x\number, [sp, 16 + 8 * \number]
    str q\number, [sp, 80 + 16 * \number]
    .endr
    bl set_bypasses
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    ldr x\number, [sp, 16 + 8 * \number]
    ldr q\number, [sp, 80 + 16 * \number]
    .endr
    ldp x17, x30, [sp], 208
    ret
end save_registers_and_set_bypasses

begin frame_of_caller
    mov x1, sp
    stp x30, x1, [x0]
    str x29, [x0, 16]
    ret
end frame_of_caller

begin call_on_stack
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa sp, 0
    ret
end call_on_stack

begin raw_syscall
    mov x8, x0
    mov x0, x1
    mov x1, x2
    mov x2, x3
    mov x3, x4
    mov x4, x5
    mov x5, x6
    svc 0
    ret
end raw_syscall

begin supervisor_start
    .cfi_undefined x30
    mov x0, sp
    bl supervisor_main
end supervisor_start

#else
#error "cudatrace supports x86-64 and aarch64"
#endif

begin dlopen
    route route_dlopen
end dlopen

begin dlmopen
    route route_dlmopen
end dlmopen

begin dlsym
    on_real_handle direct_dlsym
    route route_dlsym
end dlsym

begin dlvsym
    on_real_handle direct_dlvsym
    route route_dlvsym
end dlvsym

begin dl_iterate_phdr
    route route_dl_iterate_phdr
end dl_iterate_phdr

.irp name, fprintf, __fprintf_chk, dprintf, __dprintf_chk
begin \name
    bypass \name
end \name
.endr

    .section .note.GNU-stack, "", %progbits
