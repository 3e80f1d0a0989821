package rejects

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
)

var fileName = regexp.MustCompile(`[\pL\p{Nd}_-]*-[0-9a-f]{12}\.rejects`)

// NamesIn returns the names, without their folders, of the files of bad rows that a text mentions.
func NamesIn(text string) []string { return fileName.FindAllString(text, -1) }

// Each visits the rows of a file in order, while visit returns true.
func Each(path string, visit func(Row) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var row Row
		err := decoder.Decode(&row)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !visit(row) {
			return err
		}
	}
}
