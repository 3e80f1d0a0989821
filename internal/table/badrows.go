package table

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// newRejects names the file for a load's bad rows, with an extension that no glob for data finds.
func (l *load) newRejects(id string) *rejects.File {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, frompath.BaseName(l.source.FileName))
	folder := cmp.Or(l.plan.settings.Rejects, l.plan.ownRejects())
	if l.source.Leaving { // its bad rows will be nowhere else, so a load that gets its id after a clear must not overwrite them
		id += l.source.Stamp
	}
	// Several tables may share the folder.
	name = fmt.Sprintf("%.50s-%s.rejects", name, loadID(l.plan.identity() + id)[:12])
	return &rejects.File{
		Path:       filepath.Join(folder, name),
		MakeFolder: func() error { return l.plan.makeRejectsFolder(filepath.Clean(folder)) },
		Limit:      l.source.limit(),
		Source:     l.source.FileName,
		Threshold:  l.plan.schema.ErrorThreshold,
		IsPart:     l.split != nil,
	}
}

// RejectFolders returns where the files of bad rows are.
func (p *Plan) RejectFolders() []string {
	folders := []string{cmp.Or(p.settings.Rejects, p.ownRejects())}
	for _, part := range p.parts {
		folders = append(folders, part.RejectFolders()...)
	}
	return folders
}

func (p *Plan) makeRejectsFolder(folder string) error {
	if folder == p.ownRejects() {
		return p.makeHomeFolder(folder)
	}
	return durable.MkdirAll(folder, durable.PrivateFolderMode(filepath.Dir(folder)))
}

// shortfall tells of a load's bad rows, unless the schema's error-threshold allows them.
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
