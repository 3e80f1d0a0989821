package notify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/text/spelling"
)

// Trouble stands for the kinds of event that tell of trouble or of its end.
const Trouble = "trouble"

var (
	// deadlines come once each, so no limit holds them back.
	deadlines = []report.Kind{report.FileLate, report.FileDueSoon, report.LateFileArrived}
	// failures can come by the thousand.
	failures = []report.Kind{
		report.FileRefused, report.ReceiptOverdue, report.PieceRefused, report.TransferRefused,
		report.TransferExpired, report.TransferStalled, report.TransferCancelled, report.CommandFailed,
		report.TransfersMissing, report.FileKept, report.AgentFailed,
	}
	routine = []report.Kind{
		report.FileSent, report.FileDeleted, report.FileArchived, report.FileLanded, report.FolderCreated,
		report.FileSkipped, report.TransferSuperseded, report.FileDelivered, report.PiecesResent, report.OperatorActed,
	}
)

// ParseChoice returns the proper spelling of Trouble or of a kind of event.
func ParseChoice(typed string) (string, error) {
	names := []string{Trouble}
	for _, kind := range slices.Concat(deadlines, failures, routine) {
		names = append(names, string(kind))
	}
	nearest, isSame := spelling.Nearest(typed, names)
	switch {
	case isSame:
		return nearest, nil
	case nearest != "":
		return "", fmt.Errorf("there is no such event: did you mean %s?", nearest)
	}
	return "", fmt.Errorf("use %s", strings.Join(names, ", "))
}

// Choice holds results of ParseChoice. If it is empty, it stands for Trouble.
type Choice []string

func (c Choice) has(e report.Event) bool {
	hasTrouble := len(c) == 0 || slices.Contains(c, Trouble)
	isTrouble := slices.Contains(deadlines, e.Kind) || isFailure(e)
	return (hasTrouble && isTrouble) || slices.Contains(c, string(e.Kind))
}

// isFailure also takes a file of which only a part has landed.
func isFailure(e report.Event) bool {
	return slices.Contains(failures, e.Kind) || (e.Kind == report.FileLanded && e.Reason != "")
}
