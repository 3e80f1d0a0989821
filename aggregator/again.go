package aggregator

import (
	"bytes"

	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/message"
)

// addAgain adds a piece that was set aside. An earlier release did that to whole bundles.
func (a *Aggregator) addAgain(p *message.Piece) (err error) {
	if a.options.Retrying != nil {
		if p, err = a.options.Retrying(p); err != nil || p == nil {
			return err
		}
	}
	for _, item := range bundle.Open(p) {
		if item.Err != nil {
			err = a.SetAside(bytes.NewReader(item.Raw), "the bundle "+p.TransferID, item.Err)
		} else {
			err = a.Add(item.Piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
