/*
 * Parses the Itanium C++ ABI's mangling. After an error the input reads as empty, so every loop
 * ends and no caller needs to check.
 */
#include "demangle_parts.h"
#include "demangle_tables.h"

#include "../base/parse.h"

struct cxx_parser {
	const char *at, *end;
	struct cxx_node *nodes;
	unsigned node_count, seen_count, depth;
	unsigned class_name; /* the latest source name, which a constructor repeats */
	unsigned qualifiers; /* of `this`, from the name just parsed */
	bool failed;
	bool in_conversion;
	bool old_scopes;    /* read `sr` as g++ writes it, with no E after the scope */
	uint16_t seen[512]; /* what substitutions refer to */
};

typedef unsigned cxx_reader(struct cxx_parser *p);
static cxx_reader cxx_type, cxx_name, cxx_expression, cxx_argument, cxx_encoding, cxx_simple_name;

static unsigned cxx_fail(struct cxx_parser *p)
{
	p->failed = true;
	p->at = p->end = "";
	return 0;
}

static bool cxx_take(struct cxx_parser *p, char code)
{
	if (*p->at != code)
		return false;
	p->at++;
	return true;
}

static bool cxx_take_pair(struct cxx_parser *p, const char *code)
{
	if (p->at[0] != code[0] || p->at[1] != code[1])
		return false;
	p->at += 2;
	return true;
}

static void cxx_expect(struct cxx_parser *p, char code)
{
	if (!cxx_take(p, code))
		cxx_fail(p);
}

static bool cxx_between(char code, char low, char high)
{
	return code >= low && code <= high;
}

static unsigned cxx_make(struct cxx_parser *p, enum cxx_kind kind, const char *text, unsigned a,
			 unsigned b)
{
	if (p->failed || p->node_count == CXX_MAX_NODES || a > UINT16_MAX)
		return cxx_fail(p);
	p->nodes[p->node_count] = (struct cxx_node){ text, a, b, 0, kind };
	return p->node_count++;
}

static unsigned cxx_format(struct cxx_parser *p, const char *format, unsigned a, unsigned b)
{
	return cxx_make(p, CXX_FORMAT, format, a, b);
}

static unsigned cxx_with_third(struct cxx_parser *p, unsigned node, unsigned c)
{
	if (node)
		p->nodes[node].c = c;
	return node;
}

static unsigned cxx_scoped(struct cxx_parser *p, unsigned scope, unsigned name)
{
	return scope ? cxx_make(p, CXX_SCOPED, "$1::$2", scope, name) : name;
}

static unsigned cxx_remember(struct cxx_parser *p, unsigned node)
{
	if (p->seen_count == COUNT_OF(p->seen))
		return cxx_fail(p);
	p->seen[p->seen_count++] = node;
	return node;
}

/* Every cycle of the grammar passes through here. */
static unsigned cxx_descend(struct cxx_parser *p, cxx_reader *read)
{
	if (p->failed || p->depth == CXX_MAX_DEPTH)
		return cxx_fail(p);
	p->depth++;
	unsigned node = read(p);

	p->depth--;
	return node;
}

/* _ is 0, 0_ is 1, and so on. */
static unsigned cxx_index(struct cxx_parser *p, unsigned base)
{
	unsigned value = 0;

	if (cxx_take(p, '_'))
		return 0;
	while (!cxx_take(p, '_')) {
		char code = *p->at++;
		unsigned digit = cxx_between(code, 'A', 'Z') ? code - 'A' + 10u
				 : code <= '9'		     ? (unsigned)(code - '0')
							     : base;

		if (digit >= base || value > UINT16_MAX)
			return cxx_fail(p);
		value = value * base + digit;
	}
	return value + 1;
}

static unsigned cxx_ordinal(struct cxx_parser *p)
{
	return cxx_make(p, CXX_NUMBER, NULL, cxx_index(p, 10) + 1, 0);
}

