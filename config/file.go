package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 4 << 20

// File is a config file: any number of senders and receivers.
type File struct {
	Process
	Senders   []*Sender
	Receivers []*Receiver
	Notify    *Notify // nil if nobody is told
	Console   Console
}

// Settings implements Group.
func (f *File) Settings() []Setting {
	return slices.Concat([]Setting{
		{Key: "senders", Form: Section, section: entries("senders", &f.Senders)},
		{Key: "receivers", Form: Section, section: entries("receivers", &f.Receivers)},
		notifySection(&f.Notify),
	}, f.Process.Settings(), f.Console.Settings())
}

// Validate implements Group.
func (f *File) Validate() error {
	if len(f.Senders)+len(f.Receivers) == 0 {
		return errors.New("it has no senders and no receivers: add one, such as senders: [{source: [in], to: queue}]")
	}
	return nil
}

// entries reads a list of groups.
func entries[T any, G interface {
	*T
	Group
}](key string, field *[]*T) func(document, *yaml.Node) error {
	return func(d document, node *yaml.Node) error {
		return d.eachEntry(key, node, func(entry *yaml.Node) error {
			group := new(T)
			err := d.read(entry, G(group))
			if err != nil {
				group = nil
			}
			*field = append(*field, group)
			return err
		})
	}
}

// Load reads and validates a config file. Relative paths in it start from its folder.
// It joins the errors of all the entries. If it returns a file beside them, each entry
// that has an error is nil there.
func Load(path string) (*File, error) {
	top, err := parseFile(path)
	if err != nil {
		return nil, err
	}
	file := new(File)
	return file, document{path: path, folder: filepath.Dir(path)}.read(top, file)
}

func parseFile(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than a config file may be, %d MiB", path, maxFileSize>>20)
	}
	var top *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF) && top == nil:
			return nil, fmt.Errorf("%s is empty: add senders or receivers", path)
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w (indent with spaces, use no tabs or no-break spaces, and put regexes, templates and Windows paths in single quotes)", path, err)
		case isNull(next.Content[0]):
		case top != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here: remove the --- line and merge the two", path, next.Line)
		default:
			top = next.Content[0]
		}
	}
}
