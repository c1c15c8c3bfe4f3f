// Spends its time in main.main > main.outer > main.inner, and goes on while the file "hold" exists.
package main

import "syscall"

//go:noinline
func inner(x uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		x = (x^x>>29)*0x9E3779B97F4A7C15 + 1
	}
	return x
}

//go:noinline
func outer(x uint64) uint64 { return inner(x) + 1 }

func main() {
	x := uint64(1)
	for i := 0; i < 40 || syscall.Access("hold", 0) == nil; i++ {
		x = outer(x)
	}
	println(x)
}