/* The bytes up to the first that is not in a range. */
static unsigned cxx_span(struct cxx_parser *p, char last_letter)
{
	const char *start = p->at;

	while (cxx_between(*p->at, '0', '9') || cxx_between(*p->at, 'a', last_letter))
		p->at++;
	return cxx_make(p, CXX_WORD, start, p->at - start, 0);
}

static unsigned cxx_source_name(struct cxx_parser *p)
{
	uint64_t length;

	if (!take_decimal(&p->at, &length) || !length || length > (size_t)(p->end - p->at))
		return cxx_fail(p);
	const char *word = p->at;

	p->at += length;
	if (length >= 10 && *word == '_' && starts_with(word, "_GLOBAL__N"))
		return p->class_name = cxx_make(p, CXX_ATOM, "(anonymous namespace)", 0, 0);
	return p->class_name = cxx_make(p, CXX_WORD, word, length, 0);
}

/* Items up to `close`. Without one they are parameters, which end where no type can start. */
static unsigned cxx_list(struct cxx_parser *p, cxx_reader *read, char close)
{
	uint16_t head = 0, *tail = &head;

	while (!p->failed) {
		char code = *p->at;

		if (close ? cxx_take(p, close)
			  : p->at == p->end || code == 'E' || code == '.' ||
				    ((code == 'R' || code == 'O') && p->at[1] == 'E'))
			break;
		*tail = cxx_make(p, CXX_LIST, NULL, cxx_descend(p, read), 0);
		tail = &p->nodes[*tail].b;
	}
	return head;
}

static unsigned cxx_parameters(struct cxx_parser *p)
{
	bool is_void = *p->at == 'v';
	unsigned list = cxx_list(p, cxx_type, 0);

	if (!list)
		return cxx_fail(p);
	return is_void && !p->nodes[list].b ? 0 : list;
}

/* `name` with its template arguments, if any follow. */
static unsigned cxx_arguments(struct cxx_parser *p, unsigned name)
{
	if (!cxx_take(p, 'I'))
		return name;
	unsigned class_name = p->class_name, qualifiers = p->qualifiers;
	unsigned list = cxx_list(p, cxx_argument, 'E');

	p->class_name = class_name;
	p->qualifiers = qualifiers;
	return cxx_make(p, CXX_TEMPLATE, NULL, name, list);
}

/* An operator's symbol. Its number of operands is the digit before the text. */
static unsigned cxx_operator(struct cxx_parser *p)
{
	for (const char *entry = cxx_operators; *entry; entry += strlen(entry) + 1)
		if (cxx_take_pair(p, entry))
			return cxx_format(p, entry + 3, 0, 0);
	return cxx_fail(p);
}

static unsigned cxx_operand(struct cxx_parser *p, char letter)
{
	static const char letters[] = "tenfuasoi";
	static cxx_reader *const readers[] = { cxx_type,	cxx_expression,	 cxx_name,
					       cxx_encoding,	cxx_simple_name, cxx_argument,
					       cxx_source_name, cxx_operator,	 cxx_ordinal };
	const char *known = strchr(letters, letter);

	if (known)
		return cxx_descend(p, readers[known - letters]);
	if (letter == 'l')
		return cxx_list(p, cxx_expression, 'E');
	if (letter == 'd')
		return cxx_span(p, 0);
	if (letter == 'x') {
		cxx_span(p, 'n');
		letter = '_';
	}
	cxx_expect(p, letter);
	return 0;
}

/* Applies the first rule of a table that matches. Returns 0 if none does. */
static unsigned cxx_rule(struct cxx_parser *p, const char *rule, enum cxx_kind kind)
{
	for (; *rule; rule += strlen(rule) + 1) {
		unsigned children[4] = { 0 }, count = 0;
		const char *at = p->at;

		for (; *rule != ' ' && *rule == *at; at++)
			rule++;
		if (*rule != ' ')
			continue;
		p->at = at;
		while (*++rule != ' ') {
			children[count] = cxx_operand(p, *rule);
			count += children[count] != 0;
		}
		return cxx_with_third(p, cxx_make(p, kind, rule + 1, children[0], children[1]),
				      children[2]);
	}
	return 0;
}

