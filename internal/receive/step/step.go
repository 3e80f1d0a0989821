// Package step has the things that a receiver can do to a verified file before it lands.
// The steps that need a large library are in packages of their own.
package step

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/internal/text/textconv"
)

// Step does one thing to a file. A fault refuses the file, and any other error postpones it.
type Step func(context.Context, *aggregator.File) error

// The details that steps give a file.
const (
	// DetailChecksum and DetailAlgorithm replace those fields of its event.
	DetailChecksum  = "checksum"
	DetailAlgorithm = "checksumAlgorithm"
	// DetailNotConverted says why it has landed as it was, though a conversion was asked for.
	DetailNotConverted = "notConverted"
)

// FromSource stands for the permissions, owner or group of the source.
const FromSource = "source"

// Options pick the steps, which run in this order. Each text is the flag of the receive
// command that has its name.
type Options struct {
	EventChecksum                 string
	TargetEncoding, TargetNewline string
	Convert                       Step
	Name                          string
	Script                        Step
	Permissions, Owner, Group     string
}

// Chain returns one step that does all that the options ask for. It leaves folders alone.
// If they ask for nothing, the step is nil.
func Chain(o Options, log *slog.Logger) (Step, error) {
	var steps []Step
	var failures []error
	add := func(key, value string, build func(value string) (Step, error)) {
		if value == "" {
			return
		}
		built, err := build(value)
		if err != nil {
			failures = append(failures, option.Blame(key, value, err))
		}
		steps = append(steps, built)
	}
	add("event-checksum", o.EventChecksum, checksumStep)
	text := textconv.Target{Encoding: o.TargetEncoding, Newline: o.TargetNewline}
	failures = append(failures, text.Validate())
	steps = append(steps, textStep(text), o.Convert)
	add("name", o.Name, nameStep)
	steps = append(steps, o.Script)
	add("permissions", o.Permissions, modeStep)
	add("owner", o.Owner, func(name string) (Step, error) { return accountStep(owners, name, log) })
	add("group", o.Group, func(name string) (Step, error) { return accountStep(groups, name, log) })
	steps = slices.DeleteFunc(steps, func(s Step) bool { return s == nil })
	if err := errors.Join(failures...); err != nil || len(steps) == 0 {
		return nil, err
	}
	return func(ctx context.Context, f *aggregator.File) error {
		if f.Properties.IsFolder() {
			return nil
		}
		for _, step := range steps {
			if err := step(ctx, f); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func checksumStep(name string) (Step, error) {
	algorithm, err := checksum.Parse(name)
	return func(_ context.Context, f *aggregator.File) error {
		if f.Properties.ChecksumAlgorithm == string(algorithm) {
			return nil
		}
		content, err := f.Open()
		if err != nil {
			return err
		}
		defer content.Close()
		f.Details[DetailAlgorithm] = string(algorithm)
		f.Details[DetailChecksum], err = algorithm.Of(content)
		return err
	}, err
}

// textStep returns nil if there is nothing to convert.
func textStep(target textconv.Target) Step {
	if target == (textconv.Target{}) {
		return nil
	}
	return func(_ context.Context, f *aggregator.File) error {
		if !target.Applies(f.Properties) {
			f.Details[DetailNotConverted] = "its sender named no encoding, so it may not be text: send it with " + optionname.Of("encoding")
			return nil
		}
		return f.Rewrite(func(dst io.Writer, src io.Reader) error { return textconv.Convert(dst, src, f.Properties, target) })
	}
}

// Env returns what expressions can read of a file.
func Env(f *aggregator.File) expression.Env {
	env := fileinfo.Env(f.Properties)
	env.Partner = f.Partner
	return env
}

func nameStep(text string) (Step, error) {
	template, err := expression.CompileTemplate(text)
	return func(_ context.Context, f *aggregator.File) (err error) {
		env := Env(f)
		env.TargetName = f.Name
		if f.Name, err = template.Render(env); err == nil && strings.HasSuffix(f.Name, "/") {
			err = fmt.Errorf("%q names no file", f.Name)
		}
		if err != nil {
			return fault.Errorf(fault.ExpressionFailed, "%s: %w", optionname.Of("name"), err)
		}
		return nil
	}, err
}

// CompileMode compiles FromSource, a mode, or a template that gives one.
func CompileMode(text string) (*expression.Template, error) {
	if text == FromSource {
		text = "${fileInfo.permissions}"
	}
	template, err := expression.CompileTemplate(text)
	if err != nil {
		return nil, err
	}
	if mode, isConstant := template.Constant(); isConstant {
		_, err = expression.ParseMode(mode)
	}
	return template, err
}

func modeStep(text string) (Step, error) {
	template, err := CompileMode(text)
	return func(_ context.Context, f *aggregator.File) error {
		env := Env(f)
		// A source's setuid and setgid bits are dropped, not held against it.
		if bits, err := strconv.ParseUint(env.FileInfo.Permissions, 8, 32); err == nil {
			env.FileInfo.Permissions = fmt.Sprintf("%04o", bits&0o777)
		}
		spelled, err := template.Render(env)
		if err == nil && spelled != "" {
			mode, failure := expression.ParseMode(spelled)
			f.Mode = &mode
			err = failure
		}
		if err != nil {
			return fault.Errorf(fault.ExpressionFailed, "%s: %w", optionname.Of("permissions"), err)
		}
		return nil
	}, err
}
