package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/user"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/receive/step/avroparquet"
	"github.com/piecewise-mft/piecewise/internal/receive/step/script"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/internal/text/textconv"
)

// These details of a file replace fields of its event.
const (
	detailChecksum  = "checksum"
	detailAlgorithm = "checksumAlgorithm"
)

// detailNotConverted says why a file has landed as it was, though a conversion was asked for.
const detailNotConverted = "notConverted"

func isLandingDetail(name string) bool { return name == detailChecksum || name == detailAlgorithm }

// step does one thing to a verified file before it lands.
type step func(context.Context, *aggregator.File) error

// stepsOf returns the steps that the settings ask for, in their order.
func stepsOf(settings *config.Receiver, r *reporter) (steps []step, err error) {
	add := func(key, value string, build func(value string) (step, error)) {
		if value == "" || err != nil {
			return
		}
		built, failure := build(value)
		if failure != nil {
			err = &config.Error{Key: key, Value: value, Err: failure}
		}
		steps = append(steps, built)
	}
	add("event-checksum", settings.EventChecksum, checksumStep)
	if target := (textconv.Target{Encoding: settings.TargetEncoding, Newline: settings.TargetNewline}); target != (textconv.Target{}) {
		steps = append(steps, textStep(target))
	}
	if settings.ToParquet {
		steps = append(steps, toParquet)
	}
	add("name", settings.Name, nameStep)
	add("script", settings.Script, func(file string) (step, error) { return scriptStep(file, settings.ScriptTimeout) })
	add("permissions", settings.Permissions, modeStep)
	add("owner", settings.Owner, func(name string) (step, error) { return accountStep(owners, name, r) })
	add("group", settings.Group, func(name string) (step, error) { return accountStep(groups, name, r) })
	return steps, err
}

// refuseIfFault has the aggregator refuse a file for its own fault.
func refuseIfFault(err error) error {
	if fault.Is(err) {
		return aggregator.Refuse(err)
	}
	return err
}

func checksumStep(name string) (step, error) {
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
		f.Details[detailAlgorithm] = string(algorithm)
		f.Details[detailChecksum], err = algorithm.Of(content)
		return err
	}, err
}

func textStep(target textconv.Target) step {
	return func(_ context.Context, f *aggregator.File) error {
		if !target.Applies(f.Properties) {
			f.Details[detailNotConverted] = "its sender named no encoding, so it may not be text: send it with --encoding"
			return nil
		}
		err := f.Rewrite(func(dst io.Writer, src io.Reader) error { return textconv.Convert(dst, src, f.Properties, target) })
		return refuseIfFault(err)
	}
}

func toParquet(_ context.Context, f *aggregator.File) error {
	content, err := f.Open()
	if err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(content, 4))
	if err := errors.Join(err, content.Close()); err != nil || !avroparquet.IsAvro(head) {
		return err
	}
	if extension := path.Ext(f.Name); strings.EqualFold(extension, ".avro") {
		f.Name = strings.TrimSuffix(f.Name, extension)
	}
	f.Name += ".parquet"
	return refuseIfFault(f.Rewrite(avroparquet.Convert))
}

func nameStep(text string) (step, error) {
	template, err := expression.CompileTemplate(text)
	return func(_ context.Context, f *aggregator.File) (err error) {
		env := fileinfo.Env(f.Properties)
		env.TargetName = f.Name
		if f.Name, err = template.Render(env); err == nil && strings.HasSuffix(f.Name, "/") {
			err = fmt.Errorf("%q names no file", f.Name)
		}
		if err != nil {
			return aggregator.Refuse(fmt.Errorf("--name: %w", err))
		}
		return nil
	}, err
}

func scriptStep(file string, limit time.Duration) (step, error) {
	compiled, err := script.Compile(file)
	return func(ctx context.Context, f *aggregator.File) error {
		err := f.Rewrite(func(dst io.Writer, src io.Reader) error {
			input := script.Input{Content: src, FileInfo: fileinfo.Get(f.Properties), Name: f.Name, Records: dst, Limit: limit}
			result, err := compiled.Run(ctx, input)
			f.Name = result.Name
			if err == nil && !result.Emitted {
				return aggregator.ErrUnchanged
			}
			return err
		})
		return refuseIfFault(err)
	}, err
}

func modeStep(text string) (step, error) {
	if text == config.FromSource {
		text = "${fileInfo.permissions}"
	}
	template, err := expression.CompileTemplate(text)
	return func(_ context.Context, f *aggregator.File) error {
		env := fileinfo.Env(f.Properties)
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
			return aggregator.Refuse(fmt.Errorf("--permissions: %w", err))
		}
		return nil
	}, err
}

// accounts are this host's users, or its groups.
type accounts struct {
	kind   string
	lookUp func(name string) (id string, err error)
	of     func(*aggregator.File) (atSource string, field **int)
}

var owners = accounts{
	kind: "user",
	lookUp: func(name string) (string, error) {
		found, err := user.Lookup(name)
		if err != nil {
			return "", err
		}
		return found.Uid, nil
	},
	of: func(f *aggregator.File) (string, **int) { return f.Properties.Owner, &f.Owner },
}

var groups = accounts{
	kind: "group",
	lookUp: func(name string) (string, error) {
		found, err := user.LookupGroup(name)
		if err != nil {
			return "", err
		}
		return found.Gid, nil
	},
	of: func(f *aggregator.File) (string, **int) { return f.Properties.Group, &f.Group },
}

func (a accounts) id(name string) (*int, error) {
	if found, err := a.lookUp(name); err == nil {
		name = found
	}
	id, err := strconv.ParseUint(name, 10, 31)
	if err != nil {
		return nil, fmt.Errorf("this host has no such %s", a.kind)
	}
	return new(int(id)), nil
}

func accountStep(a accounts, name string, r *reporter) (step, error) {
	var fixed *int
	var err error
	if !strings.EqualFold(name, config.FromSource) {
		fixed, err = a.id(name)
	}
	return func(_ context.Context, f *aggregator.File) (err error) {
		atSource, field := a.of(f)
		*field = fixed
		if fixed == nil && atSource != "" {
			if *field, err = a.id(atSource); err != nil {
				r.warn("%s does not keep its %s %.100q: %v", f.Name, a.kind, atSource, err)
			}
		}
		return nil
	}, err
}