static unsigned cxx_tags(struct cxx_parser *p, unsigned name)
{
	unsigned class_name = p->class_name;

	while (cxx_take(p, 'B'))
		name = cxx_make(p, CXX_TAGGED, "$1[abi:$2]", name, cxx_source_name(p));
	p->class_name = class_name;
	return name;
}

/* Tells apart locals of the same name, and is not shown. */
static void cxx_discriminator(struct cxx_parser *p)
{
	uint64_t number;

	if (!cxx_take(p, '_'))
		return;
	bool closed = cxx_take(p, '_');

	if (take_decimal(&p->at, &number) && closed && number >= 10)
		cxx_expect(p, '_');
}

static unsigned cxx_unqualified(struct cxx_parser *p)
{
	bool internal = cxx_take(p, 'L');
	char code = *p->at;
	unsigned name;

	if (cxx_between(code, '0', '9')) {
		name = cxx_source_name(p);
		if (internal)
			cxx_discriminator(p);
	} else if (code == 'C' || code == 'D') {
		p->at++;
		bool inherited = cxx_take(p, 'I');

		if (!cxx_between(*p->at, '0', '5') || !p->class_name)
			return cxx_fail(p);
		p->at++;
		if (inherited)
			cxx_descend(p, cxx_type);
		name = cxx_make(p, CXX_STRUCTOR, code == 'C' ? "$1" : "~$1", p->class_name, 0);
	} else if (cxx_take_pair(p, "Ul")) {
		name = cxx_parameters(p);
		cxx_expect(p, 'E');
		name = cxx_make(p, CXX_LAMBDA, "{lambda($1)#$2}", name, cxx_ordinal(p));
	} else if (cxx_take_pair(p, "cv")) {
		p->in_conversion = true;
		name = cxx_make(p, CXX_CONVERSION, "operator ", cxx_descend(p, cxx_type), 0);
		p->in_conversion = false;
	} else if (!(name = cxx_rule(p, cxx_name_rules, CXX_FORMAT))) {
		cxx_take_pair(p, "on");
		name = cxx_format(p, "operator$1", cxx_operator(p), 0);
	}
	return cxx_tags(p, name);
}

static unsigned cxx_simple_name(struct cxx_parser *p)
{
	return cxx_arguments(p, cxx_unqualified(p));
}

/* What follows an S. */
static unsigned cxx_substitution(struct cxx_parser *p)
{
	if (cxx_take(p, 't'))
		return cxx_format(p, "std", 0, 0);
	for (size_t i = 0; *p->at >= 'a' && i < COUNT_OF(cxx_std_classes); i++) {
		if (!cxx_take(p, cxx_std_classes[i][0]))
			continue;
		const char *format =
			i < 2	 ? "std::$1"
			: i == 2 ? "std::$1<char, std::char_traits<char>, std::allocator<char> >"
				 : "std::$1<char, std::char_traits<char> >";

		p->class_name = cxx_format(p, cxx_std_classes[i] + 1, 0, 0);
		unsigned name = cxx_format(p, format, p->class_name, 0);

		return *p->at == 'B' ? cxx_remember(p, cxx_tags(p, name)) : name;
	}
	unsigned index = cxx_index(p, 36);

	return index < p->seen_count ? p->seen[index] : cxx_fail(p);
}

static unsigned cxx_template_parameter(struct cxx_parser *p)
{
	return cxx_make(p, CXX_PARAM, NULL, cxx_index(p, 10), 0);
}

