package table

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

const (
	rejectsVersion = 1
	// From this many bad rows on, a source is refused as soon as they outnumber its good ones.
	mostBeforeGood = 100_000
)

// reject is a line of a rejects file.
type reject struct {
	Version int    `json:"version"`
	File    string `json:"file"`
	Line    int64  `json:"line"`
	Column  string `json:"column"`
	Reason  string `json:"reason"`
	Record  string `json:"record,omitempty"`
	Bytes   []byte `json:"bytes,omitempty"`
}

func (r reject) String() string {
	if r.Column == "" {
		return fmt.Sprintf("line %d: %s", r.Line, r.Reason)
	}
	return fmt.Sprintf("line %d, column %q: %s", r.Line, r.Column, r.Reason)
}

// rejects writes one source's bad rows as JSON Lines, under an extension that no glob for data finds.
type rejects struct {
	plan      *Plan
	limit     fs.FileMode
	path      string
	fileName  string
	threshold int
	result    *Result

	file     *os.File
	buffered *bufio.Writer
}

func (l *load) newRejects(id string) *rejects {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, frompath.BaseName(l.source.FileName))
	folder := cmp.Or(l.plan.settings.Rejects, l.plan.ownRejects())
	if l.source.Leaving { // its bad rows will be nowhere else, and a table that is cleared gives out its ids again
		id += l.source.Stamp
	}
	// Several tables may share the folder.
	name = fmt.Sprintf("%.50s-%s.rejects", name, loadID(l.plan.identity() + id)[:12])
	return &rejects{
		plan: l.plan, limit: l.source.limit(), path: filepath.Join(folder, name), fileName: l.source.FileName,
		threshold: l.plan.schema.ErrorThreshold, result: l.result,
	}
}

// create makes the file under its temporary name, closed to others.
func (r *rejects) create() (_ *os.File, err error) {
	folder := filepath.Dir(r.path)
	if folder == r.plan.ownRejects() {
		err = r.plan.makeHomeFolder(folder)
	} else {
		err = durable.MkdirAll(folder, durable.PrivateFolderMode(filepath.Dir(folder)))
	}
	if err != nil {
		return nil, err
	}
	temporary := r.path + durable.TempSuffix
	_ = os.Remove(temporary) // a crash may have left one, with another mode
	return os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, durable.PrivateMode(folder)&r.limit)
}

// add refuses the source once it has too many bad rows.
func (r *rejects) add(row reject) (err error) {
	if r.file == nil {
		if r.file, err = r.create(); err != nil {
			return err
		}
		r.buffered = bufio.NewWriter(r.file)
		r.result.Rejects = r.path
		r.result.FirstBad = row.String()
	}
	row.Version = rejectsVersion
	row.File = r.fileName
	encoder := json.NewEncoder(r.buffered)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(row); err != nil {
		return err
	}
	r.result.Bad++
	if r.isOverThreshold(r.result.Bad) {
		return r.refuse(fmt.Sprintf("it has more bad rows than the error-threshold of %d", r.threshold))
	}
	if r.result.Bad > mostBeforeGood {
		return r.checkShare()
	}
	return nil
}

func (r *rejects) isOverThreshold(bad int64) bool {
	return r.threshold != schema.NoThreshold && bad > int64(r.threshold)
}

// checkShare refuses a source with more bad rows than good ones, unless a threshold allows them.
func (r *rejects) checkShare() error {
	if r.threshold != schema.NoThreshold || r.result.Bad <= r.result.Good {
		return nil
	}
	return r.refuse(fmt.Sprintf("it has more bad rows than good ones (%d against %d)", r.result.Bad, r.result.Good))
}

func (r *rejects) refuse(cause string) error {
	return rows.Refusef("%s, so none of its rows was loaded; the first is %s; see %s", cause, r.result.FirstBad, r.path)
}

// shortfall tells of a load's bad rows, unless the schema's threshold consents to them.
func (p *Plan) shortfall(load ledger.Entry) string {
	if load.Bad == 0 || p.schema.ErrorThreshold != schema.NoThreshold {
		return ""
	}
	verb := "are"
	if load.Bad == 1 {
		verb = "is"
	}
	return fmt.Sprintf("%d of %d rows %s bad, set aside in %s", load.Bad, load.Good+load.Bad, verb, load.Rejects)
}

// close puts the file on stable storage, since the source may be deleted next.
func (r *rejects) close() error {
	if r.file == nil {
		_ = os.Remove(r.path) // a try that was refused may have left one
		return nil
	}
	if err := errors.Join(r.buffered.Flush(), r.file.Sync(), r.file.Close()); err != nil {
		return err
	}
	if err := durable.Rename(r.file.Name(), r.path, false); err != nil {
		return err
	}
	return durable.SyncFolder(filepath.Dir(r.path))
}
