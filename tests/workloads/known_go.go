// known_go [MILLISECONDS]: as known.c, in the main goroutine and then in another.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	clockMonotonic = 1
	clockThreadCPU = 3
)

var value uint32
var step = indirectLeaf

//go:noinline
func microseconds(clock uintptr) int64 {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano() / 1000
}

//go:noinline
func indirectLeaf() {
	for i := 0; i < 30; i++ {
		value = value*5 + 1
	}
}

//go:noinline
func indirect() {
	step()
	for i := 0; i < 10; i++ {
		value = value*5 + 1
	}
}

//go:noinline
func recursionLeaf() {
	for i := 0; i < 60; i++ {
		value = value*5 + 1
	}
}

//go:noinline
func recursion(depth int) {
	if depth > 1 {
		recursion(depth - 1)
	} else {
		recursionLeaf()
	}
	value++
}

//go:noinline
func run(name string, milliseconds int64) {
	runtime.LockOSThread()
	end := microseconds(clockThreadCPU) + milliseconds*1000
	start := microseconds(clockMonotonic)
	for microseconds(clockThreadCPU) < end {
		for i := 0; i < 2000; i++ {
			indirect()
			recursion(6)
		}
	}
	stop := microseconds(clockMonotonic)
	fmt.Println("thread", name, syscall.Gettid(), start, stop)
}

var milliseconds int64 = 100
var done = make(chan bool)

//go:noinline
func worker() {
	run("main.worker", milliseconds)
	done <- true
}

func main() {
	if len(os.Args) > 1 {
		milliseconds, _ = strconv.ParseInt(os.Args[1], 10, 64)
	}
	run("main.main", milliseconds)
	go worker()
	<-done
}
