# Spins, without tables, where gcc's prologue has realigned the stack and only %ecx knows the CFA.
	.text
	.globl	main
	.type	main, @function
main:
	push	%ebp
	mov	%esp, %ebp
	call	realigning
	xor	%eax, %eax
	pop	%ebp
	ret
	.size	main, . - main

	.type	realigning, @function
realigning:
	lea	4(%esp), %ecx
	and	$-64, %esp
	mov	$300000000, %eax
1:	dec	%eax
	jnz	1b
	push	-4(%ecx)
	push	%ebp
	mov	%esp, %ebp
	push	%ecx
	call	leaf
	lea	-4(%ebp), %esp
	pop	%ecx
	pop	%ebp
	lea	-4(%ecx), %esp
	ret
	.size	realigning, . - realigning

	.type	leaf, @function
leaf:
	ret
	.size	leaf, . - leaf

	.section .note.GNU-stack, "", @progbits
