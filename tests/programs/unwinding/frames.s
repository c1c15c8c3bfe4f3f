# For frames.c: what only Microsoft's compiler makes. Registers are saved by moves, one of them in a
# part with a chained entry, and the frame is above a megabyte.
    .intel_syntax noprefix
    .text
    .globl by_hand, __chkstk, ___chkstk_ms
    .seh_proc by_hand
by_hand:
    push rdi
    .seh_pushreg rdi
    sub rsp, 0x100020
    .seh_stackalloc 0x100020
    mov [rsp + 0x100030], rbx
    .seh_savereg rbx, 0x100030
    .seh_endprologue
    mov rbx, rcx
    call rbx
    .seh_startchained
    mov [rsp + 0x20], rbp
    .seh_savereg rbp, 0x20
    .seh_endprologue
    xor ebp, ebp
    call rbx
    mov rbp, [rsp + 0x20]
    .seh_endchained
    .seh_startchained
    .seh_endprologue
    mov rbx, [rsp + 0x100030]
    add rsp, 0x100020
    pop rdi
    rep ret
    .seh_endchained
    .seh_endproc

__chkstk:
___chkstk_ms:
    ret
