package campaign

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/leveretmq/leveret/internal/rig"
)

// filesystem names the file system of dir. Outside Linux it is not known.
func filesystem(dir string) (name string, err error) {
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || runtime.GOOS != "linux" {
		return "", err
	}
	mounts, err := procfs.GetMounts()
	longest := 0
	for _, m := range mounts {
		if point := strings.TrimSuffix(m.MountPoint, "/") + "/"; strings.HasPrefix(dir+"/", point) && len(point) >= longest {
			name, longest = m.FSType, len(point)
		}
	}
	return name, err
}

func describeMachine() string {
	model := runtime.GOARCH
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // The description does without what it cannot read.
	for line := range strings.Lines(string(cpuinfo)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			model = strings.TrimSpace(value)
			break
		}
	}
	system := runtime.GOOS
	if kernel, err := os.ReadFile("/proc/sys/kernel/osrelease"); err == nil {
		system = "Linux " + strings.TrimSpace(string(kernel))
	}
	return fmt.Sprintf("%s, %d CPUs, %s", model, runtime.NumCPU(), system)
}

// setUp checks the disk, pins this process, and describes the outcome.
func (r *runner) setUp(ctx context.Context, started []broker) (description string, _ error) {
	description = describeMachine()
	if len(started) > 0 {
		name, err := filesystem(r.Dir)
		if err != nil {
			return "", fmt.Errorf("--dir: %w", err)
		}
		if (name == "tmpfs" || name == "ramfs") && !r.AllowTmpfs {
			return "", fmt.Errorf("%s is in memory (%s), where a sync costs nothing: give a --dir on a disk, or --allow-tmpfs", r.Dir, name)
		}
		description = strings.TrimSuffix(description+", "+name, ", ")
		if !r.NoPin {
			brokers, load := defaultCPUs()
			r.BrokerCPUs, r.LoadCPUs = cmp.Or(r.BrokerCPUs, brokers), cmp.Or(r.LoadCPUs, load)
		}
	}
	var places []string
	for _, b := range started {
		cpus := r.cpusOf(b)
		if cpus != "" {
			if out, err := rig.Command(ctx, cpus, "true").CombinedOutput(); err != nil {
				return "", fmt.Errorf("pin %s to CPU %s, which --no-pin does without: %w: %s", b.Name, cpus, err, bytes.TrimSpace(out))
			}
		}
		switch {
		case cpus == "" && r.LoadCPUs != "":
			return "", errors.New("--load-cpus needs --broker-cpus here, or the brokers would inherit it")
		case cpus != r.BrokerCPUs:
			places = append(places, b.Name+" on CPU "+cpus)
		}
	}
	if r.BrokerCPUs != "" && len(started) > 0 {
		places = append(places, "brokers on CPU "+r.BrokerCPUs)
	}
	if r.LoadCPUs != "" {
		out, err := exec.CommandContext(ctx, "taskset", "-a", "-c", "-p", r.LoadCPUs, strconv.Itoa(os.Getpid())).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("pin loadgen to CPU %s, which --no-pin does without: %w: %s", r.LoadCPUs, err, bytes.TrimSpace(out))
		}
		runtime.SetDefaultGOMAXPROCS()
		places = append(places, "loadgen on CPU "+r.LoadCPUs)
	}
	return description + "; " + cmp.Or(strings.Join(places, ", "), "nothing pinned"), nil
}

func (r *runner) cpusOf(b broker) string {
	if r.NoPin {
		return ""
	}
	return cmp.Or(b.CPUs, r.BrokerCPUs)
}
