package broker

// CheckEntry fails if the session's user would no longer be let into its virtual host.
func (s *Session) CheckEntry() error {
	if s.guard.rights.Load().names == nil {
		return errorf(NotAllowed, "access to vhost '%s' refused for user '%s'", s.vhost.name, s.user.name)
	}
	return nil
}
