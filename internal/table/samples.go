package table

import (
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/table/sample"
)

// SampleFolder is where KeepSample writes.
func (p *Plan) SampleFolder() string { return filepath.Join(p.home, "samples") }

// KeepSample stores a source's first rows under a key, read as Load reads them.
func (p *Plan) KeepSample(source Source, file *os.File, key string) error {
	l := &load{plan: p, source: source}
	taken, err := sample.Take(source.FileName, file, p.sourceFormat, p.schema, l.schemaFor)
	if err != nil {
		return err
	}
	return taken.Store(p.SampleFolder(), key, source.limit(), p.makeHomeFolder)
}
