package expression

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Template is text with expressions in ${...}. $${ stands for a plain ${.
type Template struct {
	parts []part
	tail  string
}

// part is an expression and the text in front of it.
type part struct {
	text string
	*program
}

// CompileTemplate compiles a template, and evaluates what does not depend on a file.
func CompileTemplate(text string) (*Template, error) {
	t := &Template{}
	for {
		before, rest, found := strings.Cut(text, "${")
		t.tail += before
		if !found {
			return t, nil
		}
		if strings.HasSuffix(before, "$") {
			t.tail += "{"
			text = rest
			continue
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, fmt.Errorf("${%s lacks its closing brace or quote", rest)
		}
		if err := t.add(rest[:end]); err != nil {
			return nil, err
		}
		text = rest[end+1:]
	}
}

func (t *Template) add(source string) error {
	compiled, err := compile(source)
	if err != nil {
		return err
	}
	if compiled.constant {
		text, err := compiled.render(Env{}.scope())
		t.tail += text
		return err
	}
	if result := compiled.code.Node().Type(); !printable(result) {
		return compiled.explain(errNotText)
	}
	t.parts = append(t.parts, part{t.tail, compiled})
	t.tail = ""
	return nil
}

// Constant returns the template's text, if that is the same for every file.
func (t *Template) Constant() (string, bool) {
	if len(t.parts) > 0 {
		return "", false
	}
	return t.tail, true
}

// Render fills the template in. Values are never read as templates again.
func (t *Template) Render(env Env) (string, error) {
	if text, constant := t.Constant(); constant {
		return text, nil
	}
	var result strings.Builder
	scope := env.scope()
	for _, part := range t.parts {
		value, err := part.render(scope)
		if err != nil {
			return "", err
		}
		result.WriteString(part.text + value)
	}
	return result.String() + t.tail, nil
}

func (p *program) render(scope map[string]any) (string, error) {
	value, err := p.run(scope)
	if err != nil {
		return "", err
	}
	text, err := asText(value)
	if err != nil {
		return "", p.explain(err)
	}
	return text, nil
}

var errNotText = errors.New("the result is not text, a number or a time")

func asText(value any) (string, error) {
	switch value := value.(type) {
	case nil:
		return "", errors.New(`there is no value: give a default, as in properties.x ?? "none"`)
	case []byte:
		return string(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	}
	if !printable(reflect.TypeOf(value)) {
		return "", errNotText
	}
	return fmt.Sprint(value), nil
}

func printable(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Map, reflect.Slice, reflect.Func, reflect.Pointer:
		return false
	case reflect.Struct:
		return t == reflect.TypeFor[time.Time]()
	}
	return true
}

// closingBrace returns the index of the brace that ends an expression, or -1.
func closingBrace(text string) int {
	depth := 0
	quote := byte(0)
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}
