// Spends its time in mix, inlined into cold, whose name is no suffix.
package main

var sink uint64

func mix(x uint64) uint64 { return x*6364136223846793005 + x>>29 }

//go:noinline
func cold() {
	x := sink + 1
	for i := 0; i < 200000000; i++ {
		x = mix(x)
	}
	sink = x
}

func main() { cold() }
