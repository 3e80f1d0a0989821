package step

import (
	"context"
	"fmt"
	"log/slog"
	"os/user"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/aggregator"
)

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

func accountStep(a accounts, name string, log *slog.Logger) (Step, error) {
	var fixed *int
	var err error
	if !strings.EqualFold(name, FromSource) {
		fixed, err = a.id(name)
	}
	return func(_ context.Context, f *aggregator.File) (err error) {
		atSource, field := a.of(f)
		*field = fixed
		if fixed == nil && atSource != "" {
			if *field, err = a.id(atSource); err != nil {
				log.Warn(fmt.Sprintf("%s does not keep its %s %.100q: %v", f.Name, a.kind, atSource, err))
			}
		}
		return nil
	}, err
}
