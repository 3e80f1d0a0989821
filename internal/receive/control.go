package receive

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/operator"
)

// Describe returns a transfer that can be cancelled. That includes one of which no piece has come yet.
func Describe(root, id string) (operator.Transfer, error) {
	standing, err := aggregator.ReadStanding(root, id)
	if err == nil && standing.HasLanded {
		err = operator.ErrLanded
	}
	return operator.Transfer{ID: id, Name: cmp.Or(standing.Name, id), MayBeLastCopy: !standing.IsKeptAtSource}, err
}

// Ask stores a request to cancel or retry, for the receiver that has its state in a root.
func Ask(root string, request *operator.Request) error {
	standing, err := aggregator.ReadStanding(root, request.Subject)
	if err != nil {
		return err
	}
	if request.Action == operator.Retry && !standing.CanRetry {
		if standing.HasLanded {
			return operator.ErrLanded
		}
		return errors.New("nothing of it is set aside or waits to land here: check the id, or retry it at the sender")
	}
	return request.Store(filepath.Join(root, aggregator.StateFolder))
}
