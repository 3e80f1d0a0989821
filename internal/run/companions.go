package run

import "context"

// beside starts what runs beside an agent for its whole life, through restarts and pauses.
// A reload that changes only expect or notify calls stop, and then beside again.
func (a *Agent) beside(ctx context.Context) (stop func()) {
	_, stop = context.WithCancel(ctx)
	return stop
}
