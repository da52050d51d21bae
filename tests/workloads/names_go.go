// Spins in main.leaf, below main.middle, for a third of a second.
package main

import "time"

var sink int

//go:noinline
func leaf() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func middle() {
	for start := time.Now(); time.Since(start) < time.Second/3; {
		leaf()
	}
}

func main() {
	middle()
}
