package campaign

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// defaultCPUs returns the first and the last that this process may use, which are
// seldom threads of one core. With fewer than two it returns none.
func defaultCPUs() (brokers, load string) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil || set.Count() < 2 {
		return "", ""
	}
	var cpus []string
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
	}
	return cpus[0], cpus[len(cpus)-1]
}

// syncDisk writes out the file system of dir. If that fails, so do the brokers' own writes.
func syncDisk(dir string) {
	if f, err := os.Open(dir); err == nil {
		_ = unix.Syncfs(int(f.Fd()))
		f.Close()
	}
}
