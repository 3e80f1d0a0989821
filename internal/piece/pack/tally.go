package pack

import "github.com/piecewise-mft/piecewise/message"

// PackTally gives a tally its id, and seals it if there are keys.
func (k Keys) PackTally(tally *message.Piece) error {
	tally.TransferID = k.NewTransferID(tally)
	return NewPacker(k).Pack(tally, Options{KeyID: k.First()})
}
