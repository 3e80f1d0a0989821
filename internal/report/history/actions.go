package history

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/report"
)

// RecordAction adds what an operator did to the history in a folder. It makes no history where
// there is none, since root's would shut the agent out.
func RecordAction(folder, role string, event report.Event) error {
	if !Exists(folder) {
		return nil
	}
	log := Of(folder, role, "")
	defer log.Close()
	return log.Write(context.Background(), event)
}
