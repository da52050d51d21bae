/* Frames that a compiler can't be made to give, for stacks.c. With -DBARE they have no tables. */
#ifdef BARE
#define CFI(...)
#else
#define CFI(...) __VA_ARGS__
#endif

.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

/* Slow enough that the instruction after it is sampled. */
.macro linger
	pause
.endm

.macro save register
	push \register
	CFI(.cfi_adjust_cfa_offset 8)
	CFI(.cfi_rel_offset \register, 0)
	linger
.endm

.macro restore register
	pop \register
	CFI(.cfi_adjust_cfa_offset -8)
	CFI(.cfi_restore \register)
	linger
.endm

	.text

function edges_without_frame_pointer
	CFI(.cfi_startproc)
	linger
	save %rbx
	save %rbp
	save %r12
	mov $1, %ebp
	sub $200, %rsp
	CFI(.cfi_adjust_cfa_offset 200)
	linger
	add $200, %rsp
	CFI(.cfi_adjust_cfa_offset -200)
	linger
	restore %r12
	restore %rbp
	restore %rbx
	ret
	CFI(.cfi_endproc)
end edges_without_frame_pointer

function edges_with_frame_pointer
	CFI(.cfi_startproc)
	linger
	save %rbp
	mov %rsp, %rbp
	CFI(.cfi_def_cfa_register %rbp)
	linger
	and $-64, %rsp
	linger
	leave
	CFI(.cfi_def_cfa %rsp, 8)
	CFI(.cfi_restore %rbp)
	linger
	ret
	CFI(.cfi_endproc)
end edges_with_frame_pointer

/* Nothing pads the next three, so the rule of a neighbour is one byte away, and is wrong. */
function ends_in_call
	CFI(.cfi_startproc)
	sub $24, %rsp
	CFI(.cfi_adjust_cfa_offset 24)
	call never_returns
	CFI(.cfi_endproc)
end ends_in_call

function waits_at_entry
	CFI(.cfi_startproc)
0:	jmp 0b
	CFI(.cfi_def_cfa_offset 64)
	ud2
	CFI(.cfi_endproc)
end waits_at_entry

.macro count_down
	mov $20000, %ecx
0:	dec %ecx
	jnz 0b
.endm

function between_tables
	count_down
	ret
end between_tables

function after_the_gap
	CFI(.cfi_startproc)
	ret
	CFI(.cfi_endproc)
end after_the_gap

/* on_stack(sp, fp) and its twin count down with these in the two registers. */
.macro switch_stacks
	mov %rsp, %r8
	mov %rbp, %r9
	mov %rdi, %rsp
	mov %rsi, %rbp
	count_down
	mov %r8, %rsp
	mov %r9, %rbp
	ret
.endm

function on_stack
	CFI(.cfi_startproc)
	switch_stacks
	CFI(.cfi_endproc)
end on_stack

function on_frame
	CFI(.cfi_startproc)
	CFI(.cfi_def_cfa %rbp, 16)
	CFI(.cfi_offset %rbp, -16)
	switch_stacks
	CFI(.cfi_endproc)
end on_frame

.macro broken name, bytes:vararg
function \name
	.cfi_startproc
	.cfi_escape \bytes
	count_down
	ret
	.cfi_endproc
end \name
.endm

#ifdef BROKEN
broken unknown_opcode, 0x3f
broken nothing_remembered, 0x0b			 /* DW_CFA_restore_state */
broken endless_expression, 0x0f, 3, 0x2f, 0xfd, 0xff /* the CFA: DW_OP_skip -3 */
broken expression_past_the_end, 0x0f, 0xff, 0x7f
broken own_caller, 0x0e, 0, 0x08, 16		 /* the CFA is sp, and the pc stays */
#endif

	.section .note.GNU-stack, "", @progbits
