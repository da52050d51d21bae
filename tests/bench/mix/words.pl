# Prints the ten most frequent words of its input.
use strict;
use warnings;

my %count;
while (my $line = <STDIN>) {
	$count{ ucfirst $1 }++ while $line =~ /(\w+)/g;
}
my @words = sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
print "$count{$_} $_\n" for @words[0 .. 9];
