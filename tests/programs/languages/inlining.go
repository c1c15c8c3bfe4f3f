// Spends its time in main.outer and the two calls that are inlined there, and goes on while the file
// "hold" exists.
package main

import "syscall"

func mix(x uint64) uint64 { return (x^x>>29)*0x9E3779B97F4A7C15 + 1 }

func twice(x uint64) uint64 { return mix(mix(x)) }

//go:noinline
func outer(x uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		x = twice(x)
	}
	return x
}

func main() {
	for i := 0; i < 5 || syscall.Access("hold", 0) == nil; i++ {
		outer(uint64(i))
	}
}
