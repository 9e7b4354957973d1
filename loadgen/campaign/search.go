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
// also has the result at that rate, with the counts of messages of all steps.
// With an error it has the steps so far.
func Search(ctx context.Context, w loadgen.Workload, opts loadgen.SearchOptions, run func(loadgen.Workload) (loadgen.Result, error)) (report.Run, error) {
	byRate := map[int]loadgen.Result{}
	var published, verified uint64
	found, err := loadgen.Search(ctx, opts, func(_ context.Context, rate int) (loadgen.Result, error) {
		w.Rate = rate
		result, err := run(w)
		published, verified = published+result.Published, verified+result.Verified
		if rate > 0 {
			byRate[rate] = result
		}
		return result, err
	})
	held := byRate[found.Rate]
	held.Published, held.Verified = published, verified
	return report.Run{Search: found, Result: held}, err
}
