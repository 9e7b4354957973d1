package machine

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCgroupLimitIsTheLowestOnTheWayUp(t *testing.T) {
	for name, tc := range map[string]struct {
		groups string
		limits map[string]string
		want   int64
	}{
		"no cgroups": {"", nil, math.MaxInt64},
		"no limit":   {"0::/a\n", map[string]string{"a/memory.max": "max\n"}, math.MaxInt64},
		"parent's":   {"0::/a/b\n", map[string]string{"a/b/memory.max": "900\n", "a/memory.max": "500\n", "c/memory.max": "1\n"}, 500},
		"container":  {"0::/not/mounted\n", map[string]string{"memory.max": "700\n"}, 700},
		"version 1": {"3:cpu:/b\n2:memory:/a\nnonsense\n", map[string]string{
			"memory/a/memory.limit_in_bytes": "300\n", "memory/b/memory.limit_in_bytes": "1\n",
		}, 300},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(tc.groups)}}
		for path, limit := range tc.limits {
			root["sys/fs/cgroup/"+path] = &fstest.MapFile{Data: []byte(limit)}
		}
		if got := cgroupLimit(root); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}
