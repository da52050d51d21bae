/*
 * Runs the programs of a CIE and an FDE up to one address, and reduces that row to a rule.
 *
 * The address is known beforehand and the registers are not, so an expression is evaluated as soon
 * as it is met, to a term: a constant, a register plus a constant, or a load from there plus
 * another.
 */
#include "cfi_entry.h"

#define CFI_MAX_STEPS (1 << 18) /* instructions and operations, for one rule */
#define CFI_MAX_REMEMBERED 16
#define CFI_MAX_TERMS 16
#define CFI_MAX_OPERANDS 32 /* bytes of an instruction, without its expression */

enum {
	DW_CFA_nop,
	DW_CFA_set_loc,
	DW_CFA_advance_loc1,
	DW_CFA_advance_loc2,
	DW_CFA_advance_loc4,
	DW_CFA_offset_extended,
	DW_CFA_restore_extended,
	DW_CFA_undefined,
	DW_CFA_same_value,
	DW_CFA_register,
	DW_CFA_remember_state,
	DW_CFA_restore_state,
	DW_CFA_def_cfa,
	DW_CFA_def_cfa_register,
	DW_CFA_def_cfa_offset,
	DW_CFA_def_cfa_expression,
	DW_CFA_expression,
	DW_CFA_offset_extended_sf,
	DW_CFA_def_cfa_sf,
	DW_CFA_def_cfa_offset_sf,
	DW_CFA_val_offset,
	DW_CFA_val_offset_sf,
	DW_CFA_val_expression,
	DW_CFA_MIPS_advance_loc8 = 0x1d,
	DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
	DW_CFA_AARCH64_negate_ra_state,
	DW_CFA_GNU_args_size,
	DW_CFA_GNU_negative_offset_extended,
	/* These have their first operand in the low six bits. */
	DW_CFA_advance_loc = 0x40,
	DW_CFA_offset = 0x80,
	DW_CFA_restore = 0xc0,
};

enum {
	DW_OP_deref = 0x06,
	DW_OP_const1u = 0x08,
	DW_OP_const1s,
	DW_OP_const2u,
	DW_OP_constu = 0x10,
	DW_OP_consts,
	DW_OP_dup,
	DW_OP_drop,
	DW_OP_over,
	DW_OP_pick,
	DW_OP_swap,
	DW_OP_abs = 0x19,
	DW_OP_and,
	DW_OP_minus = 0x1c,
	DW_OP_mul = 0x1e,
	DW_OP_neg,
	DW_OP_not,
	DW_OP_or,
	DW_OP_plus,
	DW_OP_plus_uconst,
	DW_OP_shl,
	DW_OP_shr,
	DW_OP_shra,
	DW_OP_xor,
	DW_OP_bra,
	DW_OP_eq,
	DW_OP_ge,
	DW_OP_gt,
	DW_OP_le,
	DW_OP_lt,
	DW_OP_ne,
	DW_OP_skip,
	DW_OP_lit0,
	DW_OP_reg0 = 0x50,
	DW_OP_breg0 = 0x70,
	DW_OP_regx = 0x90,
	DW_OP_bregx = 0x92,
	DW_OP_nop = 0x96,
};

/* base + addend, or the word at (base + offset), plus addend. */
struct cfi_term {
	uint8_t base; /* REGISTER_ZERO in a constant; NO_REGISTER if it can't be expressed */
	bool loaded;
	int32_t offset;
	uint64_t addend;
};

/* The columns that matter: the kept registers, and then these. */
enum {
	CFI_SLOT_PC = KEPT_REGISTERS,
	CFI_SLOT_SP,
	CFI_SLOTS
};

struct cfi_row {
	struct cfi_term cfa;
	uint64_t cfa_offset; /* outlasts an expression, for a later DW_CFA_def_cfa_register */
	bool by_expression;
	struct place places[CFI_SLOTS];
};

struct cfi_run {
	const struct cfi_table *table;
	const struct machine *machine;
	uint64_t address, location;
	uint32_t steps, remembered_count;
	struct cfi_row row, initial;
	struct cfi_window window; /* its cursor fails on anything malformed */
	struct cfi_row remembered[CFI_MAX_REMEMBERED];
};

/* Expressions. */

