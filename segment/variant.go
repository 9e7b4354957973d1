package segment

// SetVariant makes m another message's twin, with its own envelope. They share a body,
// and its blob if that has been written.
func (m *Message) SetVariant(of *Message, envelope []byte) {
	*m = *of
	m.Envelope = envelope
	m.journaled.Forget()
}
