@ The links of arm_mixed.c's chain that today's compilers would not write. They have no tables.
	.syntax unified
	.macro function name
	.globl \name
	.type \name, %function
	.balign 4
\name:
	.endm

	.arm
	function old_call		@ an APCS frame, and a call from before blx
	mov ip, sp
	push {r4, fp, ip, lr, pc}
	sub fp, ip, #4
	sub sp, sp, #12
	ldr r4, =conditional_return
	mov lr, pc
	bx r4
	ldmdb fp, {r4, fp, sp, pc}
	.ltorg
	.size old_call, . - old_call

	function conditional_return
	push {r4, lr}
	sub sp, sp, #24
	blx thumb_one
	cmp r0, #0
	addlt sp, sp, #24
	poplt {r4, pc}
	add sp, sp, #24
	pop {r4, pc}
	.size conditional_return, . - conditional_return

	.thumb
	function thumb_one		@ with mapping symbols and a label inside, and a return of ARMv4T
	push {r0-r3}
	push {r4, lr}
	b .Lover_data
	.word 0xbd00bd00
.Lover_data:
	bl interrupted
	pop {r4}
	pop {r3}
	add sp, #16
	bx r3
	.size thumb_one, . - thumb_one

	.section .note.GNU-stack, "", %progbits
