package aggregator

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// plan says how a verified transfer lands. It is recorded before the target is
// touched, so that a crash is followed by the same steps, never by a second landing.
type plan struct {
	Checksum  string            `msgpack:"Checksum,omitempty"`
	Wanted    string            `msgpack:"Wanted,omitempty"` // the name that was asked for
	Rewritten bool              `msgpack:"Rewritten,omitempty"`
	Size      int64             `msgpack:"Size,omitempty"`
	Mode      *fs.FileMode      `msgpack:"Mode"`
	Owner     *int              `msgpack:"Owner"`
	Group     *int              `msgpack:"Group"`
	Details   map[string]string `msgpack:"Details,omitempty"`
	// Version is that of the file that is to land, as it was verified.
	Version           string `msgpack:"Version,omitempty"`
	RewrittenChecksum string `msgpack:"RewrittenChecksum,omitempty"`
	// Rebuilt says that the rewritten file is the source, as a delta has built it.
	Rebuilt bool `msgpack:"Rebuilt,omitempty"`
	// BaseMode is that of a delta's base.
	BaseMode fs.FileMode `msgpack:"BaseMode,omitempty"`
	// Whole is set if the file was cut down to the end that an append still lacks.
	Whole     *fingerprint `msgpack:"Whole,omitempty"`
	Shortfall string       `msgpack:"Shortfall,omitempty"`
	// HasMoved says that the file got its name just before a crash.
	HasMoved bool `msgpack:"HasMoved,omitempty"`

	// Policy is the one that the place was chosen by.
	Policy    Policy `msgpack:"Policy,omitempty"`
	Name      string `msgpack:"Name,omitempty"` // empty until a place is chosen
	Exclusive bool   `msgpack:"Exclusive,omitempty"`
	Skipped   bool   `msgpack:"Skipped,omitempty"`
	// IsIdentical says that the name holds this content already.
	IsIdentical bool `msgpack:"IsIdentical,omitempty"`
	// Replaces is what the name holds, if that is to go.
	Replaces *replaced `msgpack:"Replaces,omitempty"`
	// AppendAt is the size that the target had, if it is to grow.
	AppendAt *int64 `msgpack:"AppendAt"`
}

// replaced is part of a plan's stored form.
type replaced struct {
	Version     string      `msgpack:"Version,omitempty"`
	Mode        fs.FileMode `msgpack:"Mode,omitempty"`
	Description string      `msgpack:"Description,omitempty"`
	// IfUnchanged asks for a new plan if the name no longer has this Version.
	IfUnchanged bool `msgpack:"IfUnchanged,omitempty"`
}

// unplace has the plan's place chosen anew.
func (p *plan) unplace() {
	p.Name = ""
	p.Exclusive = false
	p.Skipped = false
	p.IsIdentical = false
	p.Replaces = nil
	p.AppendAt = nil
}

// writes reports whether the plan changes a file at the target.
func (p *plan) writes() bool { return !p.Skipped && !p.IsIdentical }

// isConverted reports whether what lands differs from the source.
func (p *plan) isConverted() bool { return p.Rewritten && !p.Rebuilt }

// isRenamed reports whether a planned transfer lands in the root by a rename of its file.
func (a *Aggregator) isRenamed(t *transfer) bool {
	return a.options.Destination == nil && t.Plan.writes() && t.Plan.AppendAt == nil && !t.Head.IsFolder()
}

func (a *Aggregator) file(t *transfer) *File {
	p := t.Plan
	return &File{
		Properties: t.Head, Partner: t.Partner, Name: p.Name, Mode: p.Mode, Owner: p.Owner, Group: p.Group, Details: p.Details,
		staged: a.path(t, stagedFile), rewritten: p.Rewritten,
	}
}

// verify returns the checksum of the staged file, if that is what was sent.
func (a *Aggregator) verify(t *transfer) (string, error) {
	head := t.Head
	if head.FileSize != nil && *head.FileSize != t.StagedSize {
		return "", fault.Errorf(fault.ChecksumMismatch, "its pieces hold %d bytes, but its FileSize is %d: send the file again", t.StagedSize, *head.FileSize)
	}
	if !a.trustsDigest(t) {
		if err := a.audit(t); err != nil {
			return "", err
		}
	}
	found := checksum.Hex(t.digest)
	if differ(found, head.Checksum) {
		return "", fault.Errorf(fault.ChecksumMismatch, "its %s checksum is %s, but the sender's was %s: send the file again", t.algorithm, found, head.Checksum)
	}
	return found, nil
}

// prepare verifies a transfer, runs Options.Prepare, and returns a plan that has no place yet.
// If Prepare is slow, the files of the round land without waiting for it.
func (a *Aggregator) prepare(ctx context.Context, r *round, t *transfer) (*plan, error) {
	t.checkedVersion = ""
	file := &File{Properties: t.Head, Partner: t.Partner, Name: t.Head.TargetName, Details: map[string]string{}, staged: a.path(t, stagedFile)}
	finishRound := func() error { return a.finishRound(ctx, r) }
	p := new(plan)
	var err error
	if t.isDelta() {
		p.Checksum = t.Head.Checksum
		p.BaseMode, err = a.rebuild(ctx, t, file, finishRound)
	} else {
		p.Checksum, err = a.verify(t)
	}
	if err != nil {
		return nil, err
	}
	t.verified = p.Checksum
	beforePrepare := file.checksum
	if a.options.Prepare != nil {
		err = a.callWithTurn(ctx, t, slowCall, finishRound, func() error { return a.options.Prepare(ctx, file) })
	}
	if _, is := errors.AsType[turnError](err); is {
		return nil, err
	}
	// A conversion or a refusal counts only if nobody has altered the staged file meanwhile.
	dependsOnContent := err != nil || file.rewritten
	if dependsOnContent && versionOf(file.staged) != t.staged.version {
		if err := a.audit(t); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	p.Size = t.StagedSize
	p.Version = t.staged.version
	p.Owner = file.Owner
	p.Group = file.Group
	p.Details = file.Details
	if file.Mode != nil {
		p.Mode = new(file.Mode.Perm())
	}
	if p.Wanted, err = t.wantedName(file.Name); err != nil {
		return nil, fault.Mark(fault.BadName, err)
	}
	if file.rewritten {
		if err := p.takeRewritten(file); err != nil {
			return nil, err
		}
		p.Rebuilt = file.checksum == beforePrepare
	}
	if a.options.Destination == nil {
		if p.Wanted, err = a.target.resolve(p.Wanted, t.Head.IsFolder()); err != nil {
			return nil, err
		}
	}
	return p, a.checkFolder(t, p.Wanted)
}

func (p *plan) takeRewritten(file *File) error {
	info, err := os.Lstat(file.path())
	if err != nil {
		return err
	}
	p.Rewritten = true
	p.Rebuilt = false
	p.RewrittenChecksum = file.checksum
	p.Size = info.Size()
	p.Version = local.Version(info)
	return nil
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
