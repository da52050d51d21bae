# Stands in for glibc's Scrt1.o, whose relocations need a newer lld than Debian 12 has.
	.globl _start
	.type _start, @function
_start:
	.cfi_startproc
	.cfi_undefined ra
	mv a5, a0
	lla a0, main
	ld a1, 0(sp)
	addi a2, sp, 8
	li a3, 0
	li a4, 0
	mv a6, sp
	call __libc_start_main@plt
	ebreak
	.cfi_endproc
	.size _start, . - _start
