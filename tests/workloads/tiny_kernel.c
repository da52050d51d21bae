/* Stands in for a kernel or a module, on any machine: it needs no library and is never run. */
#define IN(name) __attribute__((section(name), noinline, used))

volatile int counter;

IN(".text") void _stext(void)
{
	counter = 1;
}

IN(".text") static void local_work(void)
{
	counter *= 3;
}

IN(".init.text") void only_at_boot(void)
{
	counter = counter / 7 + counter % 11;
}

IN(".text.unlikely") __attribute__((aligned(64))) void rarely(void)
{
	counter += 5;
}

IN(".exit.text") void leaving(void)
{
	counter = 0;
}

#ifdef MOVABLE
IN(".text") void kaslr_get_random_long(void)
{
	counter = 4;
}
#endif
