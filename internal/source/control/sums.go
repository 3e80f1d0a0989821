package control

import (
	"fmt"
	"regexp"
	"strings"
)

// sumsFormat is what sha256sum, md5sum, b3sum and their relatives print, for one file or many.
type sumsFormat struct{}

var (
	plainSum  = regexp.MustCompile(`^(\\?)([[:xdigit:]]{32,}|[[:xdigit:]]{16})(?:[\pZ\t]+\*?(.*))?$`)
	taggedSum = regexp.MustCompile(`^(\\?)(?i:MD5|BLAKE3|SHA[-\d]+) ?\((.*)\) ?= *([[:xdigit:]]+)$`) // --tag, BSD and OpenSSL
	escapes   = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r")
)

func parseSum(line string) (digest, name string, ok bool) {
	var escaped string
	line = strings.TrimSpace(line)
	if match := plainSum.FindStringSubmatch(line); match != nil {
		escaped = match[1]
		digest = match[2]
		name = match[3]
	} else if match := taggedSum.FindStringSubmatch(line); match != nil {
		escaped = match[1]
		name = match[2]
		digest = match[3]
	}
	if escaped != "" {
		name = escapes.Replace(name)
	}
	return digest, name, digest != ""
}

func (sumsFormat) recognizes(text string) bool {
	if keyLine.MatchString(text) {
		return false
	}
	for line := range strings.Lines(text) {
		if _, _, ok := parseSum(line); ok {
			return true
		}
	}
	return false
}

func (sumsFormat) read(text, dataName string) (*Expected, error) {
	var best []string
	bestFit := 1
	for line := range strings.Lines(text) {
		digest, name, ok := parseSum(line)
		if !ok {
			continue
		}
		fit := nameFit(name, dataName)
		if fit > bestFit {
			best = []string{digest}
			bestFit = fit
		} else if fit == bestFit {
			best = append(best, digest)
		}
	}
	if len(best) == 0 {
		return nil, fmt.Errorf("it lists checksums, but none for %q", dataName)
	}
	expected := &Expected{}
	for _, digest := range best {
		if err := expected.setChecksum(digest); err != nil {
			return nil, err
		}
	}
	return expected, nil
}

// nameFit ranks how surely a listed name means the data file; 0 is not at all.
func nameFit(listed, dataName string) int {
	base := listed[strings.LastIndexAny(listed, `/\`)+1:]
	switch {
	case strings.TrimPrefix(listed, "./") == dataName:
		return 4
	case base == dataName:
		return 3
	case strings.EqualFold(base, dataName):
		return 2
	case listed == "" || listed == "-" || listed == "stdin":
		return 1
	}
	return 0
}