/* The parts of a nested name, and its E. */
static unsigned cxx_path(struct cxx_parser *p, bool remember)
{
	unsigned path = 0;

	while (!p->failed) {
		if (cxx_take(p, 'M')) /* marks a member whose initializer holds a lambda */
			continue;
		if (!path && cxx_take(p, 'S')) {
			path = cxx_substitution(p);
			continue;
		}
		if (path && *p->at == 'I')
			path = cxx_arguments(p, path);
		else if (!path && cxx_take(p, 'T'))
			path = cxx_template_parameter(p);
		else if (!path && *p->at == 'D')
			path = cxx_rule(p, cxx_type_rules, CXX_FORMAT);
		else
			path = cxx_scoped(p, path, cxx_unqualified(p));
		if (!path || cxx_take(p, 'E'))
			break;
		if (remember)
			cxx_remember(p, path);
	}
	return path ? path : cxx_fail(p);
}

static const char *cxx_qualifier(char code)
{
	return code == 'K'   ? " const"
	       : code == 'V' ? " volatile"
	       : code == 'r' ? " restrict"
			     : NULL;
}

/* The qualifiers of a function, as one text. */
static unsigned cxx_qualifiers(struct cxx_parser *p)
{
	unsigned all = 0;

	for (;;) {
		const char *text = cxx_qualifier(*p->at);
		unsigned one = 0;

		if (text) {
			p->at++;
			one = cxx_format(p, text, 0, 0);
		} else if (*p->at == 'D') {
			one = cxx_rule(p, cxx_exception_rules, CXX_FORMAT);
		}
		if (!one)
			return all;
		all = cxx_format(p, "$1$2", one, all);
	}
}

static unsigned cxx_ref_qualifier(struct cxx_parser *p, unsigned others)
{
	if (cxx_take(p, 'R'))
		return cxx_format(p, "$1 &", others, 0);
	return cxx_take(p, 'O') ? cxx_format(p, "$1 &&", others, 0) : others;
}

static void cxx_hide_result(struct cxx_parser *p, unsigned function)
{
	if (p->nodes[function].kind == CXX_ENCODING)
		p->nodes[p->nodes[function].a].a = 0;
}

static unsigned cxx_local_name(struct cxx_parser *p)
{
	unsigned function = cxx_descend(p, cxx_encoding), name;

	cxx_hide_result(p, function);
	cxx_expect(p, 'E');
	if (cxx_take(p, 'd'))
		function = cxx_format(p, "$1::{default arg#$2}", function, cxx_ordinal(p));
	if (cxx_take(p, 's'))
		name = cxx_format(p, "string literal", 0, 0);
	else
		name = cxx_descend(p, cxx_name);
	cxx_discriminator(p);
	return cxx_make(p, CXX_LOCAL, "$1::$2", function, name);
}

static unsigned cxx_name(struct cxx_parser *p)
{
	unsigned name, qualifiers = 0;

	if (cxx_take(p, 'Z'))
		return cxx_local_name(p);
	if (cxx_take(p, 'N')) {
		qualifiers = cxx_ref_qualifier(p, cxx_qualifiers(p));
		name = cxx_path(p, true);
	} else {
		name = cxx_take_pair(p, "St") ? cxx_format(p, "std", 0, 0) : 0;
		if (!name && cxx_take(p, 'S')) {
			name = cxx_substitution(p);
		} else {
			name = cxx_scoped(p, name, cxx_unqualified(p));
			if (*p->at == 'I')
				cxx_remember(p, name);
		}
		name = cxx_arguments(p, name);
	}
	p->qualifiers = qualifiers;
	return name;
}

static unsigned cxx_function_type(struct cxx_parser *p)
{
	unsigned qualifiers = cxx_qualifiers(p);

	cxx_expect(p, 'F');
	cxx_take(p, 'Y');
	unsigned result = cxx_descend(p, cxx_type);
	unsigned function = cxx_make(p, CXX_FUNCTION, NULL, result, cxx_parameters(p));

	cxx_with_third(p, function, cxx_ref_qualifier(p, qualifiers));
	cxx_expect(p, 'E');
	return function;
}

