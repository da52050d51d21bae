/*
 * The regular parts of the Itanium ABI's grammar, as tables for the parser.
 *
 * A rule is "CODE OPERANDS FORMAT", and an empty one ends its table. Each operand is a letter:
 *   t  a type           e  an expression       l  expressions up to an E
 *   n  a name           f  a function or data  u  an unqualified name, with any arguments
 *   s  a source name    a  a template argument o  an operator's symbol
 *   d  digits           i  an index and its _  x  an offset, which is not shown
 *   c  a thunk's h or v and its offsets
 * Any other character must be there as it is.
 */
#ifndef PROF_DEMANGLE_TABLES_H
#define PROF_DEMANGLE_TABLES_H

static const char cxx_special_rules[] = "Th xf non-virtual thunk to $1\0"
					"Tv xxf virtual thunk to $1\0"
					"Tc ccf covariant return thunk to $1\0"
					"TV t vtable for $1\0"
					"TT t VTT for $1\0"
					"TI t typeinfo for $1\0"
					"TS t typeinfo name for $1\0"
					"TC txt construction vtable for $2-in-$1\0"
					"TH n TLS init function for $1\0"
					"TW n TLS wrapper function for $1\0"
					"TA a template parameter object for $1\0"
					"GV n guard variable for $1\0"
					"GTt f transaction clone for $1\0"
					"GTn f non-transaction clone for $1\0";

/* Built-in types, which are never substituted. */
static const char cxx_builtin_rules[] = "Dn  decltype(nullptr)\0"
					"Da  auto\0"
					"Dc  decltype(auto)\0"
					"Di  char32_t\0"
					"Ds  char16_t\0"
					"Du  char8_t\0"
					"Dh  half\0"
					"Df  decimal32\0"
					"Dd  decimal64\0"
					"De  decimal128\0"
					"DF16b  std::bfloat16_t\0"
					"DF d_ _Float$1\0";

static const char cxx_type_rules[] = "DT eE decltype ($1)\0"
				     "Dt eE decltype ($1)\0"
				     "Dv d_t $2 __vector($1)\0"
				     "C t $1 _Complex\0"
				     "G t $1 _Imaginary\0"
				     "U ut $2 $1\0"
				     "u s $1\0";

static const char cxx_name_rules[] = "Ut i {unnamed type#$1}\0"
				     "li s operator\"\" $1\0";

static const char cxx_exception_rules[] = "Do   noexcept\0"
					  "DO eE  noexcept($1)\0"
					  "Dx   transaction_safe\0";

static const char cxx_atom_rules[] = "fpT  this\0"
				     "fp i {parm#$1}\0"
				     "il l {$1}\0"
				     "tl tl $1{$2}\0";

static const char cxx_expression_rules[] = "cl el @1($2)\0"
					   "dt eu @1.@2\0"
					   "pt eu @1->@2\0"
					   "ds ee @1.*@2\0"
					   "ix ee @1[$2]\0"
					   "gt ee (@1>@2)\0"
					   "qu eee @1?@2 : @3\0"
					   "pp_ e ++@1\0"
					   "mm_ e --@1\0"
					   "pp e @1++\0"
					   "mm e @1--\0"
					   "st t sizeof ($1)\0"
					   "sz e sizeof @1\0"
					   "at t alignof ($1)\0"
					   "az e alignof @1\0"
					   "sc te static_cast<$1>($2)\0"
					   "dc te dynamic_cast<$1>($2)\0"
					   "cc te const_cast<$1>($2)\0"
					   "rc te reinterpret_cast<$1>($2)\0"
					   "gs e ::$1\0"
					   "dl e delete @1\0"
					   "da e delete[] @1\0"
					   "tw e throw @1\0"
					   "tr  throw\0"
					   "fl oe (...$1@2)\0"
					   "fr oe (@2$1...)\0"
					   "fL oee (@2$1...$1@3)\0"
					   "fR oee (@2$1...$1@3)\0";

/* clang-format off */
/* The code, the number of operands, and the symbol. */
static const char cxx_operators[] =
	"cl0()\0" "aS2=\0" "ix2[]\0" "eq2==\0" "ne2!=\0" "ls2<<\0" "rs2>>\0" "lt2<\0" "gt2>\0"
	"le2<=\0" "ge2>=\0" "ss2<=>\0" "pl2+\0" "mi2-\0" "ml2*\0" "dv2/\0" "rm2%\0" "an2&\0"
	"or2|\0" "eo2^\0" "aa2&&\0" "oo2||\0" "pL2+=\0" "mI2-=\0" "mL2*=\0" "dV2/=\0" "rM2%=\0"
	"aN2&=\0" "oR2|=\0" "eO2^=\0" "lS2<<=\0" "rS2>>=\0" "cm2,\0" "pm2->*\0" "pt2->\0"
	"ps1+\0" "ng1-\0" "ad1&\0" "de1*\0" "co1~\0" "nt1!\0" "pp1++\0" "mm1--\0"
	"nw0 new\0" "na0 new[]\0" "dl0 delete\0" "da0 delete[]\0" "aw0 co_await\0";

/* The types a to z. */
static const char cxx_letter_types[26][19] = {
	"signed char", "bool", "char", "double", "long double", "float", "__float128",
	"unsigned char", "int", "unsigned int", "", "long", "unsigned long", "__int128",
	"unsigned __int128", "", "", "", "short", "unsigned short", "", "void", "wchar_t",
	"long long", "unsigned long long", "..."
};

/* The letter after S, and the class in std. Those from s on have char for an argument. */
static const char cxx_std_classes[][16] = {
	"aallocator", "bbasic_string", "sbasic_string", "ibasic_istream", "obasic_ostream",
	"dbasic_iostream"
};
/* clang-format on */

#endif
