// Writes Go's own CPU and heap profiles, cpu.pb.gz and heap.pb.gz.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte

//go:noinline
func work() {
	for round := 0; round < 5000; round++ {
		block := make([]byte, 100000)
		for i := range block {
			block[i] = byte(i * i)
		}
		kept = append(kept[:len(kept)%50], block)
	}
}

func main() {
	cpu, _ := os.Create("cpu.pb.gz")
	pprof.StartCPUProfile(cpu)
	pprof.Do(context.Background(), pprof.Labels("phase", "first"), func(context.Context) { work() })
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap.pb.gz")
	pprof.WriteHeapProfile(heap)
}
