/* Symbols of every shape, for any architecture. Each `gap` is 32 bytes; nothing here is run. */
	.macro gap
	.fill 32, 1, 0
	.endm
	.macro function name, size, binding=globl
	.\binding \name
	.type \name, %function
	.if \size
	.size \name, \size
	.endif
\name:
	.endm

	.text
	.balign 2
	function first, 32
	gap
	gap			/* 32: no symbol */
	function outer, 128
	gap
	function inner, 32, local
	gap
label:
	gap
	gap
	gap			/* 192: no symbol; the label ended with `outer` */
	function unsized, 0
	gap
"$d.99":
	gap
untyped:
	gap
	function __libc_alias, 32
	function __alias, 32
	function a, 32, local
	function alias64, 32, weak
	function alias, 32, weak
	gap
	function __impl, 32
	function modern, 32
	.symver __impl, old@V1
	gap
	.globl chooser
	.type chooser, %gnu_indirect_function
	.size chooser, 32
chooser:
	gap
	function last, 0
	gap

	.section .other, "ax", %progbits
	gap			/* 448: no symbol; `last` ended with its section */
