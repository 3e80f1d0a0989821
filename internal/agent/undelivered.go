package agent

import (
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// undelivered has the files that are a watcher's open problems, by their subject. A
// problem ends when its step succeeds, or when its file has gone.
type undelivered struct{ files sync.Map }

// The step of a problem is "" for reading a file, a queue's name for delivering it, or one of these.
const (
	stepDispose = "--after"
	stepFinish  = "unfinished"
)

func (s *Sender) subject(f source.File, step string) string {
	return strings.TrimSpace(s.name(f) + " " + step)
}

// failFile reports the failure of one step for a file.
func (s *Sender) failFile(f source.File, step, text string) {
	s.fail("%s", text)
	s.openProblem(f, step, text)
}

func (s *Sender) openProblem(f source.File, step, text string) {
	if s.isDaemon && s.settings.Watch {
		subject := s.subject(f, step)
		s.undelivered.files.Store(subject, fileKey{f.Root, f.Key})
		s.problems.Open(health.Problem{Kind: health.NotSent, Subject: subject, Text: text})
	}
}

func (s *Sender) closeProblem(f source.File, step string) {
	if s.problems.Count(health.NotSent) > 0 {
		s.closeSubject(s.subject(f, step))
	}
}

func (s *Sender) closeSubject(subject string) {
	s.undelivered.files.Delete(subject)
	s.problems.Close(health.NotSent, subject)
}

// closeProblemsIf ends the problems of the files that isGone picks.
func (s *Sender) closeProblemsIf(isGone func(fileKey) bool) {
	for subject, key := range s.undelivered.files.Range {
		if isGone(key.(fileKey)) {
			s.closeSubject(subject.(string))
		}
	}
}