/* A run of qualifiers and their type count as one substitution. */
static unsigned cxx_qualified_type(struct cxx_parser *p)
{
	const char *text = cxx_qualifier(*p->at++);
	unsigned type = cxx_descend(p, cxx_qualifier(*p->at) ? cxx_qualified_type : cxx_type);

	return cxx_make(p, CXX_QUALIFIER, text, type, 0);
}

/* The types that later substitutions may refer to. */
static unsigned cxx_compound_type(struct cxx_parser *p)
{
	const char *bare = p->at;
	char code = *bare;
	unsigned node;

	while (cxx_qualifier(*bare))
		bare++;
	if (*bare == 'F' || (*bare == 'D' && (bare[1] == 'o' || bare[1] == 'O' || bare[1] == 'x')))
		return cxx_function_type(p);
	if (bare != p->at)
		return cxx_qualified_type(p);
	if (cxx_take(p, 'P'))
		return cxx_make(p, CXX_POINTER, "*", cxx_descend(p, cxx_type), 0);
	if (cxx_take(p, 'R') || cxx_take(p, 'O'))
		return cxx_make(p, CXX_REFERENCE, code == 'R' ? "&" : "&&",
				cxx_descend(p, cxx_type), 0);
	if (cxx_take(p, 'M')) {
		node = cxx_descend(p, cxx_type);
		return cxx_make(p, CXX_MEMBER, "$2::*", cxx_descend(p, cxx_type), node);
	}
	if (cxx_take(p, 'A')) {
		bool plain = *p->at == '_' || cxx_between(*p->at, '0', '9');

		node = cxx_operand(p, plain ? 'd' : 'e');
		cxx_expect(p, '_');
		return cxx_make(p, CXX_ARRAY, "[$2]", cxx_descend(p, cxx_type), node);
	}
	if (cxx_take(p, 'T')) {
		node = cxx_template_parameter(p);
		/* In `operator T<int>` the arguments belong to the operator. */
		if (*p->at != 'I' || p->in_conversion)
			return node;
		return cxx_arguments(p, cxx_remember(p, node));
	}
	if (cxx_take_pair(p, "Dp"))
		return cxx_make(p, CXX_EXPANSION, "@1...", cxx_descend(p, cxx_type), 0);
	if (code == 'N' || code == 'S' || code == 'Z' || code == 'L' || cxx_between(code, '0', '9'))
		return cxx_name(p);
	node = cxx_rule(p, cxx_type_rules, CXX_FORMAT);
	return node ? node : cxx_fail(p);
}

static unsigned cxx_type(struct cxx_parser *p)
{
	char code = *p->at;
	unsigned node;

	if (cxx_between(code, 'a', 'z') && *cxx_letter_types[code - 'a']) {
		p->at++;
		return cxx_make(p, CXX_BUILTIN, cxx_letter_types[code - 'a'], code, 0);
	}
	if (code == 'D' && (node = cxx_rule(p, cxx_builtin_rules, CXX_FORMAT)))
		return node;
	if (code == 'S' && p->at[1] != 't') {
		p->at++;
		node = cxx_substitution(p);
		return *p->at == 'I' ? cxx_remember(p, cxx_arguments(p, node)) : node;
	}
	return cxx_remember(p, cxx_compound_type(p));
}

