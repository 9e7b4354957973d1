package loadgen

import (
	"cmp"
	"errors"
)

// CheckRun reports why [Run] would refuse its arguments, without connecting.
func CheckRun(url string, w Workload, opts Options) error {
	_, err := checkRun(url, w, opts)
	return err
}

func checkRun(url string, w Workload, opts Options) (address, error) {
	addr, err := parseAddress(url)
	if err = cmp.Or(err, w.Validate()); err != nil {
		return addr, err
	}
	if addr.native {
		err = w.CheckNative()
	} else if addr.relay {
		err = w.CheckRelay()
	}
	if opts.Restarted != nil {
		err = cmp.Or(err, w.CheckRestart())
	}
	if addr.tls == nil && (w.TLS || opts.RootCAs != nil) {
		err = cmp.Or(err, errors.New("TLS needs an amqps:// URL, or leverets://"))
	}
	if err == nil && opts.BrokerPID != 0 {
		_, err = ProcessCPU(opts.BrokerPID)
	}
	return addr, err
}

// CheckURL reports why [Run] would refuse a URL, without quoting it.
func CheckURL(url string) error {
	_, err := parseAddress(url)
	return err
}
