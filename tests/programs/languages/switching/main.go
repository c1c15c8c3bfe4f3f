// Makes Go change stacks in each of its ways, and goes on while the file "hold" exists.
package main

/*
void c_work(void);
void c_calls_back(void);
*/
import "C"
import (
	"runtime"
	"syscall"
	"time"
)

var sink int

//go:noinline
func onSystemStack() {
	var callers [8]uintptr
	for i := 0; i < 2000; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func inC() { C.c_work() }

//go:noinline
func throughC() { C.c_calls_back() }

//export calledBack
func calledBack() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func descend(depth int) int {
	var frame [100]int
	frame[depth%100] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + frame[(depth+1)%100]
}

//go:noinline
func grow(done chan int) { done <- descend(200) }

//go:noinline
func inVDSO() {
	for i := 0; i < 20000; i++ {
		time.Now()
	}
}

func main() {
	for round := 0; round < 5 || syscall.Access("hold", 0) == nil; round++ {
		onSystemStack()
		inC()
		throughC()
		inVDSO()
		for i := 0; i < 20; i++ {
			done := make(chan int)
			go grow(done)
			<-done
		}
	}
}
