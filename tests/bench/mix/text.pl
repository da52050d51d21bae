# Usage: text.pl WORDS
# Prints made-up words, some far more often than others, and the same on every run.
use strict;
use warnings;

srand 1;
my @vocabulary = map { join '', map { chr(97 + rand 26) } 0 .. 2 + rand 8 } 1 .. 20000;
for my $n (1 .. $ARGV[0]) {
	print $vocabulary[rand rand @vocabulary], $n % 12 ? ' ' : "\n";
}
