// Computes on goroutines, whose stacks are small, while the runtime sends its own signals.
package main

// static int twice(int x) { return 2 * x; }
import "C"
import "fmt"

//go:noinline
func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func main() {
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { results <- fibonacci(int(C.twice(18))) }()
	}
	fmt.Println(<-results + <-results + <-results + <-results)
}