/* What follows an L. */
static unsigned cxx_literal(struct cxx_parser *p)
{
	static const char letters[] = "ijlmxydefg";
	static const char formats[][6] = { "$2", "$2u", "$2l", "$2ul", "$2ll", "$2ull" };
	unsigned node;

	if (cxx_take_pair(p, "_Z") || cxx_take(p, 'Z')) {
		node = cxx_descend(p, cxx_encoding);
		if (p->nodes[node].kind == CXX_ENCODING &&
		    p->nodes[p->nodes[node].b].kind == CXX_LOCAL)
			cxx_hide_result(p, node);
	} else if (cxx_take_pair(p, "b0") || cxx_take_pair(p, "b1")) {
		node = cxx_format(p, p->at[-1] == '1' ? "true" : "false", 0, 0);
	} else {
		const char *known = memchr(letters, *p->at, sizeof(letters) - 1);
		const char *format = !known ? "($1)$2"
				     : known < letters + COUNT_OF(formats)
					     ? formats[known - letters]
					     : "($1)[$2]";

		node = cxx_descend(p, cxx_type);
		if (*p->at != 'E') {
			const char *sign = cxx_take(p, 'n') ? "-$1" : "$1";

			node = cxx_format(p, format, node,
					  cxx_format(p, sign, cxx_span(p, 'f'), 0));
		}
	}
	cxx_expect(p, 'E');
	return node;
}

static unsigned cxx_argument(struct cxx_parser *p)
{
	if (cxx_take(p, 'L'))
		return cxx_literal(p);
	if (cxx_take(p, 'J') || cxx_take(p, 'I'))
		return cxx_make(p, CXX_PACK, "$1", cxx_list(p, cxx_argument, 'E'), 0);
	if (!cxx_take(p, 'X'))
		return cxx_type(p);
	unsigned node = cxx_descend(p, cxx_expression);

	cxx_expect(p, 'E');
	return node;
}

static unsigned cxx_new(struct cxx_parser *p)
{
	unsigned place = cxx_list(p, cxx_expression, '_');
	unsigned type = cxx_descend(p, cxx_type);
	unsigned node = cxx_format(p, place ? "new ($1) $2" : "new $2", place, type);

	if (cxx_take_pair(p, "pi"))
		return cxx_format(p, "$1($2)", node, cxx_operand(p, 'l'));
	return cxx_take(p, 'E') ? node : cxx_format(p, "$1$2", node, cxx_operand(p, 'e'));
}

static unsigned cxx_operation(struct cxx_parser *p)
{
	unsigned symbol = cxx_operator(p), left = cxx_operand(p, 'e');

	if (!left)
		return 0;
	const char *text = p->nodes[symbol].text;
	const struct cxx_node *operand = &p->nodes[left];

	if (text[-1] == '2')
		return cxx_with_third(p, cxx_format(p, "@1$3@2", left, cxx_operand(p, 'e')),
				      symbol);
	/* &A::f goes without its parameters, unless it has qualifiers. */
	if (*text == '&' && operand->kind == CXX_ENCODING &&
	    p->nodes[operand->b].kind == CXX_SCOPED && !p->nodes[operand->a].c)
		left = operand->b;
	return cxx_format(p, "$1@2", symbol, left);
}

static unsigned cxx_expression(struct cxx_parser *p)
{
	unsigned node;

	if (cxx_take(p, 'L'))
		return cxx_literal(p);
	if (cxx_take(p, 'T'))
		return cxx_template_parameter(p);
	if (cxx_between(*p->at, '0', '9') || cxx_take_pair(p, "on"))
		return cxx_simple_name(p);
	if (cxx_take_pair(p, "sr")) {
		bool path = !p->old_scopes && cxx_between(*p->at, '0', '9');

		node = path ? cxx_path(p, false) : cxx_operand(p, 't');
		return cxx_arguments(p, cxx_scoped(p, node, cxx_unqualified(p)));
	}
	if (cxx_take_pair(p, "sp"))
		return cxx_make(p, CXX_EXPANSION, "@1...", cxx_operand(p, 'e'), 0);
	if (cxx_take_pair(p, "sZ"))
		return cxx_make(p, CXX_PACK_SIZE, NULL, cxx_operand(p, 'e'), 0);
	if (cxx_take_pair(p, "nw") || cxx_take_pair(p, "na"))
		return cxx_new(p);
	if (cxx_take_pair(p, "cv")) {
		node = cxx_operand(p, 't');
		if (cxx_take(p, '_'))
			return cxx_format(p, "($1)($2)", node, cxx_operand(p, 'l'));
		return cxx_format(p, "($1)@2", node, cxx_operand(p, 'e'));
	}
	if ((node = cxx_rule(p, cxx_atom_rules, CXX_ATOM)))
		return node;
	bool is_call = p->at[0] == 'c' && p->at[1] == 'l';

	if (!(node = cxx_rule(p, cxx_expression_rules, CXX_FORMAT)))
		return cxx_operation(p);
	const struct cxx_node *callee = &p->nodes[p->nodes[node].a];

	if (is_call && callee->kind == CXX_ENCODING)
		p->nodes[node].a = callee->b;
	return node;
}

