// Package notice is the piece by which a sender says that it has cancelled a transfer.
package notice

import (
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/message"
)

// No receiver lands this name, so one that does not know the notice sets it aside.
const cancelName = targetname.StateFolder + "/cancel"

// Cancel returns the notice for the transfer with a template. It has the transfer's own id, so
// that it reaches the same shard.
func Cancel(of *message.Piece) *message.Piece {
	return message.Single(message.Piece{
		TransferID: of.TransferID, TargetName: cancelName, StartTime: of.StartTime,
		SourceName: of.SourceName, SourceHost: of.SourceHost, TargetHostSystem: of.TargetHostSystem,
	}, nil)
}

// IsCancel reports whether an opened piece is a notice.
func IsCancel(p *message.Piece) bool { return p.TargetName == cancelName }
