package loadgen

// CheckURL reports why [Run] would refuse a URL, without quoting it.
func CheckURL(url string) error {
	_, err := parseAddress(url)
	return err
}

// CheckRestart reports why [Run] would refuse w with [Options.Restarted].
func (w Workload) CheckRestart() error { return w.auditable() }
