package aggregator

import "context"

// Expecter is a Destination that can start on small files before their turn. They are still
// delivered one at a time, and none may show before it is.
type Expecter interface {
	// Expect names the file whose turn it is and the next few, under the names that they ask
	// for. They are verified, and may yet be cancelled or get other names. Expect must not
	// wait. Each call takes the place of the one before, and the last names no file.
	Expect(ctx context.Context, files []*File)
}

const (
	// Each expected file may take a connection, and some servers allow few.
	mostExpected = 4
	// Behind a larger file, what an Expecter has seen of a name would grow stale.
	largestExpected = 1 << 20
)

// lookout tells an Expecter which files of a page are next.
type lookout struct {
	*Aggregator
	expecter Expecter // nil if there is nobody to tell
	files    []*File
}

func (a *Aggregator) newLookout() *lookout {
	l := &lookout{Aggregator: a}
	// Prepare may refuse or rewrite a file, so nothing leaves before it has run.
	if a.options.Prepare == nil && a.options.IfExists != Append {
		l.expecter, _ = a.options.Destination.(Expecter)
	}
	return l
}

// advance takes the ids that are left of the page, at each one's turn, and none at its end.
func (l *lookout) advance(ctx context.Context, ids []string) {
	if l.expecter == nil {
		return
	}
	if len(l.files) == 0 || len(ids) == 0 {
		l.files = nil
	} else {
		l.files = l.files[1:]
	}
	for len(l.files) < min(len(ids), mostExpected) {
		file := l.foresee(ids[len(l.files)])
		if file == nil {
			break
		}
		l.files = append(l.files, file)
	}
	l.expecter.Expect(ctx, l.files)
}

// seesAnother reports whether the file after this turn's is small and verified, and so quick to plan.
func (l *lookout) seesAnother() bool { return len(l.files) > 1 }

// foresee returns a small transfer's file as it would land under a free name, or else nil.
// Whatever is wrong with a transfer is found again at its turn.
func (a *Aggregator) foresee(id string) *File {
	t, err := a.find(id)
	if err != nil || t == nil || t.stage != complete || t.Plan != nil {
		return nil
	}
	if t.StagedSize > largestExpected || t.isDelta() || t.Head.IsFolder() {
		return nil
	}
	name, err := t.wantedName(t.Head.TargetName)
	if err != nil || a.checkFolder(t, name) != nil || a.checkSigned(t) != nil {
		return nil
	}
	staged := a.path(t, stagedFile)
	if _, err := a.verify(t); err != nil || versionOf(staged) != t.staged.version {
		return nil
	}
	return &File{Properties: t.Head, Partner: t.Partner, Name: name, Limit: t.source().Limit(t.Head), staged: staged}
}
