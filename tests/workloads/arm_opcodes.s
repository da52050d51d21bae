@ Exception tables with the opcodes and personality routines that compilers seldom use.
	.macro function name, personality, opcodes:vararg
	.type \name, %function
\name:	.fnstart
	\personality
	.unwind_raw 0, \opcodes
	bx lr
	.fnend
	.endm

	.globl _start, __gxx_personality_v0
	.globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1, __aeabi_unwind_cpp_pr2
	function _start, ".personalityindex 0", 0x03, 0x41, 0xab
	function large, ".personalityindex 1", 0xb2, 0x81, 0x07, 0x84, 0x88, 0xb1, 0x0e
	function vectors, ".personalityindex 2", 0xc9, 0x83, 0xc8, 0x01, 0xd2, 0xa3, 0x84, 0x00
	function old_vectors, ".personalityindex 1", 0xb3, 0x12, 0xb9, 0xaf
	function thumb_frame, ".personality __gxx_personality_v0", 0x97, 0x42, 0xab
	function arm_frame, ".personality __gxx_personality_v0", 0x9b, 0x40, 0x84, 0x80, 0xb1, 0x08
	function pops_pc, ".personalityindex 0", 0x8c, 0x01
	function refuses, ".personalityindex 0", 0x80, 0x00
	function __aeabi_unwind_cpp_pr0, ".personalityindex 0", 0xb0
__aeabi_unwind_cpp_pr1:
__aeabi_unwind_cpp_pr2:
	.type __gxx_personality_v0, %function
__gxx_personality_v0:
	bx lr
