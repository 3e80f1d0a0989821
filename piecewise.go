// Package piecewise moves files through a message queue, whole and verified. [Send], [Receive]
// and [Relay] each do the whole job of the command with that name.
//
//	result, err := piecewise.Send(ctx, piecewise.SendOptions{
//		Source: []string{"payroll.dat"},
//		To:     []string{"amqp://app@broker/?queue=files"},
//		Wait:   true,
//	})
//
// A queue is a folder's path or an AMQP URL. Sources and targets are on this host: the stores,
// tables and scripts of the command are left out, so that a program links none of their libraries.
//
// An option is named as its flag is, and its zero value is the flag's default. No environment
// variable sets one.
//
// A call ends in one of five ways:
//
//   - nil: all is done.
//   - an [*OptionError]: nothing was begun.
//   - an [*Error]: the run has completed, but for the files that the error lists.
//   - [ErrTimeout], or the context's error: the same call goes on where this one stopped, unless it
//     has a Reader.
//   - any other error, such as that of a queue that cannot be reached.
//
// The last two are joined with an [*Error] if files had failed before.
package piecewise

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/operator/pause"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/relay"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send"
)

// Send cuts files into pieces and puts them in a queue. It returns once the queue has them
// on stable storage, or with Wait once they have landed. With Watch it runs until ctx ends.
func Send(ctx context.Context, options SendOptions) (Result, error) {
	c := &collector{onEvent: options.OnEvent, listsFiles: !options.Watch}
	output := c.output(options.Logger)
	next := func(ctx context.Context) (pause.Attempt, error) { return send.New(ctx, options.forJob(), output) }
	return c.run(ctx, output, pause.Agent{Next: next, IsStream: options.Reader != nil})
}

// Receive puts pieces together, verifies the files and lands them. It runs until ctx ends,
// or with Once until the queue is empty.
func Receive(ctx context.Context, options ReceiveOptions) (Result, error) {
	c := &collector{onEvent: options.OnEvent, listsFiles: options.Once}
	output := c.output(options.Logger)
	next := func(ctx context.Context) (pause.Attempt, error) {
		return receive.New(ctx, options.forReceiver(), output)
	}
	return c.run(ctx, output, pause.Agent{Next: next})
}

// run checks an agent's options, and then runs it whenever no operator has paused it.
func (c *collector) run(ctx context.Context, output report.Output, agent pause.Agent) (Result, error) {
	if err := agent.Check(ctx); err != nil {
		return Result{}, optionErrors(err)
	}
	work := func(ctx context.Context) error { return agent.Run(ctx, output) }
	return c.end(output.Problems.Show(ctx, agent.Place, work))
}

// Relay moves pieces from one queue to another as they are, and their receipts back. It runs
// until ctx ends, or with Once until the first queue is empty.
func Relay(ctx context.Context, options RelayOptions) (RelayResult, error) {
	c := &collector{onEvent: options.OnEvent}
	r, err := relay.New(relay.Options{From: options.From, To: options.To, State: options.State, Once: options.Once}, c.output(options.Logger))
	if err != nil {
		return RelayResult{}, optionErrors(err)
	}
	_, err = c.end(r.Run(ctx))
	return RelayResult{Pieces: r.Moved()}, err
}

// Result is what a call has done. It is valid beside an error too.
type Result struct {
	// Files has an event for each file that was sent or has landed. A sender has one for each
	// of a file's queues. It lacks what an earlier call did, so it may be empty. A call that runs until ctx ends lists none: use OnEvent.
	Files []Event
}

// RelayResult is what a relay has done.
type RelayResult struct {
	Pieces int64
}
