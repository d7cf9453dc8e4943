package supervisor

import (
	"fmt"
	"testing"
)

func TestMemoryReserve(t *testing.T) {
	for sizes, short := range map[[3]int]bool{
		{8000, 399, 0}: true, {8000, 401, 0}: false, {8000, 100, 2000}: false, {64000, 1025, 0}: false, {}: false,
	} {
		const meminfo = "MemTotal: %d kB\nMemFree: 1 kB\nMemAvailable:  %d kB\nSwapFree:\t%d kB\n"
		memory := memorySupply(fmt.Appendf(nil, meminfo, sizes[0]<<10, sizes[1]<<10, sizes[2]<<10))
		if memory.spare() < 0 != short || memory.left != int64(sizes[1]+sizes[2])<<20 {
			t.Errorf("%v MiB: %+v", sizes, memory)
		}
	}
}
