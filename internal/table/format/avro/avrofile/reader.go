// Package avrofile reads Avro container files, for tables and for the conversion to Parquet.
package avrofile

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// Magic is what a container file starts with.
const Magic = "Obj\x01"

// LoneColumn names the only column of a file whose values are not records.
const LoneColumn = "value"

// IsAvro reports whether a file that starts with head is a container file.
func IsAvro(head []byte) bool { return bytes.HasPrefix(head, []byte(Magic)) }

// Reader reads the values of one file, in any codec of the specification.
type Reader struct {
	container *ocf.Reader
	root      *Type
	target    reflect.Value // a pointer to what the library decodes into
}

// NewReader reads the header.
func NewReader(content io.Reader) (*Reader, error) {
	// Lenient writers put blanks and dashes in names.
	options := []avro.SchemaOpt{avro.WithLaxNames(nil)}
	for logical := range logicalTypes {
		options = append(options, avro.CustomType{LogicalType: logical}) // leaves its values plain
	}
	container, err := ocf.NewReader(content, ocf.WithCodec(bzip2Codec), ocf.WithCodec(xzCodec),
		ocf.WithSchemaOpts(options...), ocf.WithDecodeOpts(avro.TaggedUnions()))
	if err != nil {
		return nil, plainError(err)
	}
	root := resolver{}.resolve(container.Schema().Root(), "")
	return &Reader{container: container, root: root, target: reflect.New(root.goType)}, nil
}

// Type returns the type of the file's values.
func (r *Reader) Type() *Type { return r.root }

// Schema returns the file's schema as JSON.
func (r *Reader) Schema() string { return r.container.Schema().String() }

// Next returns a value that is valid until the next call, or io.EOF at a clean end.
func (r *Reader) Next() (Value, error) {
	r.target.Elem().SetZero()
	err := r.container.Decode(r.target.Interface())
	if errors.Is(err, io.EOF) {
		return Value{}, io.EOF
	}
	if err != nil {
		return Value{}, plainError(err)
	}
	return Value{}.child(r.root, r.target.Elem()), nil
}

// Close releases the codec, and leaves the content open.
func (r *Reader) Close() error { return r.container.Close() }

// plainError drops the library's name and its advice to programmers.
func plainError(err error) error {
	reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "ocf: "), " (raise With")
	return errors.New(reason)
}
