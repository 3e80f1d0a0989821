package step_test

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/receive/step"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

var discard = slog.New(slog.DiscardHandler)

// land runs one file through some steps. It returns the outcome, which is empty if the file
// is postponed, and the path that the file has if it has landed.
func land(t *testing.T, o step.Options, template message.Piece, body string) (outcome aggregator.Outcome, path string) {
	t.Helper()
	chain, err := step.Chain(o, discard)
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	a, err := aggregator.Open(root, aggregator.Options{Prepare: chain, Report: func(o aggregator.Outcome) { outcome = o }})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	template.TransferID = "id"
	if template.TargetName == "" {
		template.TargetName = "pay.txt"
	}
	if err := errors.Join(a.Add(message.Single(template, []byte(body))), a.Land(t.Context())); err != nil {
		t.Fatal(err)
	}
	return outcome, filepath.Join(root, outcome.Name)
}

func TestStepsRunInTheirOrder(t *testing.T) {
	suffix := func(text string) step.Step {
		return func(_ context.Context, f *aggregator.File) error {
			f.Name += text
			return nil
		}
	}
	o := step.Options{
		EventChecksum: "md5", TargetEncoding: "UTF-8", TargetNewline: "lf",
		Convert: suffix(".converted"), Name: "in/${targetName}", Script: suffix(".scripted"), Permissions: "0440",
	}
	outcome, path := land(t, o, message.Piece{SourceEncoding: "ISO-8859-1"}, "caf\xe9\r\n")
	info, err := os.Stat(path)
	if err != nil || outcome.Name != "in/pay.txt.converted.scripted" || info.Mode() != 0o440 || testtool.ReadFile(t, path) != "café\n" {
		t.Fatalf("the outcome is %+v, and the file %v (%v)", outcome, info, err)
	}
	// The checksum is the source's, from before the conversion.
	if want := fmt.Sprintf("%x", md5.Sum([]byte("caf\xe9\r\n"))); outcome.Details[step.DetailChecksum] != want {
		t.Errorf("the details are %v, want the checksum %s", outcome.Details, want)
	}
}

func TestAFileWithoutAnEncodingIsNotConverted(t *testing.T) {
	outcome, path := land(t, step.Options{TargetNewline: "lf"}, message.Piece{}, "\x00\r\n")
	if testtool.ReadFile(t, path) != "\x00\r\n" || outcome.Details[step.DetailNotConverted] == "" {
		t.Errorf("the outcome is %+v", outcome)
	}
}

func TestAFolderPassesNoStep(t *testing.T) {
	if outcome, _ := land(t, step.Options{Name: "other"}, message.Piece{TargetName: "empty/"}, ""); outcome.Name != "empty" {
		t.Errorf("the outcome is %+v", outcome)
	}
}

func TestTheSourcesModeAndOwnerAreKeptWithoutSetuid(t *testing.T) {
	o := step.Options{Permissions: step.FromSource, Owner: step.FromSource, Group: step.FromSource}
	chain, err := step.Chain(o, discard)
	f := &aggregator.File{Properties: &message.Piece{TargetName: "f", Permissions: "4750", Owner: "1234", Group: "no such group"}}
	if err := errors.Join(err, chain(t.Context(), f)); err != nil {
		t.Fatal(err)
	}
	if *f.Mode != fs.FileMode(0o750) || *f.Owner != 1234 || f.Group != nil {
		t.Errorf("the file is %+v", f)
	}
}

func TestAFaultRefusesTheFileAndAnyOtherErrorPostponesIt(t *testing.T) {
	outage := func(context.Context, *aggregator.File) error { return errors.New("not now") }
	for name, c := range map[string]struct {
		options step.Options
		want    fault.Code
	}{
		"text":      {step.Options{TargetEncoding: "ISO-8859-1"}, fault.ConversionFailed},
		"no name":   {step.Options{Name: "${targetName}/"}, fault.ExpressionFailed},
		"bad name":  {step.Options{Name: "../${targetName}"}, fault.BadName},
		"mode":      {step.Options{Permissions: "${targetName}"}, fault.ExpressionFailed},
		"an outage": {step.Options{Script: outage}, ""},
	} {
		outcome, _ := land(t, c.options, message.Piece{SourceEncoding: "UTF-8"}, "5 €")
		if outcome.ReasonCode != string(c.want) || outcome.Kind == aggregator.Landed {
			t.Errorf("%s: the outcome is %+v, want the code %q", name, outcome, c.want)
		}
	}
}

func TestAllBadOptionsAreReportedAtOnce(t *testing.T) {
	_, err := step.Chain(step.Options{EventChecksum: "sum9", Name: "${", Permissions: "0999", Owner: "no such user"}, discard)
	for _, value := range []string{"sum9", "${", "0999", "no such user"} {
		if err == nil || !strings.Contains(err.Error(), value) {
			t.Errorf("%v does not name %q", err, value)
		}
	}
	if chain, err := step.Chain(step.Options{}, discard); chain != nil || err != nil {
		t.Errorf("no options gave a step, or the error %v", err)
	}
}
