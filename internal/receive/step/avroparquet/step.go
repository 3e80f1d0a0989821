package avroparquet

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/piecewise-mft/piecewise/aggregator"
)

// Step is the step of a receiver that converts an Avro file. It leaves any other file as it is.
func Step(_ context.Context, f *aggregator.File) error {
	content, err := f.Open()
	if err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(content, 4))
	if err := errors.Join(err, content.Close()); err != nil || !IsAvro(head) {
		return err
	}
	if extension := path.Ext(f.Name); strings.EqualFold(extension, ".avro") {
		f.Name = strings.TrimSuffix(f.Name, extension)
	}
	f.Name += ".parquet"
	return f.Rewrite(Convert)
}
