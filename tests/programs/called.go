// Goroutines whose stacks grow, and which change threads, in the middle of calls.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [100]int
	room[depth%100] = depth
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return grow(depth-1) + room[depth%100]
}

func twice(value int) int { return 2 * value }

//go:noinline
func handle(panics bool) int {
	time.Sleep(2 * time.Millisecond)
	if panics {
		panic("refused")
	}
	return twice(grow(49))
}

//go:noinline
func try(panics bool) int {
	defer func() { _ = recover() }()
	return handle(panics)
}

func main() {
	var group sync.WaitGroup
	var sums [8]int
	for worker := range sums {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			for round := 0; round < 5; round++ {
				sums[worker] += try(round == 2)
			}
		}(worker)
	}
	group.Wait()
	fmt.Println(sums[7])
}
