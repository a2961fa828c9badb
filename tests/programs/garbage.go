// Allocates and yields, so that much of its work is done on the threads' own stacks.
package main

import (
	"runtime"
	"time"
)

var kept [64][]*int

//go:noinline
func churn() {
	for i := 0; i < 6000; i++ {
		kept[i%len(kept)] = make([]*int, 40000)
	}
}

// With a timer pending, the scheduler reads the clock at each turn.
func yield() {
	defer time.NewTimer(time.Hour).Stop()
	for i := 0; i < 100000; i++ {
		runtime.Gosched()
	}
}

func main() {
	churn()
	yield()
}
