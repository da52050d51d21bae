#include "cfi_entry.h"

void cfi_window_move(struct cfi_window *window, const struct cfi_table *table, uint64_t start,
		     uint64_t end)
{
	size_t size = (size_t)LESSER(end - start, sizeof(window->bytes));

	window->in = cursor_over(window->bytes, size, table->big_endian);
	window->end = start + size;
	if (start > end || !source_read(table->source, start, window->bytes, size))
		cursor_fail(&window->in);
}

uint64_t cfi_take_number(struct cursor *in, unsigned format, bool wide)
{
	bool is_signed = format & POINTER_SIGNED;
	unsigned size = format & (POINTER_SIGNED - 1);

	if (size == POINTER_WORD)
		size = wide ? POINTER_8_BYTES : POINTER_4_BYTES;
	switch (size) {
	case POINTER_VARINT:
		return is_signed ? (uint64_t)cursor_signed_varint(in) : cursor_varint(in);
	case POINTER_2_BYTES:
		return is_signed ? (uint64_t)(int16_t)cursor_u16(in) : cursor_u16(in);
	case POINTER_4_BYTES:
		return is_signed ? (uint64_t)(int32_t)cursor_u32(in) : cursor_u32(in);
	case POINTER_8_BYTES:
		return cursor_u64(in);
	default:
		cursor_fail(in);
		return 0;
	}
}

uint64_t cfi_take_address(struct cfi_window *window, const struct cfi_table *table,
			  unsigned encoding)
{
	uint64_t here = cfi_window_offset(window) + table->bias;
	unsigned base = encoding & (POINTER_BASE | POINTER_INDIRECT);

	if (base == POINTER_ALIGNED)
		cursor_bytes(&window->in, -here & (table->wide ? 7 : 3));
	else if (base && base != POINTER_FROM_HERE)
		cursor_fail(&window->in);
	uint64_t address = cfi_take_number(&window->in, encoding, table->wide);

	/* A null pointer is null in every encoding. */
	if (address && base == POINTER_FROM_HERE)
		address += here;
	return table->wide ? address : (uint32_t)address;
}

/* Reads what all entries start with, and leaves the window after it. */
static enum cfi_entry cfi_open_entry(struct cfi_window *window, const struct cfi_table *table,
				     uint64_t offset, uint64_t *end, uint64_t *cie_offset)
{
	struct cursor *in = &window->in;

	cfi_window_move(window, table, offset, table->bytes.end);
	uint64_t length = cursor_u32(in);
	bool long_form = length == UINT32_MAX;

	if (long_form)
		length = cursor_u64(in);
	uint64_t start = cfi_window_offset(window);

	if (in->failed || length > table->bytes.end - start)
		return CFI_BAD_LENGTH;
	*end = start + length;
	if (!length)
		return CFI_TERMINATOR;
	in->left = (size_t)LESSER(in->left, length);
	window->end = start + in->left;

	uint64_t id = cursor_word(in, long_form && table->debug);
	uint64_t id_of_cie = !table->debug ? 0 : long_form ? UINT64_MAX : UINT32_MAX;

	*cie_offset = table->debug ? table->bytes.start + id : start - id;
	return in->failed ? CFI_BAD_ENTRY : id == id_of_cie ? CFI_CIE : CFI_FDE;
}

/* Where the program starts: after the augmentation's data, whose size the window is at. */
static uint64_t cfi_take_augmentation_size(struct cfi_window *window, const struct cie *cie,
					   uint64_t end)
{
	uint64_t size = cie->augmented ? cursor_varint(&window->in) : 0;

	if (size > end - cfi_window_offset(window))
		cursor_fail(&window->in);
	return cfi_window_offset(window) + size;
}

static void cfi_take_augmentation(struct cfi_window *window, struct cfi_table *table,
				  const char *letters)
{
	struct cie *cie = &table->cie;
	struct cursor *in = &window->in;

	for (; *letters; letters++) {
		if (*letters == 'R') {
			cie->encoding = cursor_u8(in);
		} else if (*letters == 'S') {
			cie->signal = true;
		} else if (*letters == 'L') {
			cursor_u8(in);
		} else if (*letters == 'P') {
			unsigned encoding = cursor_u8(in);

			/* Only the size of the personality routine's address matters. */
			if ((encoding & POINTER_BASE) == POINTER_ALIGNED)
				cfi_take_address(window, table, POINTER_ALIGNED);
			else if (encoding != POINTER_OMITTED)
				cfi_take_number(in, encoding, table->wide);
		} else if (*letters != 'B' && *letters != 'G') {
			/* Its data has an unknown size, and hides that of later letters. */
			if (!cie->augmented || strchr(letters, 'R'))
				cursor_fail(in);
			return;
		}
	}
}

static bool cfi_read_cie(struct cfi_table *table, uint64_t offset)
{
	struct cie *cie = &table->cie;
	struct cfi_window window;
	struct cursor *in = &window.in;
	uint64_t unused;

	if (cie->valid && cie->offset == offset)
		return true;
	*cie = (struct cie){ .offset = offset };
	if (offset < table->bytes.start ||
	    cfi_open_entry(&window, table, offset, &cie->program.end, &unused) != CFI_CIE)
		return false;
	unsigned version = cursor_u8(in);
	const char *letters = cursor_text(in);

	if (version == 4) {
		unsigned address_size = cursor_u8(in), segment_size = cursor_u8(in);

		if (segment_size || (address_size != 4 && address_size != 8))
			return false;
		cie->encoding = address_size == 4 ? POINTER_4_BYTES : POINTER_8_BYTES;
	} else if (version != 1 && version != 3) {
		return false;
	}
	cie->code_factor = cursor_varint(in);
	cie->data_factor = (uint64_t)cursor_signed_varint(in);
	cie->return_column = version == 1 ? cursor_u8(in) : cursor_varint(in);
	cie->augmented = letters[0] == 'z';
	cie->program.start = cfi_take_augmentation_size(&window, cie, cie->program.end);
	cfi_take_augmentation(&window, table, letters + cie->augmented);
	cie->valid = !in->failed && cfi_window_offset(&window) <= cie->program.start;
	return cie->valid;
}

enum cfi_entry cfi_read_entry(struct cfi_table *table, uint64_t offset, struct fde *fde)
{
	struct cfi_window window;
	uint64_t cie_offset;
	enum cfi_entry kind =
		cfi_open_entry(&window, table, offset, &fde->program.end, &cie_offset);

	if (kind != CFI_FDE)
		return kind;
	if (!cfi_read_cie(table, cie_offset))
		return CFI_BAD_ENTRY;
	uint64_t start = cfi_take_address(&window, table, table->cie.encoding);
	uint64_t size = cfi_take_number(&window.in, table->cie.encoding, table->wide);
	uint64_t highest = table->wide ? UINT64_MAX : UINT32_MAX;

	/* Linkers move the FDEs of discarded code to the lowest or the highest address. */
	bool discarded = !start || start == highest;

	fde->code = (struct cfi_span){ start, discarded ? start : start + size };
	fde->program.start = cfi_take_augmentation_size(&window, &table->cie, fde->program.end);
	return window.in.failed || (!discarded && size > highest - start) ? CFI_BAD_ENTRY : CFI_FDE;
}
