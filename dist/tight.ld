/* Nothing in prof throws or unwinds itself, so it needs none of its libraries' tables. */
SECTIONS {
	/DISCARD/ : { *(.eh_frame .eh_frame_hdr .ARM.exidx* .ARM.extab* .comment .pdr .mdebug.* .gnu.attributes) }
} INSERT AFTER .text;
