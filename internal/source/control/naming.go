package control

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Naming pairs data files with their control files. A nil Naming pairs none.
type Naming struct {
	data    *regexp.Regexp
	control *regexp.Regexp
	// A control file's name is texts[0], groups[0], texts[1], and so on.
	texts  []string
	groups []int
}

var reference = regexp.MustCompile(`\$(\d+|\{\w+\})`)

// NewNaming takes a regex for the base names of data files, and the name of
// their control file. In that, $1 or ${name} is a group, and $0 the whole base name.
func NewNaming(pattern, name string) (*Naming, error) {
	_, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf(`the control pattern is a regex such as (.*)\.csv: %w`, err)
	}
	data := regexp.MustCompile("(?s)" + pattern) // a name may hold a line break
	n := &Naming{data: data, texts: reference.Split(name, -1)}
	fixed := strings.Join(n.texts, "")
	switch {
	case pattern == "" || name == "":
		return nil, errors.New(`control files need both a pattern and a name, such as '(.*)\.csv' and '$1.ctl'`)
	case fixed == "":
		return nil, fmt.Errorf("the control name %q fits every file, so none would be sent: add an ending, as in '$1.ctl'", name)
	case strings.ContainsAny(fixed, `/\*`):
		return nil, fmt.Errorf("the control name %q must be a plain name beside the data file, such as '$1.ctl'", name)
	}
	for _, match := range reference.FindAllStringSubmatch(name, -1) {
		group := groupIndex(data, strings.Trim(match[1], "{}"))
		if group < 0 {
			return nil, fmt.Errorf("the control name %q uses %s, but the pattern %s has no such group", name, match[0], pattern)
		}
		n.groups = append(n.groups, group)
	}
	quoted := make([]string, len(n.texts))
	for i, text := range n.texts {
		quoted[i] = regexp.QuoteMeta(text)
	}
	n.control, err = regexp.Compile(`(?s)^` + strings.Join(quoted, ".*") + `$`)
	if err != nil {
		return nil, fmt.Errorf("the control name %q: %w", name, err)
	}
	return n, nil
}

func groupIndex(regex *regexp.Regexp, name string) int {
	if index, err := strconv.Atoi(name); err == nil && index <= regex.NumSubexp() {
		return index
	}
	return regex.SubexpIndex(name)
}

// ControlFor returns the base name of the control file that a file waits for, if any.
func (n *Naming) ControlFor(dataBaseName string) (controlBaseName string, needed bool) {
	if n == nil || n.IsControl(dataBaseName) {
		return "", false
	}
	match := n.data.FindStringSubmatch(dataBaseName)
	if match == nil {
		return "", false
	}
	match[0] = dataBaseName
	controlBaseName = n.texts[0]
	for i, group := range n.groups {
		controlBaseName += match[group] + n.texts[i+1]
	}
	return controlBaseName, true
}

// IsControl reports whether a name fits the control name, each group read as a wildcard.
func (n *Naming) IsControl(baseName string) bool {
	return n != nil && n.control.MatchString(baseName)
}
