package broker

// What the power-cut trials need beyond the exported API.

func (c Config) InterceptingCommits(intercept func(commit func() error) error) Config {
	c.interceptCommit = intercept
	return c
}

func (s *Session) HasBinding(spec BindingSpec) bool {
	s.loop.topology.Lock()
	defer s.loop.topology.Unlock()
	bd, err := s.findBinding(spec)
	return err == nil && bd.exists()
}
