package remote

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns a file of credentials as UTF-8, without the BOM that an editor adds.
func ReadText(file string) ([]byte, error) {
	content, err := os.ReadFile(file)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return nil, Unclassified(err)
	}
	return content, nil
}

// ReadSecret returns a file's first line, without blanks around it.
func ReadSecret(file string) (string, error) {
	content, err := ReadText(file)
	line, _, _ := strings.Cut(strings.TrimSpace(string(content)), "\n")
	if err == nil && line == "" {
		err = fmt.Errorf("%s is empty", file)
	}
	return strings.TrimSpace(line), err
}
