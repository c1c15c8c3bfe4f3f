// Writes 60 MiB in large calls that are never repeated, and starts processes in between.
package main

import (
	"os"
	"os/exec"
	"syscall"
)

//go:noinline
func fill(bytes []byte, state uint32) uint32 {
	for i := range bytes {
		state = state*1664525 + 1013904223
		bytes[i] = byte(state >> 24)
	}
	return state
}

func main() {
	bytes := make([]byte, 1<<20)
	state := uint32(1)
	for i := 0; i < 60; i++ {
		state = fill(bytes, fill(bytes, state))
		if _, err := syscall.Write(1, bytes); err != nil {
			os.Exit(1)
		}
		if i%10 == 0 && exec.Command("true").Run() != nil {
			os.Exit(2)
		}
	}
}
