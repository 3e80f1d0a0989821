// Package notice has the pieces by which a sender speaks of its transfers: one that cancels, and the tally.
package notice

import (
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
	"github.com/piecewise-mft/piecewise/message"
)

// Cancel returns the notice for the transfer with a template. It has the transfer's own id, so
// that it reaches the same shard.
func Cancel(of *message.Piece) *message.Piece {
	notice := message.Single(message.Piece{
		TransferID: of.TransferID, TargetName: message.CancelName, StartTime: of.StartTime,
		SourceName: of.SourceName, SourceHost: of.SourceHost, TargetHostSystem: of.TargetHostSystem,
	}, nil)
	provenance.Facts{Serial: provenance.Of(of).Serial}.AddTo(notice)
	notice.FormatVersion = message.SealedFormatVersion
	return notice
}

// Tally returns a piece that carries only a stamp, between the hosts of another. It has no TransferID yet.
func Tally(hosts *message.Piece, stamp serial.Stamp) *message.Piece {
	template := message.Piece{TargetName: message.TallyName, StartTime: time.Now(), SourceHost: hosts.SourceHost, TargetHostSystem: hosts.TargetHostSystem}
	stamp.Facts().AddTo(&template)
	tally := message.Single(template, nil)
	tally.FormatVersion = message.ExtendedFormatVersion
	return tally
}

// Is reports whether an opened piece is a notice of either kind.
func Is(p *message.Piece) bool { return IsCancel(p) || IsTally(p) }

// IsTally reports whether an opened piece is a tally.
func IsTally(p *message.Piece) bool { return p.TargetName == message.TallyName }

// IsCancel reports whether an opened piece cancels a transfer.
func IsCancel(p *message.Piece) bool { return p.TargetName == message.CancelName }
