// Package expression evaluates what users write in settings: conditions,
// templates, sizes, rates and modes. The language is expr-lang's, and the
// spellings of StreamSets are translated into it.
//
// Compiled conditions and templates are safe for concurrent use.
package expression

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

// Env is what an expression can read.
type Env struct {
	FileInfo   FileInfo
	TargetName string
	SourceHost string
	// Partner is empty, except on a receiver that has one for the file.
	Partner    string
	TransferID string
	Properties map[string]any
}

func (e Env) variables() map[string]any {
	return map[string]any{
		"fileInfo":   e.FileInfo.view(),
		"targetName": e.TargetName,
		"sourceHost": e.SourceHost,
		"partner":    e.Partner,
		"transferId": e.TransferID,
		"properties": e.Properties,
	}
}

func (e Env) scope() map[string]any {
	scope := maps.Clone(library())
	maps.Copy(scope, e.variables())
	return scope
}

// Condition is an expression that is true or false of a file.
type Condition struct{ *program }

// CompileCondition compiles a condition, bare or inside ${...}.
func CompileCondition(text string) (*Condition, error) {
	source := strings.TrimSpace(text)
	if inner, wrapped := strings.CutPrefix(source, "${"); wrapped {
		end := closingBrace(inner)
		if end < 0 || end != len(inner)-1 {
			return nil, errors.New("a condition is one expression: put all of it inside one ${...}, or leave the braces out")
		}
		source = inner[:end]
	}
	compiled, err := compile(source, expr.AsBool())
	if err != nil {
		return nil, err
	}
	return &Condition{compiled}, nil
}

// Holds reports whether the condition is true in env.
func (c *Condition) Holds(env Env) (bool, error) {
	value, err := c.run(env.scope())
	return value == true, err
}

// program is one compiled expression.
type program struct {
	source   string
	code     *vm.Program
	constant bool // it reads neither the file nor the clock
}

func compile(source string, options ...expr.Option) (*program, error) {
	p := &program{source: strings.TrimSpace(source)}
	if p.source == "" {
		return nil, errors.New("the expression is empty")
	}
	translated, err := translate(p.source)
	if err != nil {
		return nil, p.explain(err)
	}
	var inspection inspector
	p.code, err = expr.Compile(translated, append(options, expr.Env(Env{}.scope()), expr.Patch(&inspection))...)
	if err == nil {
		err = inspection.err
	}
	if err != nil {
		return nil, p.explain(err)
	}
	p.constant = !inspection.varies
	return p, nil
}

func (p *program) run(scope map[string]any) (any, error) {
	value, err := expr.Run(p.code, scope)
	if err != nil {
		return nil, p.explain(err)
	}
	return value, nil
}

// explain quotes the user's own text, since expr's excerpt shows the translated one.
func (p *program) explain(err error) error {
	reason := err.Error()
	if located, ok := errors.AsType[*file.Error](err); ok {
		reason = located.Message
	}
	if _, field, found := strings.Cut(reason, "fileInfoView has no field "); found {
		reason = fmt.Sprintf("fileInfo has no field %s: use %s", field, fieldNames)
	} else if strings.HasPrefix(reason, "unknown name ") {
		reason += ": use fileInfo, targetName, sourceHost, transferId, properties or a function, and put text in quotes"
	}
	return fmt.Errorf("in ${%s}: %s", p.source, reason)
}
