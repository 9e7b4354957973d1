package campaign

import (
	"cmp"
	"context"

	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/report"
)

// CheckSearch reports why [Search] cannot work.
func CheckSearch(w loadgen.Workload, opts loadgen.SearchOptions) error {
	w.Rate = 1
	return cmp.Or(opts.Validate(), w.Validate())
}

// Search finds the highest rate at which w holds a p99. The run that it returns
// also has the result at that rate, and with an error the steps so far.
func Search(ctx context.Context, w loadgen.Workload, opts loadgen.SearchOptions, run func(loadgen.Workload) (loadgen.Result, error)) (report.Run, error) {
	byRate := map[int]loadgen.Result{}
	found, err := loadgen.Search(ctx, opts, func(_ context.Context, rate int) (loadgen.Result, error) {
		w.Rate = rate
		result, err := run(w)
		if rate > 0 {
			byRate[rate] = result
		}
		return result, err
	})
	return report.Run{Search: found, Result: byRate[found.Rate]}, err
}
