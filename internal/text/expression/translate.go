package expression

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

const quotedText = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`"

// token matches whatever translate may change, and the quoted text and member
// names inside which nothing else counts.
var token = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)` + quotedText +
		`|record:(?P<reader>\w+)\(\s*(?P<path>` + quotedText + `)\s*` +
		`|(?P<function>(?:record|str|file|time|math):\w+)\(` +
		`|(?P<number>\d+(?:\.\d+)?) ?(?P<unit>(?i:[KMGT]i?B))\b` +
		`|\.?[A-Za-z_]\w*`)
})

var wordOperators = map[string]string{
	"eq": "==", "ne": "!=", "lt": "<", "gt": ">", "le": "<=", "ge": ">=", "div": "/", "mod": "%", "null": "nil",
}

// translate turns StreamSets' spellings, sizes such as 2MB and regexes with
// single backslashes into plain expr-lang.
func translate(source string) (string, error) {
	var failure error
	translated := token().ReplaceAllStringFunc(source, func(text string) string {
		text, err := translateToken(text)
		failure = cmp.Or(failure, err)
		return text
	})
	return translated, failure
}

func translateToken(text string) (string, error) {
	match := token().FindStringSubmatch(text)
	group := func(name string) string { return match[token().SubexpIndex(name)] }
	switch {
	case text[0] == '\'' || text[0] == '"':
		return keepBackslashes(text), nil
	case group("reader") != "":
		return translateRead(group("reader"), strings.Trim(group("path"), "'\"`"))
	case group("function") != "":
		name := strings.Replace(group("function"), ":", "_", 1)
		if library()[name] == nil {
			return "", fmt.Errorf("unknown function %s", group("function"))
		}
		return name + "(", nil
	case group("unit") != "":
		size, err := parseLiteralSize(group("number") + group("unit"))
		return strconv.FormatInt(size, 10), err
	}
	return cmp.Or(wordOperators[text], text), nil
}

var escape = regexp.MustCompile(`(?s)\\.`)

// keepBackslashes lets '\d+\.csv' mean what its writer meant.
func keepBackslashes(quoted string) string {
	return escape.ReplaceAllStringFunc(quoted, func(pair string) string {
		if pair[1] == quoted[0] || strings.Contains(`\nrtux`, pair[1:]) {
			return pair
		}
		return `\` + pair
	})
}

// translateRead turns the start of a call such as record:value('/fileInfo/size'
// into an expression that the call's own closing bracket ends.
func translateRead(reader, path string) (string, error) {
	field, ok := strings.CutPrefix(path, "/fileInfo/")
	if strings.HasPrefix(reader, "attribute") {
		field = path
		ok = true
	}
	if !ok {
		return "", fmt.Errorf("record:%s cannot read %s: a file has only fields such as /fileInfo/filename", reader, path)
	}
	value := "fileInfo[" + strconv.Quote(field) + "]"
	if key, isMetadata := strings.CutPrefix(field, "metadata/"); isMetadata {
		value = "fileInfo.metadata[" + strconv.Quote(key) + "]"
	} else if field == "lastModifiedTime" || field == "mtime" {
		value = "int(fileInfo.lastModifiedTime.UnixMilli())" // a number in StreamSets
	}
	switch reader {
	case "value", "attribute":
		return "(" + value, nil
	case "valueOrDefault", "attributeOrDefault":
		return "record_orDefault(" + value, nil
	case "exists":
		return "record_exists(" + value, nil
	}
	return "", fmt.Errorf("unknown function record:%s", reader)
}
