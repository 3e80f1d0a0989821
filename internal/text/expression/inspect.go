package expression

import (
	"cmp"
	"time"

	"github.com/expr-lang/expr/ast"
)

// inspector finds at compile time the faults that would otherwise wait for the
// first file, and notes whether an expression's value can vary.
type inspector struct {
	err    error
	varies bool
}

// literalChecks holds, by function and then by position, the check of an
// argument that is written as a literal.
var literalChecks = map[string]map[int]func(string) error{
	"regexReplace": {1: keepRegex},
	"regexCapture": {1: keepRegex},
	"formatDate":   {1: checkDatePattern},
	"parseDate":    {1: checkDatePattern},
	"timezone":     {0: keepZone},

	"str_replaceAll":               {1: keepRegex},
	"str_regExCapture":             {1: keepRegex},
	"str_matches":                  {1: keepAnchoredRegex},
	"time_extractStringFromDate":   {1: checkDatePattern},
	"time_extractDateFromString":   {1: checkDatePattern},
	"time_extractStringFromDateTZ": {1: keepZone, 2: checkDatePattern},
}

func (i *inspector) Visit(node *ast.Node) {
	switch node := (*node).(type) {
	case *ast.IdentifierNode:
		_, isVariable := Env{}.variables()[node.Value]
		_, readsClock := clockFunctions[node.Value]
		i.varies = i.varies || isVariable || readsClock || node.Value == "$env"
	case *ast.BuiltinNode:
		i.varies = i.varies || node.Name == "now"
		i.checkLiterals(node.Name, node.Arguments)
	case *ast.CallNode:
		if callee, ok := node.Callee.(*ast.IdentifierNode); ok {
			i.checkLiterals(callee.Value, node.Arguments)
			i.checkGroup(callee.Value, node.Arguments)
		}
	}
}

func (i *inspector) checkLiterals(function string, arguments []ast.Node) {
	for position, argument := range arguments {
		literal, isLiteral := argument.(*ast.StringNode)
		if check := literalChecks[function][position]; check != nil && isLiteral {
			i.err = cmp.Or(i.err, check(literal.Value))
		}
	}
}

// checkGroup refuses a reference to a group that a literal regex does not have.
func (i *inspector) checkGroup(function string, arguments []ast.Node) {
	if len(arguments) != 3 {
		return
	}
	pattern, isLiteral := arguments[1].(*ast.StringNode)
	if !isLiteral {
		return
	}
	var err error
	switch last := arguments[2].(type) {
	case *ast.IntegerNode:
		if function == "regexCapture" || function == "str_regExCapture" {
			_, err = regexCapture("", pattern.Value, last.Value)
		}
	case *ast.StringNode:
		if function == "regexReplace" || function == "str_replaceAll" {
			_, err = regexReplace("", pattern.Value, last.Value)
		}
	}
	i.err = cmp.Or(i.err, err)
}

func checkDatePattern(pattern string) error {
	_, err := formatDate(time.Time{}, pattern)
	return err
}

func keepAnchoredRegex(pattern string) error {
	if err := keepRegex(pattern); err != nil { // so that an error quotes the user's own text
		return err
	}
	return keepRegex(anchored(pattern))
}
