# A function in three parts, as MSVC lays them out: one follows it, and one lies beyond another
# function. Each has an entry of its own, which is chained to the first.
    .text
    .globl whole, other
whole:
    push %rbx
    mov %ecx, %ebx
.Lnear:
    add %ebx, %ebx
    add %rbx, %rax
other:
    ret
.Lfar:
    ud2
.Lend:

    .section .xdata, "dr"
    .p2align 2
.Lfirst:
    .byte 1, 1, 1, 0, 1, 0x30, 0, 0
.Lplain:
    .byte 1, 0, 0, 0
.Lchained:
    .byte 0x21, 0, 0, 0
    .rva whole, .Lnear, .Lfirst

    .section .pdata, "dr"
    .p2align 2
    .rva whole, .Lnear, .Lfirst
    .rva .Lnear, other, .Lchained
    .rva other, .Lfar, .Lplain
    .rva .Lfar, .Lend, .Lchained