static int64_t cfi_signed(const struct cfi_run *run, uint64_t value)
{
	return run->machine->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static struct cfi_term cfi_register_plus(const struct cfi_run *run, uint64_t number,
					 uint64_t addend)
{
	bool is_pc = run->machine->link == NO_REGISTER && number == run->table->cie.return_column;

	if (is_pc)
		return (struct cfi_term){ .base = REGISTER_ZERO, .addend = run->address + addend };
	return (struct cfi_term){ .base = number < REGISTER_PC ? (uint8_t)number : NO_REGISTER,
				  .addend = addend };
}

/* A constant is no place: it would be an address in the file, not in the process. */
static struct place cfi_place(const struct cfi_run *run, struct cfi_term term)
{
	unsigned base = term.base == REGISTER_ZERO ? NO_REGISTER : term.base;

	if (!term.loaded)
		return place_at(PLACE_VALUE, base, cfi_signed(run, term.addend));
	return place_at(PLACE_SAVED, term.addend ? NO_REGISTER : base, term.offset);
}

static void cfi_load(const struct cfi_run *run, struct cfi_term *term)
{
	struct place address = cfi_place(run, *term);

	*term = (struct cfi_term){ address.kind == PLACE_VALUE ? term->base : NO_REGISTER, true,
				   address.offset, 0 };
}

/* Leaves `left OP right` in `left`; false if `op` is no such operation. */
static bool cfi_combine(const struct cfi_run *run, unsigned op, struct cfi_term *left,
			struct cfi_term right)
{
	if (op == DW_OP_plus && left->base == REGISTER_ZERO) {
		right.addend += left->addend;
		*left = right;
		return true;
	}
	if (right.base != REGISTER_ZERO ||
	    (left->base != REGISTER_ZERO && op != DW_OP_plus && op != DW_OP_minus))
		left->base = NO_REGISTER;

	int64_t a = cfi_signed(run, left->addend), b = cfi_signed(run, right.addend);
	uint64_t *result = &left->addend;
	unsigned shift = (unsigned)LESSER((uint64_t)b, 63);

	if (op >= DW_OP_eq && op <= DW_OP_ne) {
		/* A bit each for less, equal and greater. */
		static const uint8_t holds_if[] = { 2, 6, 4, 3, 1, 5 };

		*result = holds_if[op - DW_OP_eq] >> ((a >= b) + (a > b)) & 1;
	} else if (op == DW_OP_plus) {
		*result += right.addend;
	} else if (op == DW_OP_minus) {
		*result -= right.addend;
	} else if (op == DW_OP_mul) {
		*result *= right.addend;
	} else if (op == DW_OP_and) {
		*result &= right.addend;
	} else if (op == DW_OP_or) {
		*result |= right.addend;
	} else if (op == DW_OP_xor) {
		*result ^= right.addend;
	} else if (op == DW_OP_shl) {
		*result <<= shift;
	} else if (op == DW_OP_shr) {
		*result = (run->machine->word_size == 4 ? (uint32_t)a : (uint64_t)a) >> shift;
	} else if (op == DW_OP_shra) {
		*result = (uint64_t)(a >> shift);
	} else {
		return false;
	}
	return true;
}

/* The value of an operation that pushes one and needs none; false for any other. */
static bool cfi_take_term(const struct cfi_run *run, struct cursor *in, unsigned op,
			  struct cfi_term *term)
{
	*term = (struct cfi_term){ .base = REGISTER_ZERO };
	if (op >= DW_OP_lit0 && op < DW_OP_reg0) {
		term->addend = op - DW_OP_lit0;
	} else if (op == DW_OP_const1u || op == DW_OP_const1s) {
		term->addend = cursor_u8(in);
		if (op == DW_OP_const1s)
			term->addend = (term->addend ^ 0x80) - 0x80;
	} else if (op >= DW_OP_const2u && op <= DW_OP_consts) {
		/* They come in pairs, of which the second is signed. */
		unsigned size = op >= DW_OP_constu ? POINTER_VARINT
						   : POINTER_2_BYTES + (op - DW_OP_const2u) / 2;

		term->addend = cfi_take_number(in, size + op % 2 * POINTER_SIGNED, false);
	} else if ((op >= DW_OP_breg0 && op < DW_OP_regx) || op == DW_OP_bregx) {
		uint64_t number = op == DW_OP_bregx ? cursor_varint(in) : op - DW_OP_breg0;

		*term = cfi_register_plus(run, number, (uint64_t)cursor_signed_varint(in));
	} else {
		return false;
	}
	return true;
}

struct cfi_stack {
	struct cursor whole, in;
	size_t count;
	struct cfi_term terms[CFI_MAX_TERMS];
};

static struct cfi_term *cfi_peek(struct cfi_stack *stack, size_t depth)
{
	if (depth < stack->count)
		return &stack->terms[stack->count - 1 - depth];
	cursor_fail(&stack->in);
	return stack->terms;
}

static struct cfi_term cfi_pop(struct cfi_stack *stack)
{
	struct cfi_term term = *cfi_peek(stack, 0);

	stack->count -= stack->count > 0;
	return term;
}

static bool cfi_branch(const struct cfi_run *run, struct cfi_stack *stack, unsigned op)
{
	int16_t distance = (int16_t)cursor_u16(&stack->in);
	struct cfi_term condition = { .base = REGISTER_ZERO, .addend = 1 };

	if (op == DW_OP_bra)
		condition = cfi_pop(stack);
	if (cfi_signed(run, condition.addend) && !stack->in.failed) {
		size_t target = stack->whole.left - stack->in.left + (size_t)distance;

		stack->in = stack->whole;
		cursor_bytes(&stack->in, target);
	}
	return condition.base == REGISTER_ZERO;
}

/* False if the expression can't be followed any further. */
static bool cfi_operate(const struct cfi_run *run, struct cfi_stack *stack)
{
	struct cursor *in = &stack->in;
	unsigned op = cursor_u8(in);
	struct cfi_term term;

	if (op == DW_OP_nop)
		return true;
	if (op == DW_OP_skip || op == DW_OP_bra)
		return cfi_branch(run, stack, op);
	if (cfi_take_term(run, in, op, &term)) {
		/* It is pushed below. */
	} else if (op == DW_OP_dup || op == DW_OP_over || op == DW_OP_pick) {
		term = *cfi_peek(stack, op == DW_OP_pick ? cursor_u8(in) : op == DW_OP_over);
	} else if (op < DW_OP_deref || op > DW_OP_ne || op == DW_OP_abs) {
		return false;
	} else {
		term = cfi_pop(stack);
		if (op == DW_OP_drop)
			return true;
		if (op == DW_OP_deref) {
			cfi_load(run, &term);
		} else if (op == DW_OP_plus_uconst) {
			term.addend += cursor_varint(in);
		} else if (op == DW_OP_neg || op == DW_OP_not) {
			term.addend = ~term.addend + (op == DW_OP_neg);
			if (term.base != REGISTER_ZERO)
				term.base = NO_REGISTER;
		} else if (op == DW_OP_swap) {
			struct cfi_term top = term, *below = cfi_peek(stack, 0);

			term = *below;
			*below = top;
		} else {
			return cfi_combine(run, op, cfi_peek(stack, 0), term);
		}
	}
	if (stack->count == CFI_MAX_TERMS)
		return false;
	stack->terms[stack->count++] = term;
	return true;
}

/* Steps over an expression and gives its value. That of a register starts with the CFA pushed. */
static struct cfi_term cfi_take_expression(struct cfi_run *run, uint64_t end, bool of_register)
{
	struct cfi_window *window = &run->window;
	struct cfi_stack stack = { .count = of_register, .terms[0].base = REGISTER_CFA };
	uint64_t size = cursor_varint(&window->in), start = cfi_window_offset(window);
	bool followed = size <= sizeof(window->bytes);

	if (window->in.failed || size > end - start) {
		cursor_fail(&window->in);
		return stack.terms[0];
	}
	cfi_window_move(window, run->table, start, start + size);
	stack.whole = stack.in = window->in;
	while (followed && stack.in.left && ++run->steps < CFI_MAX_STEPS)
		followed = cfi_operate(run, &stack);
	struct cfi_term value =
		followed ? cfi_pop(&stack) : (struct cfi_term){ .base = NO_REGISTER };

	cfi_window_move(window, run->table, start + size, end);
	if (stack.in.failed || run->steps >= CFI_MAX_STEPS)
		cursor_fail(&window->in);
	run->steps += 8; /* for moving the window */
	return value;
}

/* Programs. */

/* Gives a column a place or, with NULL, the one that the CIE gave it. */
static void cfi_set_column(struct cfi_run *run, uint64_t column, const struct place *place)
{
	const struct machine *machine = run->machine;

	for (size_t slot = 0; slot < CFI_SLOTS; slot++) {
		bool matches = slot == CFI_SLOT_PC ? column == run->table->cie.return_column
			       : slot == CFI_SLOT_SP
				       ? column == machine->sp
				       : column == machine->kept[slot] && column != NO_REGISTER;

		if (matches)
			run->row.places[slot] = place ? *place : run->initial.places[slot];
	}
}

static uint64_t cfi_take_factored(struct cfi_run *run, bool is_signed)
{
	return run->table->cie.data_factor *
	       cfi_take_number(&run->window.in, POINTER_VARINT + is_signed * POINTER_SIGNED, false);
}

/* Does an instruction that gives a register a rule. */
static void cfi_define_column(struct cfi_run *run, unsigned op, uint64_t column, uint64_t end)
{
	struct place place = { .kind = PLACE_SAME };
	struct cfi_term term = { .base = REGISTER_CFA };
	bool is_address = op != DW_CFA_val_offset && op != DW_CFA_val_offset_sf &&
			  op != DW_CFA_val_expression && op != DW_CFA_register;

	if (op == DW_CFA_undefined) {
		/* The base tells it from a place that merely can't be expressed. */
		place = (struct place){ .kind = PLACE_LOST, .base = NO_REGISTER };
	} else if (op != DW_CFA_same_value && op != DW_CFA_restore_extended) {
		if (op == DW_CFA_register)
			term = cfi_register_plus(run, cursor_varint(&run->window.in), 0);
		else if (op == DW_CFA_expression || op == DW_CFA_val_expression)
			term = cfi_take_expression(run, end, true);
		else
			term.addend = cfi_take_factored(run, op == DW_CFA_offset_extended_sf ||
								     op == DW_CFA_val_offset_sf);
		if (op == DW_CFA_GNU_negative_offset_extended)
			term.addend = -term.addend;
		if (is_address)
			cfi_load(run, &term);
		place = cfi_place(run, term);
	}
	cfi_set_column(run, column, op == DW_CFA_restore_extended ? NULL : &place);
}

static void cfi_define_cfa(struct cfi_run *run, unsigned op)
{
	struct cursor *in = &run->window.in;
	struct cfi_row *row = &run->row;

	if (op != DW_CFA_def_cfa_offset && op != DW_CFA_def_cfa_offset_sf)
		row->cfa = cfi_register_plus(run, cursor_varint(in), 0);
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		row->cfa_offset = cursor_varint(in);
	else if (op != DW_CFA_def_cfa_register)
		row->cfa_offset = cfi_take_factored(run, true);
	if (!row->by_expression)
		row->cfa.addend = row->cfa_offset;
}

static void cfi_execute(struct cfi_run *run, uint64_t end)
{
	struct cursor *in = &run->window.in;
	unsigned op = cursor_u8(in), operand = op % DW_CFA_advance_loc;
	uint64_t advance = 0;

	if (op >= DW_CFA_offset) {
		op = op >= DW_CFA_restore ? DW_CFA_restore_extended : DW_CFA_offset_extended;
		cfi_define_column(run, op, operand, end);
		return;
	}
	switch (op) {
	case DW_CFA_set_loc:
		run->location =
			cfi_take_address(&run->window, run->table, run->table->cie.encoding);
		break;
	case DW_CFA_advance_loc1:
		advance = cursor_u8(in);
		break;
	case DW_CFA_advance_loc2:
		advance = cursor_u16(in);
		break;
	case DW_CFA_advance_loc4:
	case DW_CFA_MIPS_advance_loc8:
		advance = cursor_word(in, op == DW_CFA_MIPS_advance_loc8);
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_restore_extended:
	case DW_CFA_undefined:
	case DW_CFA_same_value:
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_val_expression:
		cfi_define_column(run, op, cursor_varint(in), end);
		break;
	case DW_CFA_remember_state:
		if (run->remembered_count < CFI_MAX_REMEMBERED)
			run->remembered[run->remembered_count++] = run->row;
		else
			cursor_fail(in);
		break;
	case DW_CFA_restore_state:
		if (run->remembered_count)
			run->row = run->remembered[--run->remembered_count];
		else
			cursor_fail(in);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		run->row.by_expression = false;
		cfi_define_cfa(run, op);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		cfi_define_cfa(run, op);
		break;
	case DW_CFA_def_cfa_expression:
		run->row.by_expression = true;
		run->row.cfa = cfi_take_expression(run, end, false);
		break;
	case DW_CFA_GNU_args_size:
		cursor_varint(in);
		break;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* a walk strips every signature */
	case DW_CFA_AARCH64_negate_ra_state_with_pc:
		break;
	default:
		if (op < DW_CFA_advance_loc)
			cursor_fail(in);
		advance = operand;
	}
	run->location += advance * run->table->cie.code_factor;
}

static bool cfi_run_program(struct cfi_run *run, const struct cfi_span *program)
{
	struct cfi_window *window = &run->window;

	cfi_window_move(window, run->table, program->start, program->end);
	while (window->in.left && run->location <= run->address) {
		if (++run->steps >= CFI_MAX_STEPS)
			return false;
		cfi_execute(run, program->end);
		if (!window->in.failed && window->in.left < CFI_MAX_OPERANDS &&
		    window->end < program->end)
			cfi_window_move(window, run->table, cfi_window_offset(window),
					program->end);
	}
	return !window->in.failed;
}

/*
 * A rule's CFA is the caller's stack pointer. Where the row has that elsewhere, as in longjmp(),
 * places are counted from the register that the row's CFA is based on.
 */
static void cfi_rebase(struct place *places, struct place cfa)
{
	for (struct place *place = places; place < places + CFI_SLOTS; place++)
		if (place->base == REGISTER_CFA)
			*place = place_at(place->kind,
					  cfa.kind == PLACE_VALUE ? cfa.base : NO_REGISTER,
					  cfa.offset + place->offset);
}

static struct rule cfi_reduce(struct cfi_run *run)
{
	const struct cie *cie = &run->table->cie;
	struct place *places = run->row.places, *pc = &places[CFI_SLOT_PC];
	struct place *sp = &places[CFI_SLOT_SP];
	struct cfi_term cfa = run->row.cfa;
	struct rule rule = { .kind = RULE_STEP, .flags = cie->signal ? RULE_SIGNAL : 0 };

	if (pc->base == NO_REGISTER)
		return (struct rule){ .kind = RULE_ENTRY };
	if (pc->kind == PLACE_SAME)
		*pc = cfi_place(run, cfi_register_plus(run, cie->return_column, 0));
	if (cfa.loaded && cfi_signed(run, cfa.addend) == (int16_t)cfa.addend) {
		rule.cfa_addend = (int16_t)cfa.addend;
		cfa.addend = 0;
	}
	rule.cfa = cfi_place(run, cfa);

	bool sp_is_cfa = sp->kind == PLACE_SAME ||
			 (sp->kind == PLACE_VALUE && sp->base == REGISTER_CFA && !sp->offset);

	if (!sp_is_cfa) {
		cfi_rebase(places, rule.cfa);
		rule.cfa = *sp;
		rule.cfa_addend = 0;
	}
	if (rule.cfa.kind == PLACE_LOST || pc->kind == PLACE_LOST)
		return (struct rule){ .kind = RULE_NONE };
	rule.pc = *pc;
	for (size_t i = 0; i < KEPT_REGISTERS; i++)
		rule.kept[i] = places[i].base == NO_REGISTER ? (struct place){ .kind = PLACE_LOST }
							     : places[i];
	return rule;
}

struct rule cfi_evaluate(const struct cfi_table *table, const struct fde *fde,
			 const struct machine *machine, uint64_t address)
{
	struct cfi_run run = { .table = table,
			       .machine = machine,
			       .address = address,
			       .location = fde->code.start,
			       .row.cfa.base = NO_REGISTER };
	bool sound = cfi_run_program(&run, &table->cie.program);

	run.initial = run.row;
	if (!sound || !cfi_run_program(&run, &fde->program))
		return (struct rule){ .kind = RULE_CORRUPT };
	return cfi_reduce(&run);
}
