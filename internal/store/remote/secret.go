package remote

import (
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

// ReadText returns a file of credentials. Its absence is no fs.ErrNotExist, which
// would be taken for that of an object.
func ReadText(file string) ([]byte, error) {
	content, err := textfile.Read(file)
	if err != nil {
		return nil, Unclassified(err)
	}
	return content, nil
}

// ReadSecret returns a file's first line, without blanks around it.
func ReadSecret(file string) (string, error) {
	lines, err := textfile.ReadLines(file)
	if err != nil {
		return "", Unclassified(err)
	}
	if len(lines) == 0 {
		return "", fmt.Errorf("%s is empty", file)
	}
	return strings.TrimSpace(lines[0]), nil
}
