package job

import (
	"fmt"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// A file can have a problem in each step, which ends when that step succeeds or the file has
// gone. The step of delivering it is called as its queue is.
const (
	StepRead    = ""
	StepFinish  = "unfinished"
	StepDispose = "--after"
)

// fileProblems has the files of a watcher's open problems, by the problem's subject.
type fileProblems struct {
	mu    sync.Mutex
	files map[string]source.ID
}

func (j *Job) subject(f source.File, step string) string {
	return strings.TrimSpace(j.Input.URL(f) + " " + step)
}

// FailFile reports the failure of one step for a file.
func (j *Job) FailFile(f source.File, step string, e report.Event, format string, args ...any) {
	j.Fail(e, format, args...)
	j.OpenProblem(f, step, fmt.Sprintf(format, args...))
}

// OpenProblem does nothing in a run that ends by itself, since its exit code tells.
func (j *Job) OpenProblem(f source.File, step, text string) {
	if !j.Options.KeepsWatching() {
		return
	}
	subject := j.subject(f, step)
	p := &j.fileProblems
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.files == nil {
		p.files = map[string]source.ID{}
	}
	p.files[subject] = f.ID()
	j.Problems.Open(health.Problem{Kind: health.NotSent, Subject: subject, Text: text})
}

// CloseProblem says that a step has succeeded.
func (j *Job) CloseProblem(f source.File, step string) {
	p := &j.fileProblems
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.files) > 0 {
		j.closeSubject(j.subject(f, step))
	}
}

// CloseProblemsIf ends the problems of the files that isGone picks.
func (j *Job) CloseProblemsIf(isGone func(source.ID) bool) {
	p := &j.fileProblems
	p.mu.Lock()
	defer p.mu.Unlock()
	for subject, id := range p.files {
		if isGone(id) {
			j.closeSubject(subject)
		}
	}
}

// FileOfProblem returns the file of the open problem with a subject.
func (j *Job) FileOfProblem(subject string) (id source.ID, found bool) {
	p := &j.fileProblems
	p.mu.Lock()
	defer p.mu.Unlock()
	id, found = p.files[subject]
	return id, found
}

func (j *Job) closeSubject(subject string) {
	delete(j.fileProblems.files, subject)
	j.Problems.Close(health.NotSent, subject)
}

// retries passes files from the stages that run beside the watcher back to it.
type retries struct {
	came  chan struct{}
	mu    sync.Mutex
	files []source.File
}

// RetryLater asks a watcher for another try at a file that its queue has refused, or that could not be removed.
func (j *Job) RetryLater(f source.File) {
	if !j.Options.Watch {
		return
	}
	j.retries.mu.Lock()
	defer j.retries.mu.Unlock()
	j.retries.files = append(j.retries.files, f)
	Signal(j.retries.came)
}

// RetriesCame is ready when TakeRetries has something.
func (j *Job) RetriesCame() <-chan struct{} { return j.retries.came }

// TakeRetries returns the files that RetryLater was given since the last call.
func (j *Job) TakeRetries() []source.File {
	j.retries.mu.Lock()
	defer j.retries.mu.Unlock()
	files := j.retries.files
	j.retries.files = nil
	return files
}

// Signal wakes the reader of a channel that has room for one.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
