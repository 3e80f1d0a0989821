// Package route gives each file its target name, its properties and its queues, by the
// user's expressions.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
	"github.com/piecewise-mft/piecewise/message"
)

// Rule sends the files for which When holds to its own queues.
type Rule struct {
	When string // empty for every file
	// To is empty for the default queues.
	To []string
	// Priority has the files sent before those with a lower one.
	Priority int
}

// Assignment gives a name the value of a template.
type Assignment struct{ Name, Template string }

// Options are what a Router is made from.
type Options struct {
	// Rules are tried in order. One of them IsDefault.
	Rules []Rule
	// Set changes fields of fileInfo, and Properties adds properties to the pieces.
	Set, Properties        []Assignment
	SourceHost, TargetHost string
}

// Router is safe for concurrent use.
type Router struct {
	options         Options
	conditions      []*expression.Condition // one for each rule; nil for every file
	set, properties []assignment
}

type assignment struct {
	name     string
	template *expression.Template
}

// New compiles the expressions.
func New(options Options) (r *Router, err error) {
	r = &Router{options: options, conditions: make([]*expression.Condition, len(options.Rules))}
	for i, rule := range options.Rules {
		if rule.When == "" {
			continue
		}
		if r.conditions[i], err = expression.CompileCondition(rule.When); err != nil {
			return nil, option.Blame("when", rule.When, err)
		}
	}
	if r.set, err = compileAll("set", options.Set, CheckField); err != nil {
		return nil, err
	}
	r.properties, err = compileAll("property", options.Properties, CheckProperty)
	return r, err
}

func compileAll(key string, given []Assignment, checkName func(string) error) ([]assignment, error) {
	compiled := make([]assignment, len(given))
	for i, a := range given {
		template, err := expression.CompileTemplate(a.Template)
		if err := cmp.Or(checkName(a.Name), err); err != nil {
			return nil, option.Blame(key, a.Template, err)
		}
		compiled[i] = assignment{a.Name, template}
	}
	return compiled, nil
}

// TemplatesOf returns the templates that set a field of fileInfo, given in lower case.
func (r *Router) TemplatesOf(field string) (templates []string) {
	for _, a := range r.options.Set {
		if strings.HasSuffix(strings.ToLower(a.Name), field) {
			templates = append(templates, a.Template)
		}
	}
	return templates
}

// Routing is what the expressions have made of one file.
type Routing struct {
	Info expression.FileInfo
	// Template has the properties of its pieces, but for those that are new in each transfer.
	Template message.Piece
	// Rule is the first that holds, with the default queues if it names none.
	Rule
}

// Route evaluates the expressions for a file. Its errors are faults.
func (r *Router) Route(f source.File, info expression.FileInfo) (Routing, error) {
	env := expression.Env{FileInfo: info, TargetName: f.TargetName, SourceHost: r.options.SourceHost, Properties: map[string]any{}}
	if !f.IsFolder() {
		if err := r.assign(&env); err != nil {
			return Routing{}, fault.Mark(fault.ExpressionFailed, err)
		}
	}
	if _, err := targetname.Clean(env.TargetName); err != nil {
		return Routing{}, fault.Mark(fault.BadName, err)
	}
	result := Routing{
		Info:     env.FileInfo,
		Template: message.Piece{TargetName: env.TargetName, Extra: env.Properties, SourceHost: r.options.SourceHost, TargetHostSystem: r.options.TargetHost},
	}
	err := fileinfo.Put(&result.Template, env.FileInfo)
	if err == nil {
		result.Rule, err = r.ruleFor(env)
	}
	if len(result.To) == 0 {
		result.To = r.defaultQueues()
	}
	return result, fault.Mark(fault.ExpressionFailed, err)
}

func (r *Router) ruleFor(env expression.Env) (Rule, error) {
	for i, condition := range r.conditions {
		if condition == nil {
			return r.options.Rules[i], nil
		}
		holds, err := condition.Holds(env)
		if err != nil {
			return Rule{}, fmt.Errorf("its route: %w", err)
		}
		if holds {
			return r.options.Rules[i], nil
		}
	}
	return Rule{}, errors.New("no route takes it")
}

// defaultQueues are those of the first rule that takes every file and names some.
func (r *Router) defaultQueues() []string {
	return r.options.Rules[slices.IndexFunc(r.options.Rules, Rule.IsDefault)].To
}

// IsDefault reports whether a rule names the queues of the files that no other does.
func (r Rule) IsDefault() bool { return r.When == "" && len(r.To) > 0 }

// HasPriorities reports whether some files are to go before others.
func (r *Router) HasPriorities() bool {
	return slices.ContainsFunc(r.options.Rules, func(rule Rule) bool { return rule.Priority != 0 })
}

func (r *Router) assign(env *expression.Env) error {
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

// CheckField refuses a field of fileInfo that cannot be set.
func CheckField(name string) error {
	if !expression.Settable(name) {
		return errors.New("the fields that can be set are filename, file, lastModifiedTime, permissions, owner and group")
	}
	return nil
}

// CheckProperty refuses a name that is not the user's to give.
func CheckProperty(name string) error {
	// RabbitMQ routes by CC and BCC, and reads names that start with x-.
	if message.IsReserved(name) || name == "CC" || name == "BCC" || strings.HasPrefix(name, "x-") || len(name) > 128 {
		return fmt.Errorf("the name %.140s is reserved, or longer than 128 bytes: choose another", name)
	}
	return nil
}
