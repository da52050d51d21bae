# A symbol without a size, and after it a function that has only call frame information.
	.text
	.globl	label
	.type	label, @function
label:
	.cfi_startproc
	.fill	16, 1, 0x90
	.cfi_endproc
	.cfi_startproc
	.fill	16, 1, 0x90
	.cfi_endproc
	.section .note.GNU-stack, "", @progbits