/* Only templates have their result mangled, and of those only the ones that declare it. */
static bool cxx_has_result(const struct cxx_node *nodes, unsigned template)
{
	const struct cxx_node *name = &nodes[nodes[template].a];

	while (name->kind == CXX_SCOPED || name->kind == CXX_TAGGED)
		name = &nodes[name->kind == CXX_SCOPED ? name->b : name->a];
	return template && name->kind != CXX_STRUCTOR && name->kind != CXX_CONVERSION;
}

static unsigned cxx_encoding(struct cxx_parser *p)
{
	if (*p->at == 'T' || *p->at == 'G') {
		unsigned special = cxx_rule(p, cxx_special_rules, CXX_FORMAT);

		return special ? special : cxx_fail(p);
	}
	unsigned name = cxx_name(p), qualifiers = p->qualifiers, template = name;

	if (p->at == p->end || *p->at == 'E' || *p->at == '.')
		return qualifiers ? cxx_format(p, "$1$2", name, qualifiers) : name;
	while (p->nodes[template].kind == CXX_LOCAL)
		template = p->nodes[template].b;
	if (p->nodes[template].kind != CXX_TEMPLATE)
		template = 0;
	unsigned result = cxx_has_result(p->nodes, template) ? cxx_operand(p, 't') : 0;
	unsigned type = cxx_make(p, CXX_FUNCTION, NULL, result, cxx_parameters(p));

	cxx_with_third(p, type, qualifiers);
	return cxx_with_third(p, cxx_make(p, CXX_ENCODING, "$2", type, name), template);
}

/* Each of .cold, .isra.0 and .llvm.123 is one clone. */
static unsigned cxx_clones(struct cxx_parser *p, unsigned node)
{
	while (*p->at == '.') {
		const char *start = p->at++;
		size_t length = strspn(p->at, "abcdefghijklmnopqrstuvwxyz_0123456789");

		if (!length)
			return cxx_fail(p);
		p->at += length;
		while (p->at[0] == '.' && cxx_between(p->at[1], '0', '9'))
			p->at += 1 + strspn(p->at + 1, "0123456789");
		node = cxx_format(p, "$1 [clone $2]", node,
				  cxx_make(p, CXX_WORD, start, p->at - start, 0));
	}
	return p->at == p->end ? node : 0;
}

unsigned cxx_parse(const char *name, const char *end, bool brief, struct cxx_node *nodes)
{
	bool name_only = brief && name[2] != 'T' && name[2] != 'G';

	for (int old_scopes = 0; old_scopes < 2; old_scopes++) {
		struct cxx_parser p = { .at = name + 2,
					.end = end,
					.nodes = nodes,
					.node_count = 1,
					.old_scopes = old_scopes };

		nodes[0] = (struct cxx_node){ 0 };
		unsigned root = name_only ? cxx_name(&p) : cxx_encoding(&p);

		if (!brief)
			root = cxx_clones(&p, root);
		if (root && !p.failed)
			return root;
	}
	return 0;
}
