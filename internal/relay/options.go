package relay

import (
	"errors"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/option"
)

// Options are the settings of a relay. Each is the flag of the relay command that has its name.
type Options struct {
	From, To string
	State    string
	Once     bool
}

// Validate checks what no single option can show, and fills in State.
func (o *Options) Validate() error {
	err := errors.Join(
		option.Require("from", o.From != "", "the queue to take pieces from"),
		option.Require("to", o.To != "", "the queue to put them in"),
	)
	if err != nil {
		return err
	}
	if filepath.Clean(o.From) == filepath.Clean(o.To) {
		return option.Errorf("to", o.To, "it is the queue that pieces are taken from")
	}
	return option.SettleState(&o.State)
}
