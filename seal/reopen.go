package seal

import "github.com/piecewise-mft/piecewise/message"

// Reopen undoes SealIn for the sender, who has the envelope and no recipient's private key.
func (s *Sealer) Reopen(p *message.Piece, envelope *Envelope) error {
	_, salted, _ := split(p.Body)
	return s.unwrap(p, envelope.wrapping.secret, salted)
}
