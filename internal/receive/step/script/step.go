package script

import (
	"context"
	"io"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/receive/step"
)

// Step returns the step of a receiver that runs the script in a file, with a time limit for each file.
func Step(file string, limit time.Duration) (step.Step, error) {
	compiled, err := Compile(file)
	return func(ctx context.Context, f *aggregator.File) error {
		return f.Rewrite(func(dst io.Writer, src io.Reader) error {
			input := Input{Content: src, FileInfo: fileinfo.Get(f.Properties), Name: f.Name, Records: dst, Limit: limit}
			result, err := compiled.Run(ctx, input)
			f.Name = result.Name
			if err == nil && !result.Emitted {
				return aggregator.ErrUnchanged
			}
			return err
		})
	}, err
}
