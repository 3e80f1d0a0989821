package message_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// vectors returns the piece files of a folder in testdata by their bare names.
func vectors(t testing.TB, folder string) map[string][]byte {
	paths, err := filepath.Glob(filepath.Join("testdata", folder, "*.piece"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no vectors in %s: %v", folder, err)
	}
	files := map[string][]byte{}
	for _, path := range paths {
		files[strings.TrimSuffix(filepath.Base(path), ".piece")] = []byte(testtool.ReadFile(t, path))
	}
	return files
}

// onAMQP returns the headers and body of a good vector.
func onAMQP(t *testing.T, name string) (headers map[string]any, body []byte) {
	path := filepath.Join("testdata", "good", name)
	if err := json.Unmarshal([]byte(testtool.ReadFile(t, path+".json")), &headers); err != nil {
		t.Fatal(err)
	}
	for name, value := range headers {
		if number, isNumber := value.(float64); isNumber {
			headers[name] = int64(number)
		}
	}
	return headers, []byte(testtool.ReadFile(t, path+".body"))
}

func decode(file []byte) (*message.Piece, error) {
	p := new(message.Piece)
	if err := p.UnmarshalBinary(file); err != nil {
		return nil, err
	}
	return p, p.Validate()
}

func encode(t interface{ Fatal(...any) }, p *message.Piece) []byte {
	file, err := p.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestGoodVectors(t *testing.T) {
	for name, file := range vectors(t, "good") {
		t.Run(name, func(t *testing.T) {
			p, err := decode(file)
			if err != nil {
				t.Fatal(err)
			}
			if want := message.FromProperties(onAMQP(t, name)); !reflect.DeepEqual(p, want) {
				t.Errorf("from a file %+v\nfrom AMQP   %+v", p, want)
			}
			if !strings.HasPrefix(name, "own-") {
				return
			}
			if headers, _ := onAMQP(t, name); !reflect.DeepEqual(p.Properties(), headers) {
				t.Errorf("got headers %v, want %v", p.Properties(), headers)
			}
			if again := encode(t, p); !bytes.Equal(again, file) {
				t.Errorf("got  %q\nwant %q", again, file)
			}
		})
	}
}

func TestEachPropertyReachesItsField(t *testing.T) {
	headers, body := onAMQP(t, "own-full")
	p := message.FromProperties(headers, body)
	fields := reflect.ValueOf(*p)
	for name, want := range p.Properties() {
		field := reflect.Indirect(fields.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) }))
		switch {
		case message.IsReserved(name) == (name == "Department"):
			t.Errorf("IsReserved(%q) is wrong", name)
		case !field.IsValid() || field.Kind() == reflect.Struct:
		case field.Interface() != want:
			t.Errorf("%s is %v, want %v", name, field, want)
		}
	}
	if p.StartTime.Day() != 31 || p.ModTime.Day() != 30 || p.NewTransferID() != p.TransferID || !p.IsLast() || p.IsFolder() {
		t.Errorf("got %+v", p)
	}
}

var refusals = map[string]struct {
	says string
	kind error
}{
	"array-claims-4G":       {"ends inside its properties", message.ErrTruncated},
	"array-of-two":          {"array of three", nil},
	"bad-time":              {"StartTime must be an RFC 3339 time", nil},
	"body-altered":          {"PieceHash says", message.ErrCorrupt},
	"body-claims-256MiB":    {"0 of the body's 268435456 bytes", message.ErrTruncated},
	"body-claims-4GiB":      {"limit of 512 MiB", nil},
	"body-not-binary":       {"not a binary body", nil},
	"bytes-after-body":      {"1 bytes follow the body", message.ErrCorrupt},
	"cut-in-body":           {"4 of the body's 6 bytes", message.ErrTruncated},
	"cut-in-properties":     {"after 20 bytes", message.ErrTruncated},
	"deep-nesting":          {"deeper than 32 levels", nil},
	"empty":                 {"after 0 bytes", message.ErrTruncated},
	"extension-claims-4GiB": {"ends inside its properties", message.ErrTruncated},
	"hash-not-a-string":     {"neither a hash nor nil", nil},
	"lacks-total":           {"lacks the required TotalPieceCount", nil},
	"map-claims-4G":         {"ends inside its properties", message.ErrTruncated},
	"name-not-a-string":     {"name is not a string", nil},
	"negative-total":        {"TotalPieceCount -1", nil},
	"newer-version":         {"upgrade", nil},
	"number-as-text":        {"PieceNumber must be an integer", nil},
	"number-beyond-total":   {"PieceNumber 2 is beyond", nil},
	"number-too-wide":       {"PieceNumber must be an integer", nil},
	"number-zero":           {"count from 1", nil},
	"properties-altered":    {"properties hash to", message.ErrCorrupt},
	"properties-not-a-map":  {"not a map", nil},
	"property-twice":        {`"TargetName" twice`, nil},
	"reply-to-a-path":       {"ReplyTo must be 32", nil},
	"size-disagrees":        {"PieceSize says 5", message.ErrCorrupt},
	"string-claims-4GiB":    {"ends inside its properties", message.ErrTruncated},
	"text":                  {"not a piece file", nil},
}

func TestBadVectorsAreRefusedInLittleMemory(t *testing.T) {
	files := vectors(t, "bad")
	if len(files) != len(refusals) {
		t.Errorf("%d vectors for %d reasons", len(files), len(refusals))
	}
	for name, want := range refusals {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decode(files[name])
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), want.says) {
			t.Errorf("%s: got %v, want %q", name, err, want.says)
		}
		for _, kind := range []error{message.ErrTruncated, message.ErrCorrupt} {
			if errors.Is(err, kind) != errors.Is(want.kind, kind) {
				t.Errorf("%s: got %v, want the kind %v", name, err, want.kind)
			}
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
			t.Errorf("%s: allocated %d bytes", name, allocated)
		}
	}
}

func TestEveryPrefixIsTruncated(t *testing.T) {
	for name, file := range vectors(t, "good") {
		for size := range file {
			if _, err := decode(file[:size]); !errors.Is(err, message.ErrTruncated) {
				t.Fatalf("%d bytes of %s: got %v", size, name, err)
			}
		}
	}
}

func TestNoFlippedBitGoesUnnoticed(t *testing.T) {
	file := vectors(t, "good")["own-full"]
	want, _ := decode(file)
	for bit := range 8 * len(file) {
		damaged := bytes.Clone(file)
		damaged[bit/8] ^= 1 << (bit % 8)
		// The hash's letter case is free.
		if got, err := decode(damaged); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("bit %d: got %+v", bit, got)
		}
	}
}

// FuzzDecode also checks that a piece is judged alike after it was set aside or relayed.
func FuzzDecode(f *testing.F) {
	for _, folder := range []string{"good", "bad"} {
		for _, file := range vectors(f, folder) {
			f.Add(file)
		}
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		p, verdict := decode(file)
		if p == nil || len(file) > message.MaxPropertiesSize/16 {
			return
		}
		again, secondVerdict := decode(encode(t, p))
		if again == nil || (verdict == nil) != (secondVerdict == nil) || !bytes.Equal(again.Body, p.Body) {
			t.Fatalf("first %v, then %v", verdict, secondVerdict)
		}
	})
}
