package route

import (
	"errors"
	"path"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

func routeOf(t *testing.T, options Options, name string, size int64) (Routing, error) {
	t.Helper()
	options.Rules = append(options.Rules, Rule{To: []string{"default"}})
	r, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return r.Route(source.File{TargetName: name}, expression.FileInfo{Filename: path.Base(name), Size: size})
}

func TestTheFirstRuleThatHoldsPicksTheQueue(t *testing.T) {
	options := Options{Rules: []Rule{{When: "fileInfo.size < 10", To: []string{"small"}}, {When: "fileInfo.size < 100", To: []string{"medium"}}}}
	for size, want := range map[int64]string{1: "small", 10: "medium", 100: "default"} {
		if got, err := routeOf(t, options, "f", size); err != nil || got.To[0] != want {
			t.Errorf("%d bytes go to %v, %v", size, got.To, err)
		}
	}
}

func TestARenamedFileStaysInItsFolder(t *testing.T) {
	got, err := routeOf(t, Options{
		Set:        []Assignment{{"filename", "${fileInfo.filename}.done"}},
		Properties: []Assignment{{"Name", "${fileInfo.filename}"}},
	}, "in/f", 1)
	if err != nil || got.Template.TargetName != "in/f.done" || got.Template.Extra["Name"] != "f.done" {
		t.Errorf("got %+v, %v", got.Template, err)
	}
	if _, err := routeOf(t, Options{Set: []Assignment{{"filename", ".piecewise"}}}, "f", 1); fault.CodeOf(err) != fault.BadName {
		t.Errorf("a reserved name gives %v", err)
	}
}

func TestAReservedPropertyIsRefused(t *testing.T) {
	_, err := New(Options{Properties: []Assignment{{"Checksum", "0"}}})
	if rejected, is := errors.AsType[*option.Error](err); !is || rejected.Key != "property" {
		t.Errorf("got %v", err)
	}
}

func TestOneNameGoesToOneFileInEachQueue(t *testing.T) {
	claims := NewClaims()
	a := source.File{Object: store.Object{Key: "a"}}
	b := source.File{Object: store.Object{Key: "b"}}
	if err := errors.Join(claims.Claim(a, "name", "q"), claims.Claim(a, "name", "q"), claims.Claim(b, "name", "other")); err != nil {
		t.Fatal(err)
	}
	if err := claims.Claim(b, "name", "q"); fault.CodeOf(err) != fault.NameTaken {
		t.Errorf("a second file gives %v", err)
	}
}
