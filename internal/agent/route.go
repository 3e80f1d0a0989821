package agent

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// lane is one of a sender's queues.
type lane struct {
	queue     queue.Queue
	identity  string // the same from any working directory
	publisher queue.Publisher
	// emptySince is when the queue was first seen empty, in a row of such looks.
	emptySince time.Time
	// wasEmpty says that it was empty before this run sent anything.
	wasEmpty bool
	// mayHaveAbandoned says that the state is worth a look for transfers that its receiver is to drop.
	mayHaveAbandoned atomic.Bool
	// landedUpTo is the latest StartTime that a receipt has come for, in Unix nanoseconds.
	landedUpTo atomic.Int64
	// last says which transfer the next one follows.
	last provenance.Facts
}

func (l *lane) open(ctx context.Context) (queue.Publisher, error) {
	if l.publisher == nil {
		publisher, err := l.queue.Publisher(ctx)
		if err != nil {
			return nil, queueError{err}
		}
		l.publisher = publisher
	}
	return l.publisher, nil
}

type route struct {
	when  *expression.Condition // nil for every file
	lanes []*lane
}

type assignment struct {
	name     string
	template *expression.Template
}

// router decides each file's queues and properties.
type router struct {
	routes          []route
	lanes           []*lane
	set, properties []assignment
	base            message.Piece
	renamings       []string // the templates that set filename
	setsPermissions bool
	claims          *claims // nil if names need no watching
}

func newRouter(settings *config.Sender, options queue.Options) (r *router, err error) {
	r = &router{base: message.Piece{TargetHostSystem: settings.TargetHost}}
	for _, given := range append(slices.Clip(settings.Routes), config.Route{To: settings.To}) {
		var compiled route
		if given.When != "" {
			if compiled.when, err = expression.CompileCondition(given.When); err != nil {
				return nil, err
			}
		}
		for _, address := range given.To {
			l, err := r.laneTo(address, options)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(compiled.lanes, l) {
				compiled.lanes = append(compiled.lanes, l)
			}
		}
		r.routes = append(r.routes, compiled)
	}
	if r.set, err = compileAll(settings.Set); err != nil {
		return nil, err
	}
	for _, a := range settings.Set {
		r.setsPermissions = r.setsPermissions || strings.HasSuffix(strings.ToLower(a.Name), "permissions")
		if strings.HasSuffix(strings.ToLower(a.Name), "filename") {
			r.renamings = append(r.renamings, a.Template)
		}
	}
	r.properties, err = compileAll(settings.Properties)
	return r, err
}

func (r *router) laneTo(address string, options queue.Options) (*lane, error) {
	q, err := OpenQueue(address, options)
	if err != nil {
		return nil, err
	}
	identity := identityOf(q)
	if r.lane(identity) == nil {
		r.lanes = append(r.lanes, &lane{queue: q, identity: identity})
	}
	return r.lane(identity), nil
}

func (r *router) lane(identity string) *lane {
	for _, l := range r.lanes {
		if l.identity == identity {
			return l
		}
	}
	return nil
}

// openAll creates the queues that are missing, as their receipts need.
func (r *router) openAll(ctx context.Context) error {
	for _, l := range r.lanes {
		if _, err := l.open(ctx); err != nil {
			return err
		}
	}
	return nil
}

func compileAll(given []config.Assignment) ([]assignment, error) {
	compiled := make([]assignment, len(given))
	for i, a := range given {
		template, err := expression.CompileTemplate(a.Template)
		if err != nil {
			return nil, err
		}
		compiled[i] = assignment{a.Name, template}
	}
	return compiled, nil
}

// routing is what the expressions made of one file.
type routing struct {
	info     expression.FileInfo
	template message.Piece // without what is new for each transfer
	lanes    []*lane
}

func (r *router) route(f source.File, info expression.FileInfo) (routing, error) {
	env := expression.Env{FileInfo: info, TargetName: f.TargetName, SourceHost: r.base.SourceHost, Properties: map[string]any{}}
	if !f.IsFolder() {
		if err := r.assign(&env); err != nil {
			return routing{}, err
		}
	}
	result := routing{info: env.FileInfo, template: r.base}
	result.template.TargetName = env.TargetName
	result.template.Extra = env.Properties
	if _, err := targetname.Clean(env.TargetName); err != nil {
		return result, err
	}
	if err := fileinfo.Put(&result.template, env.FileInfo); err != nil {
		return result, err
	}
	for _, candidate := range r.routes {
		holds := candidate.when == nil
		if !holds {
			var err error
			if holds, err = candidate.when.Holds(env); err != nil {
				return result, fmt.Errorf("its route: %w", err)
			}
		}
		if holds {
			result.lanes = candidate.lanes
			break
		}
	}
	return result, nil
}

func (r *router) assign(env *expression.Env) error {
	filename := env.FileInfo.Filename
	for _, a := range r.set {
		value, err := a.template.Render(*env)
		if err == nil {
			err = env.FileInfo.Set(a.name, value)
		}
		if err != nil {
			return fmt.Errorf("setting %s: %w", a.name, err)
		}
	}
	if renamed := env.FileInfo.Filename; renamed != filename {
		if renamed == "" || strings.HasSuffix(renamed, "/") {
			return errors.New("setting filename gave no name")
		}
		folder, _ := path.Split(env.TargetName)
		env.TargetName = folder + renamed
	}
	for _, a := range r.properties {
		value, err := a.template.Render(*env)
		if err != nil {
			return fmt.Errorf("the property %s: %w", a.name, err)
		}
		env.Properties[a.name] = value
	}
	return nil
}
