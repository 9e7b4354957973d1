package broker

import "bytes"

// The native protocol holds keys to a grammar. AMQP takes any key.

// checkKey checks a routing key or, if it may have wildcards, a binding key.
func checkKey(key []byte, wildcards bool) error {
	rule := brokenKeyRule(key, wildcards)
	switch {
	case rule == "":
		return nil
	case wildcards:
		return errorf(PreconditionFailed, "invalid binding key %q: %s", string(key), rule)
	}
	return errorf(PreconditionFailed, "invalid routing key %q: %s", string(key), rule)
}

func brokenKeyRule(key []byte, wildcards bool) string {
	if len(key) == 0 {
		return ""
	}
	var previous byte // the word before, if it is a wildcard
	for word := range bytes.SplitSeq(key, []byte(".")) {
		if len(word) == 0 {
			return "a word must not be empty"
		}
		var wildcard byte
		for _, c := range word {
			switch {
			case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_':
			case c != '*' && c != '#':
				return "a word has only A-Z, a-z, 0-9 and _"
			case !wildcards:
				return "only a binding key may have * or #"
			case len(word) > 1:
				return "* and # must be whole words"
			default:
				wildcard = c
			}
		}
		if wildcard == '#' && previous != 0 || previous == '#' && wildcard != 0 {
			return "# must not be next to * or #"
		}
		previous = wildcard
	}
	return ""
}

// CheckBindingKey holds a key to the grammar, unless the exchange routes by names.
func (s *Session) CheckBindingKey(exchange, key []byte) error {
	s.loop.topology.Lock()
	defer s.loop.topology.Unlock()
	if x := s.vhost.exchange(exchange); x != nil && x.takesNames() {
		return nil
	}
	return checkKey(key, true)
}
