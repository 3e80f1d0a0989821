// Package notice is the piece by which a sender says that it has cancelled a transfer.
package notice

import (
	"github.com/piecewise-mft/piecewise/message"
)

// Cancel returns the notice for the transfer with a template. It has the transfer's own id, so
// that it reaches the same shard.
func Cancel(of *message.Piece) *message.Piece {
	notice := message.Single(message.Piece{
		TransferID: of.TransferID, TargetName: message.CancelName, StartTime: of.StartTime,
		SourceName: of.SourceName, SourceHost: of.SourceHost, TargetHostSystem: of.TargetHostSystem,
	}, nil)
	notice.FormatVersion = message.SealedFormatVersion
	return notice
}

// IsCancel reports whether an opened piece is a notice.
func IsCancel(p *message.Piece) bool { return p.TargetName == message.CancelName }
